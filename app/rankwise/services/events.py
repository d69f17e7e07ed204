"""Writing, listing and deleting events."""

from datetime import datetime
from typing import Annotated

from pydantic import Field

from rankwise.errors import Invalid
from rankwise.event_types import EventType
from rankwise.limits import MAX_BATCH
from rankwise.schemas import Answer, Id, Number, PastMoment, Schema, one_or_many
from rankwise.services import writes
from rankwise.services.call import Call
from rankwise.services.paging import Paged
from rankwise.services.ratings import newest_first
from rankwise.store import events, interactions, keys
from rankwise.store.writes import EventBatch, Written
from rankwise.timestamps import UNDATED, to_datetime


class NewEvent(Schema):
    """An event to store."""

    user: Id | None = Field(default=None, examples=["E"])
    """A guest's event has only a `session`. With a browser token, the default is the token's user."""
    item: Id = Field(examples=["Pizza"])
    type: EventType | None = Field(default=None, examples=["view"])
    """In any case. It needs a role, by default or from `event_types`. With none, the event is a purchase."""
    weight: Number | None = Field(default=None, examples=[1])
    """A positive amount, such as a quantity. The default is 1."""
    price: Annotated[Number, Field(ge=0)] | None = Field(default=None, examples=[4.5])
    """Of one unit. A purchase that is credited to a list adds `price` times `weight` to its revenue."""
    timestamp: PastMoment | None = Field(default=None, examples=["2026-05-01T12:00:00Z"])
    """RFC 3339 or epoch seconds. The default is now."""
    session: Id | None = None
    """The visit or the order."""
    id: Id | None = None
    """A user's events with one id are one event, so a retry is safe."""
    recommendation_id: Id | None = None
    """That of the list which led to this, to credit it in its scenario's statistics."""


NewEvents = Annotated[
    list[NewEvent], Field(min_length=1, max_length=MAX_BATCH, fail_fast=True), one_or_many(NewEvent)
]


class UserEvent(Answer):
    """A stored event."""

    id: str
    item: str
    title: str | None
    type: str | None
    weight: float
    price: float | None
    timestamp: datetime | None
    session: str | None


class UserEvents(Answer):
    """A page of a user's events."""

    events: list[UserEvent]
    next_cursor: str | None


async def write_events(call: Call, dataset: str, body: NewEvents) -> Written:
    """Store one event or a list, all or nothing. A dataset that this creates is one of events."""
    own = call.visitor.user if call.visitor else None
    batch = EventBatch(
        [new.user or own or _guest(new) for new in body],
        [new.item for new in body],
        [new.weight for new in body],
        [UNDATED if new.timestamp is None else new.timestamp for new in body],
        [new.recommendation_id for new in body],
        types=[new.type for new in body],
        sessions=[new.session for new in body],
        ids=[new.id for new in body],
        prices=[new.price for new in body],
    )
    return await writes.write(call, dataset, batch)


def _guest(event: NewEvent) -> str:
    if event.session is None:
        raise Invalid(
            "user_missing", "An event needs a `user`, or a `session` if it is a guest's. Nothing was stored."
        )
    return keys.GUEST + event.session


def list_events(call: Call, dataset: str, user: str, query: Paged) -> UserEvents:
    """A user's events, newest first."""
    page, next_cursor = newest_first(call, dataset, user, query, interactions.newest_events)
    return UserEvents(
        [
            UserEvent(e.id, e.item, e.title, e.type, e.rating, e.price, to_datetime(e.timestamp), e.session)
            for e in page
        ],
        next_cursor,
    )


def delete_event(call: Call, dataset: str, user: str, id: str) -> None:
    """Delete one event. A token deletes only the events of its roles."""
    writes.delete(call, dataset, user, id, events.delete_event)
