"""Writing, listing and deleting ratings."""

from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Annotated, TypeVar

from pydantic import Field

from rankwise.limits import MAX_BATCH
from rankwise.schemas import Answer, Id, Number, PastMoment, Schema, one_or_many
from rankwise.services import visitors, writes
from rankwise.services.call import Call
from rankwise.services.paging import Paged
from rankwise.store import datasets, interactions, keys, ratings, schema
from rankwise.store.writes import WriteBatch, Written
from rankwise.timestamps import UNDATED, to_datetime

Row = TypeVar("Row", bound=interactions.StoredRating)


class NewRating(Schema):
    """A rating to store."""

    user: Id = Field(examples=["E"])
    item: Id = Field(examples=["Pizza"])
    rating: Number | None = Field(default=None, examples=[9])
    """Required, except for an event, where it is a positive weight and defaults to 1."""
    timestamp: PastMoment | None = Field(default=None, examples=["2026-05-01T12:00:00Z"])
    """RFC 3339 or epoch seconds. The default is now."""
    recommendation_id: Id | None = None
    """That of the list which led to this, to credit it in its scenario's statistics."""


NewRatings = Annotated[
    list[NewRating], Field(min_length=1, max_length=MAX_BATCH, fail_fast=True), one_or_many(NewRating)
]


class UserRating(Answer):
    """A stored rating."""

    item: str
    title: str | None
    rating: float
    timestamp: datetime | None


class UserRatings(Answer):
    """A page of a user's ratings."""

    ratings: list[UserRating]
    next_cursor: str | None


async def write_ratings(call: Call, dataset: str, body: NewRatings) -> Written:
    """Store one rating or a list, all or nothing. The later timestamp wins, then the later arrival."""
    batch = WriteBatch(
        [new.user for new in body],
        [new.item for new in body],
        [new.rating for new in body],
        [UNDATED if new.timestamp is None else new.timestamp for new in body],
        [new.recommendation_id for new in body],
    )
    return await writes.write(call, dataset, batch)


def list_ratings(call: Call, dataset: str, user: str, query: Paged) -> UserRatings:
    """A user's ratings, newest first."""
    page, next_cursor = newest_first(call, dataset, user, query, interactions.newest_ratings)
    return UserRatings(
        [UserRating(r.item, r.title, r.rating, to_datetime(r.timestamp)) for r in page], next_cursor
    )


def newest_first(
    call: Call, dataset: str, user: str, query: Paged, read: Callable[..., Sequence[Row]]
) -> tuple[Sequence[Row], str | None]:
    """A page of the ratings or events that `read` gives of a user, and the next cursor."""
    if call.visitor:
        visitors.check_request(call.visitor, items=query.page_size)
    with call.database.read() as connection:
        found = datasets.get(connection, dataset)
        key = keys.find(connection, schema.users, found, user)
        rows = read(connection, found, key, query.after(2**63 - 1, 0), query.page_size + 1)
    return query.page(rows, lambda row: row.position)


def delete_rating(call: Call, dataset: str, user: str, item: str) -> None:
    """Delete a rating, or a user's events on an item. A token deletes only the events of its roles."""
    writes.delete(call, dataset, user, item, ratings.delete_rating)
