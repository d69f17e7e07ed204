"""Stores the ratings and events that requests send, those of many requests in one transaction."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from rankwise import timestamps
from rankwise.errors import RankwiseError
from rankwise.event_types import EventRole, unknown_types
from rankwise.intake.events import blank_events
from rankwise.intake.values import checked_ratings, checked_weights
from rankwise.store import credits, datasets, events, ratings
from rankwise.store.configure import settle_on_events
from rankwise.store.credits import Credit
from rankwise.store.database import Database, database_time
from rankwise.store.datasets import Dataset
from rankwise.store.list_log import ListId
from rankwise.store.token_rules import TokenRules, marked_session, protected_event
from rankwise.timestamps import SECOND, UNDATED

# Two clocks that are closer than this are taken to agree.
CLOCK_TOLERANCE = SECOND


@dataclass(slots=True)
class WriteBatch:
    """One request's ratings, column by column. Most have one, for which lists cost less than arrays."""

    users: list[str]
    items: list[str]
    values: Sequence[float | None]
    """The ratings, or the events' weights."""
    timestamps: list[int]
    recommendation_ids: Sequence[str | None] = ()
    token: TokenRules | None = None
    """Set if a browser token sent it. Its rows are then all of that token's user."""
    hated_below: float = -np.inf
    """A lower rating is no click on the list that it names."""


@dataclass(slots=True, kw_only=True)
class EventBatch(WriteBatch):
    """One request's events."""

    types: list[str | None]
    sessions: list[str | None]
    ids: list[str | None]
    prices: Sequence[float | None] = ()
    repeats_add_up: bool = True
    """Whether rows that are the same event are summed. If not, the last one counts."""

    @classmethod
    def of(cls, batch: WriteBatch) -> "EventBatch":
        """Any batch as events. Ratings become events with no type, of which a repeat counts once."""
        if isinstance(batch, EventBatch):
            return batch
        blank: list[str | None] = [None] * len(batch.users)
        return cls(
            batch.users,
            batch.items,
            batch.values,
            batch.timestamps,
            batch.recommendation_ids,
            batch.token,
            types=blank,
            sessions=blank,
            ids=blank,
            repeats_add_up=False,
        )


@dataclass
class Written:
    """What became of a request's ratings or events."""

    accepted: int
    superseded: int
    """Those that lost to a later rating of the same user and item, or a later copy of the same event."""
    dataset_created: bool


def group_commit(
    database: Database, name: str, batches: Sequence[WriteBatch]
) -> list[Written | RankwiseError]:
    """Store several requests' batches, all of one class, in one transaction, so that they share the wait for
    the disk. Each is stored whole, or refused without harm to the rest."""
    outcomes: dict[int, Written | RankwiseError] = {}
    with database.write() as connection:
        dataset, created = datasets.lock_or_create(connection, name)
        if isinstance(batches[0], EventBatch):
            dataset = settle_on_events(connection, dataset)
        if dataset.events:
            batches = [EventBatch.of(batch) for batch in batches]

        sound: dict[int, WriteBatch] = {}
        values: list[float] = []
        for position, batch in enumerate(batches):
            try:
                checked = _checked_values(dataset, batch)
                _check_token(connection, dataset, batch, earlier=sound.values())
            except RankwiseError as refusal:
                outcomes[position] = refusal
            else:
                sound[position] = batch
                values += checked

        if sound:
            won = _store(connection, dataset, sound.values(), values)
        else:
            connection.rollback()  # nor is the dataset created

    start = 0
    for position, batch in sound.items():
        accepted = sum(won[start : start + len(batch.users)])
        outcomes[position] = Written(accepted, len(batch.users) - accepted, created and start == 0)
        start += len(batch.users)
    return [outcomes[position] for position in range(len(batches))]


def _checked_values(dataset: Dataset, batch: WriteBatch) -> list[float]:
    """The ratings or weights to store. Raises Invalid if the dataset's settings rule one out."""
    if not isinstance(batch, EventBatch):
        return checked_ratings(dataset.settings, batch.values)
    if unknown := set(batch.types) - dataset.settings.roles.keys():
        raise unknown_types(sorted(map(str, unknown)))
    return checked_weights(dataset.settings, batch.values)


def _check_token(
    connection: Connection, dataset: Dataset, batch: WriteBatch, earlier: Collection[WriteBatch]
) -> None:
    """Refuse a token's batch if it adds or replaces an event outside the token's roles. The `earlier`
    batches of this commit are not stored yet, but an id would replace their events too."""
    if not batch.token:
        return
    batch.token.check_valid(connection, dataset)
    if not isinstance(batch, EventBatch):
        return
    batch.token.check_sent(dataset, batch.types)

    # A token's events get the server's time, so only an id can make one replace another.
    ids = set(filter(None, batch.ids))
    if not ids:
        return
    user = batch.users[0]
    replaced = events.types_of_ids(connection, dataset, user, list(ids))
    for other in earlier:
        if isinstance(other, EventBatch) and user in other.users:
            rows = zip(other.users, other.ids, other.types, strict=True)
            replaced.update(kind for owner, event_id, kind in rows if owner == user and event_id in ids)
    if not batch.token.allows(dataset, replaced):
        raise protected_event()


def _store(
    connection: Connection, dataset: Dataset, batches: Collection[WriteBatch], values: list[float]
) -> list[bool]:
    """Store batches of one class with their credits, and tell which rows counted."""
    times, stamped = _stamp(connection, dataset, batches)
    event_batches = [batch for batch in batches if isinstance(batch, EventBatch)]
    if event_batches:
        won = _merge_events(connection, dataset, event_batches, values, times, stamped)
    else:
        users = [user for batch in batches for user in batch.users]
        items = [item for batch in batches for item in batch.items]
        won = ratings.merge(
            connection, dataset, ratings.RatingBatch(users, items, np.array(values), times), stamped
        )
    credits.add(connection, dataset, list(_credits(dataset, batches, times)))
    counted: list[bool] = won.tolist()
    return counted


def _credits(dataset: Dataset, batches: Collection[WriteBatch], times: NDArray[np.int64]) -> Iterator[Credit]:
    """An id that is no list's is passed over, since it is no reason to lose an event."""
    start = 0
    for batch in batches:
        for row, text in enumerate(batch.recommendation_ids):
            list_id = ListId.parse(text) if text else None
            if list_id and _is_click(dataset, batch, row):
                yield Credit(
                    list_id,
                    batch.users[row],
                    batch.items[row],
                    clicked_at=times.item(start + row),
                    purchase=_role(dataset, batch, row) == "purchase",
                    by_token=batch.token is not None,
                )
        start += len(batch.users)


def _is_click(dataset: Dataset, batch: WriteBatch, row: int) -> bool:
    if role := _role(dataset, batch, row):
        return role in ("view", "cart", "purchase")
    # The model holds its ratings and its threshold in single precision.
    return not np.float32(batch.values[row]) < batch.hated_below


def _role(dataset: Dataset, batch: WriteBatch, row: int) -> EventRole | None:
    """None for a rating."""
    return dataset.settings.roles[batch.types[row]] if isinstance(batch, EventBatch) else None


def _merge_events(
    connection: Connection,
    dataset: Dataset,
    batches: Collection[EventBatch],
    weights: list[float],
    times: NDArray[np.int64],
    stamped: NDArray[np.bool_],
) -> NDArray[np.bool_]:
    roles = dataset.settings.roles
    sent = blank_events(len(weights))
    sent["timestamp"] = times
    sent["stamped"] = stamped
    sent["weight"] = weights

    # Rows with the same `request` add up if they are the same event.
    sent["request"] = np.arange(len(sent))
    start = 0
    for batch in batches:
        own = sent[start : start + len(batch.users)]
        if batch.repeats_add_up:
            own["request"] = start
        if batch.prices:
            own["price"] = batch.prices
        start += len(batch.users)

    types = [kind for batch in batches for kind in batch.types]
    sent["user"] = [user for batch in batches for user in batch.users]
    sent["item"] = [item for batch in batches for item in batch.items]
    sent["type"] = types
    sent["session"] = [session for batch in batches for session in _stored_sessions(batch)]
    sent["id"] = [event_id for batch in batches for event_id in batch.ids]
    # An event stored with no type is a purchase, which a view in the same second must not replace.
    sent["refines"] = [roles[kind] == "purchase" for kind in types]
    sent["refines"] &= ~sent["stamped"] & ~sent["id"].astype(bool)
    return events.merge(connection, dataset, sent)


def _stored_sessions(batch: EventBatch) -> list[str | None]:
    if not batch.token:
        return batch.sessions
    return [session and marked_session(session) for session in batch.sessions]


def _stamp(
    connection: Connection, dataset: Dataset, batches: Collection[WriteBatch]
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each row's time, and whether it is the server's. The server's times rise strictly within a dataset,
    so that writes through different replicas keep their order."""
    times = np.array([timestamp for batch in batches for timestamp in batch.timestamps])
    stamped = times == UNDATED
    count = int(stamped.sum())
    if count:
        start = _present_time(connection, last_stamp=dataset.changed_at)
        times[stamped] = start + np.arange(1, count + 1)
        dataset.changed_at = start + count
    return times, stamped


def _present_time(connection: Connection, last_stamp: int) -> int:
    """The time after which new rows are dated, even if this replica's clock or an earlier one was wrong.

    Asking the database costs a query, which a busy dataset is spared: there the last stamp vouches for this
    replica's clock.
    """
    now = timestamps.now()
    if abs(now - last_stamp) > CLOCK_TOLERANCE:
        now = database_time(connection)
    if last_stamp > now + CLOCK_TOLERANCE:
        return now
    return max(now, last_stamp)
