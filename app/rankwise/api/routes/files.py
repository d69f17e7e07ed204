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
    """Store the ratings or events of a file, sent as the raw body: `curl --data-binary @ratings.csv`.

    Titles above the header, blank rows and an unnamed first column of row numbers are passed over. Spaces
    around a cell are dropped unless they are inside quotes. A type after a column's name, as in
    `item_id:token`, is ignored. Parquet's lists and structs are read as JSON. A workbook's numbers keep nine
    decimals. A timestamp may have an offset, or a US or European zone such as `EST` or `CET`.

    A row is bad, or in a wide table a cell, if:

    - an id, session or type is `.`, `..`, over 256 characters long, has a control character, or is a list or
      an object;
    - the item is blank, or the user is blank and there is no session;
    - the rating is not a finite number within ±10¹², or is outside the dataset's `scale`;
    - an event's weight is neither positive nor a return, or its price is negative or not a plain number;
    - the timestamp is unreadable, or more than five minutes ahead;
    - it has more cells than the table, or too few for the columns that are read.

    If most rows are bad, the file is refused. Name the column that is already in use to store the good ones.
    """
    async with bodies.upload(request, call) as file:
        return await in_thread(imports.import_file, call, dataset, query, file)


@router.post("/import/items", openapi_extra=_takes_a_file("item,title\nPizza,Luigi's\n"))
async def import_items(
    call: WriteKey, dataset: Id, query: Annotated[ItemImportOptions, Query()], request: Request
) -> ImportOutcome:
    """Store a catalogue, sent as the raw body. Fields that the file has no column for keep their values.

    So do those that a JSON line leaves out. JSON and Parquet keep their numbers, flags, lists and objects as
    metadata, and other formats give text. If an item's metadata would pass 16 KiB, the file is refused.

    A row is bad if a field is unreadable or past its limit, or if it is a spreadsheet's total. Its item stays
    as it is. With `hide_missing`, a bad row that does not show its item refuses the file.
    """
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
    exactly what was stored.

    The columns are `user`, `item`, `rating` and `timestamp`. CSV is UTF-8, with all text quoted.
    """
    download = await in_thread(exports.export_file, call, dataset, query)
    return _as_attachment(download)


@router.get("/export/events", responses=_FILE, response_class=StreamingResponse)
async def export_events(
    call: ReadKey, dataset: Id, query: Annotated[RatingsExport, Query()]
) -> StreamingResponse:
    """Every event, or one user's. Importing the file gives back exactly what was stored.

    The columns are `user`, `item`, `rating` (the weight), `timestamp`, `type`, `session`, `id` and `price`.
    """
    download = await in_thread(exports.export_events, call, dataset, query)
    return _as_attachment(download)


@router.get("/export/items", responses=_FILE, response_class=StreamingResponse)
async def export_items(call: ReadKey, dataset: Id, query: Annotated[Export, Query()]) -> StreamingResponse:
    """The catalogue, hidden items too. Importing the file gives back exactly what was stored.

    The columns are `item`, `title`, `tags`, `hidden`, `available_until`, `available_from`, `metadata` and
    `embedding`.
    """
    download = await in_thread(exports.export_items, call, dataset, query)
    return _as_attachment(download)


@router.get("/export/vectors", responses=_FILE, response_class=StreamingResponse)
async def export_vectors(
    call: ReadKey, dataset: Id, query: Annotated[VectorsExport, Query()]
) -> StreamingResponse:
    """The vectors whose cosines are the similarities of neighbours, as of the last fit.

    The columns are `user` or `item`, then `v1`, `v2` and so on, `model_version`, and `support`, which is an
    item's number of users or a user's number of items. Hidden items are included.
    """
    download = await exports.export_vectors(call, dataset, query)
    return _as_attachment(download)


@router.get("/export/recommendations", responses=_FILE, response_class=StreamingResponse)
async def export_recommendations(
    call: ReadKey, dataset: Id, query: Annotated[ListsExport, Query()]
) -> StreamingResponse:
    """Every user's list, with a row for each item on it.

    The columns are `user`, `position`, `item`, `score`, `predicted_rating`, `basis`, `model_version` and
    `title`. With a `scenario` there is also `variant`. If a fit ends meanwhile, lists come from both models.
    """
    download = await exports.export_recommendations(call, dataset, query)
    return _as_attachment(download)
