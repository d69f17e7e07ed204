from datetime import datetime
from functools import partial
from typing import Annotated

from fastapi import Body, Query
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from app.api import cursors, routing
from app.api.access import tokens, visitors
from app.api.access.callers import Visitor
from app.api.context import Db, Poster, Reader, Who
from app.api.fields import Id, Paged, PastMoment, PathId, one_or_many
from app.dataset_settings import Number
from app.limits import MAX_BATCH
from app.serving.snapshots import Snapshots
from app.store import datasets, deletion, keys, ratings, schema
from app.store.posting import Post, Written
from app.strict import Schema
from app.timestamps import UNDATED, to_datetime

router = routing.router("Ratings")

SHARED_ROWS = 100


class NewRating(Schema):
    user: Id = Field(examples=["E"])
    item: Id = Field(examples=["Pizza"])
    rating: Number | None = Field(default=None, examples=[9])
    """Required, except for an event, where it is a positive weight and defaults to 1."""
    timestamp: PastMoment | None = Field(default=None, examples=["2026-05-01T12:00:00Z"])
    """RFC 3339 or epoch seconds. The default is now."""


NewRatings = Annotated[
    list[NewRating], Field(min_length=1, max_length=MAX_BATCH, fail_fast=True), one_or_many(NewRating)
]


class UserRating(Schema):
    item: str
    title: str | None
    rating: float
    timestamp: datetime | None


class UserRatings(Schema):
    ratings: list[UserRating]
    next_cursor: str | None


@router.post("/ratings")
async def write_ratings(
    dataset: PathId, body: Annotated[NewRatings, Body()], poster: Poster, reader: Reader, caller: Who
) -> Written:
    """Store one rating or a list, all or nothing. The later timestamp wins, then the later arrival."""
    post = Post(
        [new.user for new in body],
        [new.item for new in body],
        [new.rating for new in body],
        [UNDATED if new.timestamp is None else new.timestamp for new in body],
    )
    if isinstance(caller, Visitor):
        await run_in_threadpool(_check_visitor, reader, caller, post)
        post.check = partial(tokens.check_still_valid, visitor=caller)
    # A long list gains nothing from company, and would keep it waiting.
    return await poster.submit((dataset, id(body) if len(body) > SHARED_ROWS else 0), post)


@router.get("/users/{user}/ratings")
def list_ratings(
    dataset: PathId, user: PathId, query: Annotated[Paged, Query()], database: Db, caller: Who
) -> UserRatings:
    """A user's ratings, newest first."""
    visitors.check_size(caller, query.page_size)
    with database.read() as connection:
        found = datasets.get(connection, dataset)
        key = keys.find(connection, schema.users, found, user)
        rows = ratings.newest_first(
            connection, found, key, cursors.position(query.cursor, 2), query.page_size + 1
        )
    page = rows[: query.page_size]
    return UserRatings(
        ratings=[
            UserRating(item=r.item, title=r.title, rating=r.rating, timestamp=to_datetime(r.timestamp))
            for r in page
        ],
        next_cursor=cursors.after(page[-1].timestamp, page[-1].item_key) if len(rows) > len(page) else None,
    )


@router.delete("/users/{user}/ratings/{item}", status_code=204)
def delete_rating(dataset: PathId, user: PathId, item: PathId, database: Db) -> None:
    """Delete a rating, or all of a user's events on an item."""
    with database.write() as connection:
        deletion.delete_rating(connection, datasets.get(connection, dataset, lock=True), user, item)


@router.delete("/ratings", status_code=204)
def delete_rating_by_query(dataset: PathId, user: Id, item: Id, database: Db, caller: Who) -> None:
    """The same, with the ids where no proxy can decode them into another route."""
    visitors.check_users(caller, [user])
    delete_rating(dataset, user, item, database)


def _check_visitor(reader: Snapshots, visitor: Visitor, post: Post) -> None:
    with reader.open(visitor.dataset) as snapshot:
        visitors.check_ratings(visitor, snapshot, post)
