"""Routes that write, read and delete events."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from rankwise.api.access import ReadKeyOrOwnToken, WriteKeyOrOwnToken
from rankwise.api.fast_route import FastRoute
from rankwise.api.routing import DATASET, AdmittedRoute, in_thread
from rankwise.schemas import Id
from rankwise.services import events
from rankwise.services.events import Deleted, EventSelection, NewEvents, UserEvents
from rankwise.services.paging import Paged
from rankwise.store.writes import Written

busy_router = APIRouter(prefix=DATASET, tags=["Events"], route_class=FastRoute)
router = APIRouter(prefix=DATASET, tags=["Events"], route_class=AdmittedRoute)


@busy_router.post("/events")
async def write_events(call: WriteKeyOrOwnToken, dataset: Id, body: NewEvents) -> Written:
    """Store one event or a list, all or nothing. A dataset that this creates is one of events."""
    return await events.write_events(call, dataset, body)


@busy_router.get("/users/{user}/events")
async def list_events(
    call: ReadKeyOrOwnToken, dataset: Id, user: Id, query: Annotated[Paged, Query()]
) -> UserEvents:
    """A user's events, newest first."""
    return await in_thread(events.list_events, call, dataset, user, query)


@router.delete("/users/{user}/events/{id}", status_code=204)
async def delete_event(call: WriteKeyOrOwnToken, dataset: Id, user: Id, id: Id) -> None:
    """Delete one event. A token deletes only the events of its roles."""
    await in_thread(events.delete_event, call, dataset, user, id)


@router.delete(
    "/events", response_model=Deleted, responses={204: {"description": "The one event is deleted"}}
)
async def delete_event_by_query(
    call: WriteKeyOrOwnToken, dataset: Id, query: Annotated[EventSelection, Query()]
) -> Deleted | Response:
    """Delete one event by its `user` and `id`, or with a key, all the events that meet some conditions."""
    if query.user is None or query.id is None:
        return await in_thread(events.delete_selected, call, dataset, query)
    await in_thread(events.delete_event, call, dataset, query.user, query.id)
    return Response(status_code=204)
