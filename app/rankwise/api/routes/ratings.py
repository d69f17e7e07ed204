"""Routes that write, read and delete ratings."""

from typing import Annotated

from fastapi import APIRouter, Query

from rankwise.api.access import ReadKeyOrOwnToken, WriteKeyOrOwnToken
from rankwise.api.fast_route import FastRoute
from rankwise.api.routing import DATASET, AdmittedRoute, in_thread
from rankwise.schemas import Id
from rankwise.services import ratings
from rankwise.services.paging import Paged
from rankwise.services.ratings import NewRatings, UserRatings
from rankwise.store.writes import Written

busy_router = APIRouter(prefix=DATASET, tags=["Ratings"], route_class=FastRoute)
router = APIRouter(prefix=DATASET, tags=["Ratings"], route_class=AdmittedRoute)


@busy_router.post("/ratings")
async def write_ratings(call: WriteKeyOrOwnToken, dataset: Id, body: NewRatings) -> Written:
    """Store one rating or a list, all or nothing. The later timestamp wins, then the later arrival."""
    return await ratings.write_ratings(call, dataset, body)


@busy_router.get("/users/{user}/ratings")
async def list_ratings(
    call: ReadKeyOrOwnToken, dataset: Id, user: Id, query: Annotated[Paged, Query()]
) -> UserRatings:
    """A user's ratings, newest first."""
    return await in_thread(ratings.list_ratings, call, dataset, user, query)


@router.delete("/users/{user}/ratings/{item}", status_code=204)
async def delete_rating(call: WriteKeyOrOwnToken, dataset: Id, user: Id, item: Id) -> None:
    """Delete a rating, or a user's events on an item. A token deletes only the events of its roles."""
    await in_thread(ratings.delete_rating, call, dataset, user, item)


@router.delete("/ratings", status_code=204)
async def delete_rating_by_query(call: WriteKeyOrOwnToken, dataset: Id, user: Id, item: Id) -> None:
    """Delete a rating, or a user's events on an item. A token deletes only the events of its roles."""
    await in_thread(ratings.delete_rating, call, dataset, user, item)
