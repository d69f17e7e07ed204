"""Routes that take a file or give one."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import StreamingResponse

from rankwise.api import bodies
from rankwise.api.access import ReadKey, WriteKey
from rankwise.api.routing import DATASET, AdmittedRoute, in_thread
from rankwise.schemas import Id
from rankwise.services import exports, imports
from rankwise.services.exports import Download, Export, ListsExport, RatingsExport, VectorsExport
from rankwise.services.imports import ImportOptions, ImportOutcome, ImportOutcomes, ItemImportOptions
from rankwise.services.paging import Paged

_MEDIA_TYPES = {"csv": "text/csv", "jsonl": "application/jsonl", "parquet": "application/vnd.apache.parquet"}
_BYTES = {"schema": {"type": "string", "format": "binary"}}
_FILE: dict[int | str, dict[str, Any]] = {
    200: {"description": "The file", "content": dict.fromkeys(_MEDIA_TYPES.values(), _BYTES)}
}

router = APIRouter(prefix=DATASET, tags=["Import and export"], route_class=AdmittedRoute)


def _takes_a_file(example: str) -> dict[str, Any]:
    """The OpenAPI description of a body that is a file."""
    content = {
        "application/octet-stream": _BYTES,
        "text/csv": {"schema": {"type": "string"}, "example": example},
        "*/*": {},  # openapi-typescript takes binary for a string, and would refuse a File
    }
    description = "The file itself, not a form. Its format is read from its content."
    return {"requestBody": {"required": True, "description": description, "content": content}}


def _as_attachment(download: Download) -> StreamingResponse:
    """The file is made as it is sent. For a HEAD request, FastAPI asks for none of it."""
    headers = {"Content-Disposition": f'attachment; filename="{download.name}.{download.format}"'}
    return StreamingResponse(download.content, headers=headers, media_type=_MEDIA_TYPES[download.format])


@router.post("/import", openapi_extra=_takes_a_file("user,item,rating\nE,Pizza,9\n"))
async def import_file(
    call: WriteKey, dataset: Id, query: Annotated[ImportOptions, Query()], request: Request
) -> ImportOutcome:
    """Store the ratings or events of a file, sent as the raw body: `curl --data-binary @ratings.csv`."""
    async with bodies.upload(request, call) as file:
        return await in_thread(imports.import_file, call, dataset, query, file)


@router.post("/import/items", openapi_extra=_takes_a_file("item,title\nPizza,Luigi's\n"))
async def import_items(
    call: WriteKey, dataset: Id, query: Annotated[ItemImportOptions, Query()], request: Request
) -> ImportOutcome:
    """Store a catalogue, sent as the raw body. Fields that the file has no column for keep their values."""
    async with bodies.upload(request, call) as file:
        return await in_thread(imports.import_items, call, dataset, query, file)


@router.get("/imports")
async def list_imports(call: ReadKey, dataset: Id, query: Annotated[Paged, Query()]) -> ImportOutcomes:
    """The last 30 days' imports, newest first. An import carries on even if its client stops waiting."""
    return await in_thread(imports.list_imports, call, dataset, query)


@router.delete("/imports/{id}")
async def undo_import(call: WriteKey, dataset: Id, id: Id) -> ImportOutcome:
    """Undo an import of the last 7 days. What it added goes, and what it replaced comes back, unless it has
    been written again since."""
    return await in_thread(imports.undo_import, call, dataset, id)


@router.get("/export", responses=_FILE, response_class=StreamingResponse)
async def export_file(
    call: ReadKey, dataset: Id, query: Annotated[RatingsExport, Query()]
) -> StreamingResponse:
    """Every rating, or one user's; in a dataset of events, the events. Importing the file gives back
    exactly what was stored."""
    download = await in_thread(exports.export_file, call, dataset, query)
    return _as_attachment(download)


@router.get("/export/events", responses=_FILE, response_class=StreamingResponse)
async def export_events(
    call: ReadKey, dataset: Id, query: Annotated[RatingsExport, Query()]
) -> StreamingResponse:
    """Every event, or one user's. Importing the file gives back exactly what was stored."""
    download = await in_thread(exports.export_events, call, dataset, query)
    return _as_attachment(download)


@router.get("/export/items", responses=_FILE, response_class=StreamingResponse)
async def export_items(call: ReadKey, dataset: Id, query: Annotated[Export, Query()]) -> StreamingResponse:
    """The catalogue, hidden items too. Importing the file gives back exactly what was stored."""
    download = await in_thread(exports.export_items, call, dataset, query)
    return _as_attachment(download)


@router.get("/export/vectors", responses=_FILE, response_class=StreamingResponse)
async def export_vectors(
    call: ReadKey, dataset: Id, query: Annotated[VectorsExport, Query()]
) -> StreamingResponse:
    """The vectors whose cosines are the similarities of neighbours, as of the last fit."""
    download = await exports.export_vectors(call, dataset, query)
    return _as_attachment(download)


@router.get("/export/recommendations", responses=_FILE, response_class=StreamingResponse)
async def export_recommendations(
    call: ReadKey, dataset: Id, query: Annotated[ListsExport, Query()]
) -> StreamingResponse:
    """Every user's list, with a row for each item on it."""
    download = await exports.export_recommendations(call, dataset, query)
    return _as_attachment(download)
