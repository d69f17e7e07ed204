"""Routes that start a fit and follow it."""

import asyncio
from collections.abc import Awaitable
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from starlette.requests import ClientDisconnect

from rankwise.api.access import ReadKey, WriteKey
from rankwise.api.routing import DATASET, AdmittedRoute, in_thread
from rankwise.schemas import Id
from rankwise.services import models
from rankwise.services.models import FitQuery, FitState

_LOCATION = {"description": "Where to poll.", "schema": {"type": "string"}}
_UNFINISHED: dict[int | str, dict[str, Any]] = {
    202: {"model": FitState, "description": "Not finished yet", "headers": {"Location": _LOCATION}}
}

router = APIRouter(prefix=DATASET, tags=["Fits"], route_class=AdmittedRoute)


@router.post("/fits", responses=_UNFINISHED)
async def request_fit(
    call: WriteKey, dataset: Id, query: Annotated[FitQuery, Query()], request: Request, response: Response
) -> FitState:
    """Refit with every write so far. A worker also does this by itself, at the dataset's `next_fit_at`."""
    fit = await _unless_disconnected(request, models.request_fit(call, dataset, query))
    if not fit.finished_at:
        response.status_code = 202
        response.headers["Location"] = f"{request.scope['path']}/{fit.id}"
    return fit


@router.get("/fits/{fit_id}")
async def get_fit(call: ReadKey, dataset: Id, fit_id: Id) -> FitState:
    """The state of one of the dataset's last 100 fits."""
    return await in_thread(models.get_fit, call, dataset, fit_id)


async def _unless_disconnected(request: Request, waiting: Awaitable[FitState]) -> FitState:
    """Stop waiting for a fit once the client has gone. The fit itself goes on."""

    async def disconnection() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass

    answer = asyncio.ensure_future(waiting)
    watcher = asyncio.ensure_future(disconnection())
    try:
        await asyncio.wait((answer, watcher), return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise ClientDisconnect
        return answer.result()
    finally:
        answer.cancel()
        watcher.cancel()
