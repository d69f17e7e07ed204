import asyncio
import time
from datetime import datetime
from typing import Annotated, Self
from urllib.parse import quote

from fastapi import Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from app.api import routing
from app.api.context import Db, Reader
from app.api.fields import PathId
from app.store import datasets, fits
from app.store.database import Database
from app.store.fits import Fit, Status
from app.strict import Schema
from app.timestamps import to_datetime

router = routing.router("Fits")

WAIT_SECONDS = 600
POLL_SECONDS = 0.05


class FitState(Schema):
    id: str
    status: Status
    stage: str | None = Field(examples=["svd"])
    model_version: int | None
    error: str | None
    """Why the fit failed. The model before it is still served."""
    created_at: datetime | None
    finished_at: datetime | None

    @classmethod
    def of(cls, fit: Fit) -> Self:
        times = {"created_at": to_datetime(fit.created_at), "finished_at": to_datetime(fit.finished_at)}
        return cls.model_validate({name: getattr(fit, name) for name in cls.model_fields} | times)


@router.post("/fits", responses={202: {"model": FitState, "description": "Not finished yet; see Location"}})
async def request_fit(
    dataset: PathId,
    database: Db,
    reader: Reader,
    request: Request,
    response: Response,
    wait: Annotated[bool, Query(description="Answer when the fit ends, or after ten minutes.")] = False,
) -> FitState:
    """Refit with every write so far. The worker also does this by itself, soon after ratings change."""
    deadline = time.monotonic() + WAIT_SECONDS * wait
    fit = await run_in_threadpool(_enqueue, database, dataset)
    while not fit.finished_at and time.monotonic() < deadline and not await request.is_disconnected():
        await asyncio.sleep(POLL_SECONDS)
        fit = await run_in_threadpool(_look_up, database, dataset, fit.id)
    if fit.finished_at:
        await run_in_threadpool(reader.catch_up, fit.dataset_id)
    else:
        response.status_code = 202
        prefix = request.scope.get("root_path", "")
        response.headers["Location"] = f"{prefix}/v1/datasets/{quote(dataset, safe='')}/fits/{fit.id}"
    return FitState.of(fit)


@router.get("/fits/{fit_id}")
def get_fit(dataset: PathId, fit_id: PathId, database: Db) -> FitState:
    return FitState.of(_look_up(database, dataset, fit_id))


def _enqueue(database: Database, name: str) -> Fit:
    with database.write() as connection:
        return fits.request(connection, datasets.get(connection, name, lock=True))


def _look_up(database: Database, name: str, fit_id: str) -> Fit:
    with database.read() as connection:
        return fits.get(connection, datasets.get(connection, name), fit_id)
