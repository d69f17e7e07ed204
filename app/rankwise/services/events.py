"""Writing, listing and deleting events."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import Field, model_validator

from rankwise.errors import Forbidden, Invalid
from rankwise.event_types import EventType
from rankwise.limits import MAX_BATCH
from rankwise.schemas import Answer, Bound, Id, Number, PastMoment, Schema, one_or_many
from rankwise.services import writes
from rankwise.services.call import Call
from rankwise.services.paging import Paged
from rankwise.services.ratings import newest_first
from rankwise.store import datasets, events, interactions, keys, schema, selection
from rankwise.store.selection import Selection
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


class EventSelection(Schema):
    """One event, by `user` and `id`; or all that meet every condition given."""

    user: Id | None = None
    id: Id | None = None
    """That of one event of the `user`. It goes with no other option."""
    start: Bound | None = Field(default=None, alias="from")
    """A date, a time with a zone, or epoch seconds. Undated events are in no period."""
    end: Bound | None = Field(default=None, alias="to")
    """The end of the period, which is not in it."""
    item: Id | None = None
    type: EventType | None = None
    session: Id | None = None
    guests: bool = False
    """Only the events that have no user."""
    purge: bool = False
    """Delete the selected events for good."""
    dry_run: bool = False
    """Only count them."""

    @model_validator(mode="after")
    def _selects_something(self) -> Self:
        given = self.model_dump(exclude_defaults=True).keys()
        if "id" in given and given != {"user", "id"}:
            raise ValueError("id goes with user, and with nothing else")
        if given <= {"purge", "dry_run"}:
            raise ValueError("select events by from, to, item, type, session, user or guests")
        if self.start is not None and self.end is not None and self.start >= self.end:
            raise ValueError("to must be later than from, since a period lacks its end")
        return self


class Deleted(Answer):
    """What a deletion by selection did."""

    deleted: int
    """The events that went, or in a dry run would go."""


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


def delete_selected(call: Call, dataset: str, query: EventSelection) -> Deleted:
    """Delete, or only count, the events that meet some conditions."""
    if call.visitor:
        raise Forbidden(
            "key_required", "A browser token deletes one event at a time, by its `user` and `id`."
        )
    if not (query.purge or query.dry_run):
        raise Invalid(
            "purge_required",
            "This deletes all the selected events for good. Add purge=true to do it, or dry_run=true to "
            "count them. To delete one event, give its `id`.",
        )
    with call.database.read() as connection:
        found = datasets.get(connection, dataset)
        user_key = None if query.user is None else keys.find(connection, schema.users, found, query.user)
        item_key = None if query.item is None else keys.find(connection, schema.items, found, query.item)
    selected = Selection(query.start, query.end, item_key, query.type, query.session, user_key, query.guests)
    run = selection.count if query.dry_run else selection.delete_selected
    return Deleted(run(call.database, found, selected))
