from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Literal, Self

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import Field

from app.api import routing
from app.api.context import Db
from app.api.fields import Id, PathId, Schema
from app.limits import MAX_FILE_BYTES
from app.store import imports
from app.store.imports import Import, Status
from app.timestamps import to_datetime
from app.transfer.exporting import Format, export_ratings
from app.transfer.files.options import ReadOptions
from app.transfer.files.report import ReadAs, RowError, Spread
from app.transfer.importing import ImportRules, check_ratings, import_ratings

router = routing.router("Import and export")

IMPORTS_LISTED = 100
MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl", "parquet": "application/vnd.apache.parquet"}
_FILE = {"schema": {"type": "string", "format": "binary"}}
_CSV = {"text/csv": _FILE | {"example": "user,item,rating\nE,Pizza,9\nE,Chinese,7\n"}}


class ImportOptions(ReadOptions):
    strict: bool = Field(default=False, description="Store nothing if any row is bad.")
    overwrite: bool = Field(default=False, description="Let undated rows replace dated ratings.")
    dry_run: bool = Field(default=False, description="Report how the file would be read, and store nothing.")


class ImportOutcome(Schema):
    id: str | None = None
    status: Status | Literal["dry_run"]
    error: str | None = None
    created_at: datetime | None = None
    dataset_created: bool = False
    accepted: int
    superseded: int = 0
    """Rows that lost to a later rating of the same user and item."""
    rejected: int = 0
    skipped: int = 0
    """Rows that stand for "not rated"."""
    errors: list[RowError] = Field(default=[], description="The first 100 rejected rows.")
    read_as: ReadAs | None = None
    values: Spread | None = None

    @classmethod
    def of(cls, job: Import) -> Self:
        state = {name: getattr(job, name) for name in ("id", "status", "error", "accepted", "superseded")}
        return cls.model_validate({**state, **job.report, "created_at": to_datetime(job.created_at)})


class ImportOutcomes(Schema):
    imports: list[ImportOutcome]


@router.post("/import", openapi_extra={"requestBody": {"required": True, "content": _CSV}})
async def import_file(
    dataset: PathId, options: Annotated[ImportOptions, Query()], request: Request, database: Db
) -> ImportOutcome:
    """Store the ratings of a file, sent as the raw body: `curl --data-binary @ratings.csv`."""
    rules = ImportRules(options.strict, options.overwrite)
    async with uploaded(request) as path:
        if options.dry_run:
            report = await run_in_threadpool(check_ratings, database, dataset, path, options, rules)
            return ImportOutcome(status="dry_run", **report)
        return ImportOutcome.of(
            await run_in_threadpool(import_ratings, database, dataset, path, options, rules)
        )


@router.get("/imports")
def list_imports(dataset: PathId, database: Db) -> ImportOutcomes:
    """The latest imports, newest first. An import carries on even if its client stops waiting."""
    with database.read() as connection:
        jobs = imports.recent(connection, dataset, IMPORTS_LISTED)
    return ImportOutcomes(imports=[ImportOutcome.of(job) for job in jobs])


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": dict.fromkeys(MEDIA_TYPES.values(), _FILE)}},
)
def export_file(
    dataset: PathId, database: Db, format: Format = "csv", user: Id | None = None
) -> StreamingResponse:
    """Every rating, or one user's. Importing the file gives back exactly what was stored."""
    headers = {"Content-Disposition": f'attachment; filename="ratings.{format}"'}
    return StreamingResponse(
        export_ratings(database, dataset, format, user), 200, headers, MEDIA_TYPES[format]
    )


@asynccontextmanager
async def uploaded(request: Request) -> AsyncIterator[Path]:
    with TemporaryDirectory(prefix="rankwise-") as folder:
        path = Path(folder) / "upload"
        with path.open("wb") as file:
            async for part in routing.bounded_body(request, MAX_FILE_BYTES):
                await run_in_threadpool(file.write, part)
        yield path
