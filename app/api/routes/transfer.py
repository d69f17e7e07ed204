"""The routes that take a file in or stream one out."""

from collections.abc import Iterator
from datetime import datetime
from tempfile import TemporaryFile
from typing import Annotated, Any, Literal, Self

from fastapi import Query, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from app.api import cursors, routing
from app.api.context import Db, Reader
from app.api.fields import Id, Paged, PathId
from app.dataset_settings import DatasetSettings
from app.limits import MAX_BATCH, MAX_FILE_BYTES, MAX_RANK
from app.serving import batch
from app.serving.scoring import RankBy
from app.serving.served import Axis
from app.store import imports
from app.store.database import Database
from app.store.imports import Import, Kind, Status
from app.strict import Schema
from app.timestamps import to_datetime
from app.transfer import exporting, importing
from app.transfer.files.options import CatalogueOptions, ReadOptions
from app.transfer.files.report import CatalogueReadAs, ReadAs, RowError, Spread
from app.transfer.files.writer import Format
from app.transfer.importing import ImportRules

router = routing.router("Import and export")

MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl", "parquet": "application/vnd.apache.parquet"}
_FILE = {"schema": {"type": "string", "format": "binary"}}
_DOWNLOAD: dict[str, Any] = {
    "response_class": StreamingResponse,
    "responses": {200: {"content": dict.fromkeys(MEDIA_TYPES.values(), _FILE)}},
}


class Precautions(BaseModel):
    strict: bool = Field(default=False, description="Store nothing if any row is bad.")
    dry_run: bool = Field(default=False, description="Report how the file would be read, and store nothing.")


class ImportOptions(Precautions, ReadOptions):
    overwrite: bool = Field(default=False, description="Let undated rows replace dated ratings.")
    feedback: Literal["ratings", "events"] | None = Field(
        default=None, description="Set the dataset's `feedback`, if the file is stored."
    )


class ItemImportOptions(Precautions, CatalogueOptions):
    hide_missing: bool = Field(
        default=False, description="Hide the items that the file lacks, and show those that it lists."
    )


class ImportOutcome(Schema):
    id: str | None = None
    kind: Kind
    status: Status | Literal["dry_run"]
    error: str | None = None
    created_at: datetime | None = None
    dataset_created: bool = False
    accepted: int
    superseded: int = 0
    """Rows that lost to a later rating of the same user and item, or a later row of the same item."""
    rejected: int = 0
    skipped: int = 0
    """Rows that stand for "not rated"."""
    hidden: int = 0
    """Items that `hide_missing` hid."""
    errors: list[RowError] = Field(default=[], description="The first 100 rejected rows.")
    read_as: ReadAs | CatalogueReadAs | None = None
    values: Spread | None = None

    @classmethod
    def of(cls, job: Import | dict[str, Any]) -> Self:
        """From an import, or from the report of a dry run."""
        if isinstance(job, dict):
            return cls(status="dry_run", **job)
        state = {
            name: getattr(job, name) for name in ("id", "kind", "status", "error", "accepted", "superseded")
        }
        return cls.model_validate({**state, **job.report, "created_at": to_datetime(job.created_at)})


class ImportOutcomes(Schema):
    imports: list[ImportOutcome]
    next_cursor: str | None


def _file_body(example: str) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {"text/csv": _FILE | {"example": example}}}}


@router.post("/import", openapi_extra=_file_body("user,item,rating\nE,Pizza,9\nE,Chinese,7\n"))
async def import_file(
    dataset: PathId, options: Annotated[ImportOptions, Query()], request: Request, database: Db
) -> ImportOutcome:
    """Store the ratings of a file, sent as the raw body: `curl --data-binary @ratings.csv`."""
    settings = DatasetSettings(feedback=options.feedback) if options.feedback else DatasetSettings()
    rules = ImportRules(options.strict, options.overwrite, settings=settings)
    return await _import_body(request, database, dataset, options, rules)


@router.post("/import/items", openapi_extra=_file_body("item,title,tags\nPizza,Luigi's,italian|cheap\n"))
async def import_items(
    dataset: PathId, options: Annotated[ItemImportOptions, Query()], request: Request, database: Db
) -> ImportOutcome:
    """Store a catalogue, sent as the raw body. Fields that the file has no column for keep their values."""
    rules = ImportRules(options.strict, hide_missing=options.hide_missing)
    return await _import_body(request, database, dataset, options, rules)


async def _import_body(
    request: Request,
    database: Database,
    dataset: str,
    options: ImportOptions | ItemImportOptions,
    rules: ImportRules,
) -> ImportOutcome:
    run = importing.check_file if options.dry_run else importing.import_file
    with TemporaryFile() as upload:  # It has no name, so not even a killed process leaves it behind.
        async for part in routing.bounded_body(request, MAX_FILE_BYTES):
            await run_in_threadpool(upload.write, part)
        upload.flush()
        return ImportOutcome.of(
            await run_in_threadpool(lambda: run(database, dataset, upload, options, rules))
        )


@router.get("/imports")
def list_imports(dataset: PathId, query: Annotated[Paged, Query()], database: Db) -> ImportOutcomes:
    """The last 30 days' imports, newest first. An import carries on even if its client stops waiting."""
    (before,), size = cursors.position(query.cursor, 1) or [2**63 - 1], query.page_size
    with database.read() as connection:
        jobs = imports.recent(connection, dataset, size + 1, before)
    next_cursor = cursors.after(jobs[-2].created_at) if len(jobs) > size else None
    return ImportOutcomes(imports=[ImportOutcome.of(job) for job in jobs[:size]], next_cursor=next_cursor)


@router.get("/export", **_DOWNLOAD)
def export_file(
    dataset: PathId, database: Db, format: Format = "csv", user: Id | None = None
) -> StreamingResponse:
    """Every rating, or one user's. Importing the file gives back exactly what was stored."""
    return _download("ratings", format, exporting.export_ratings(database, dataset, format, user))


@router.get("/export/items", **_DOWNLOAD)
def export_items(dataset: PathId, database: Db, format: Format = "csv") -> StreamingResponse:
    """The catalogue, hidden items too. Importing the file gives back exactly what was stored."""
    return _download("items", format, exporting.export_items(database, dataset, format))


@router.get("/export/vectors", **_DOWNLOAD)
def export_vectors(
    dataset: PathId,
    reader: Reader,
    format: Format = "csv",
    axis: Axis = "users",
    rank: Annotated[
        int | None, Query(ge=1, le=MAX_RANK, description="By default, that of neighbours.")
    ] = None,
) -> StreamingResponse:
    """The vectors whose cosines are the similarities of neighbours, as of the last fit."""
    return _download(
        f"{axis}-vectors", format, exporting.export_table(*batch.vectors(reader, dataset, axis, rank), format)
    )


@router.get("/export/recommendations", **_DOWNLOAD)
def export_recommendations(
    dataset: PathId,
    reader: Reader,
    format: Format = "csv",
    limit: Annotated[int, Query(ge=1, le=MAX_BATCH, description="Items for each user.")] = 10,
    rank_by: RankBy = "relevance",
) -> StreamingResponse:
    """Every user's list, with a row for each item on it."""
    lists = batch.recommendations(reader, dataset, limit, rank_by)
    return _download("recommendations", format, exporting.export_table(*lists, format))


def _download(name: str, format: Format, content: Iterator[bytes]) -> StreamingResponse:
    headers = {"Content-Disposition": f'attachment; filename="{name}.{format}"'}
    return StreamingResponse(content, 200, headers, MEDIA_TYPES[format])
