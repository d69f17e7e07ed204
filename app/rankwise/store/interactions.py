"""Reads ratings and events: all of some users', a page of one user's, chosen pairs', or a new item's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, Connection, and_, literal, or_, select, tuple_

from rankwise import timestamps
from rankwise.data.availability import may_be_shown, shown_period
from rankwise.data.entries import ENTRY, Entries, summed
from rankwise.data.interactions import Type
from rankwise.intake import event_ids
from rankwise.intake.roles import hashes_with_roles, with_roles
from rankwise.store import schema, users
from rankwise.store.database import Database, Dialect, lookup, tuples_of
from rankwise.store.datasets import Dataset
from rankwise.store.reads import Read
from rankwise.store.schema import events, ratings
from rankwise.store.token_rules import session_as_sent

ROWS_PER_BLOCK = 100_000
_INTEREST = (Type.PURCHASE, Type.CART, Type.VIEW)


@dataclass(frozen=True)
class StoredRating:
    """One of a user's ratings, with its item's name."""

    item: str
    title: str | None
    """None for an item that may not be shown."""
    rating: float
    timestamp: int
    position: tuple[int, int]
    """Where a page that ends with it ends."""


@dataclass(frozen=True)
class StoredEvent(StoredRating):
    """One of a user's events. Its `rating` is its weight."""

    id: str
    type: str | None
    session: str | None
    price: float | None


def users_per_block(dataset: Dataset) -> int:
    """How many users hold about ROWS_PER_BLOCK interactions, so that no statement about them is long."""
    user_count = dataset.next_user_key
    return max(1, ROWS_PER_BLOCK * user_count // max(dataset.interaction_count, user_count, 1))


def user_blocks(dataset: Dataset) -> list[NDArray[np.int32]]:
    """All user keys, in runs of `users_per_block`."""
    keys = np.arange(dataset.next_user_key, dtype=np.int32)
    step = users_per_block(dataset)
    return np.split(keys, range(step, len(keys), step))


def read(database: Database, dataset: Dataset, user_keys: NDArray[np.int32], since: int = 0) -> Entries:
    """The ratings and events of some distinct users that were written after the revision `since`, but for
    the events that are ignored."""
    return database.fetch(reading(database.dialect, dataset, user_keys, since))


def read_ratings(database: Database, dataset: Dataset, user_keys: NDArray[np.int32]) -> Entries:
    """`read`, without events."""
    return database.fetch(_reading_ratings(database.dialect, dataset, user_keys, 0))


async def read_each(
    database: Database, dataset: Dataset, user_keys: list[int], most: int
) -> list[Entries | None]:
    """On the event loop: `read` of each user apart, or None for one with over `most` ratings or events."""
    sql = database.dialect
    short = await database.fetch_on_loop(users.with_at_most(sql, dataset, sorted(set(user_keys)), most))
    entries = await database.fetch_on_loop(reading(sql, dataset, short, 0))
    order, wanted = entries["user"].argsort(kind="stable"), set(short.tolist())
    bounds = entries["user"].take(order).searchsorted([[key, key + 1] for key in user_keys]).tolist()
    return [
        entries.take(order[first:stop]) if key in wanted else None
        for key, (first, stop) in zip(user_keys, bounds, strict=True)
    ]


def reading(sql: Dialect, dataset: Dataset, user_keys: NDArray[np.int32], since: int) -> Read[Entries]:
    """`read`, for a thread or the event loop to make."""
    if not len(user_keys):
        return np.empty(0, ENTRY)
    if dataset.events:
        return (yield from _reading_events(sql, dataset, user_keys, since))
    rated = yield from _reading_ratings(sql, dataset, user_keys, since)
    if not dataset.event_count:
        return rated
    tracked = yield from _reading_events(sql, dataset, user_keys, since)
    # As bytes, since numpy takes longer to match up the fields than to read a user.
    return np.concatenate([rated.view(np.uint8), tracked.view(np.uint8)]).view(ENTRY)


def _reading_ratings(
    sql: Dialect, dataset: Dataset, user_keys: NDArray[np.int32], since: int
) -> Read[Entries]:
    columns = ("item_key", "rating", "timestamp")
    found = yield from sql.scan(ratings, dataset.id, user_keys.tolist(), since, columns)
    entries = np.empty(len(found[0]), ENTRY)
    entries["user"], entries["item"], entries["value"], entries["time"] = found
    entries["type"], entries["session"] = Type.RATING, 0
    return entries


def _reading_events(
    sql: Dialect, dataset: Dataset, user_keys: NDArray[np.int32], since: int
) -> Read[Entries]:
    columns = ("item_key", "weight", "timestamp", "session_hash", "type_hash")
    *found, type_hashes = yield from sql.scan(events, dataset.id, user_keys.tolist(), since, columns)
    if not len(entries := np.empty(len(type_hashes), ENTRY)):
        return entries
    entries["user"], entries["item"], entries["value"], entries["time"], entries["session"] = found
    return with_roles(entries, type_hashes, dataset.settings)


def _shows_interest(dataset: Dataset) -> ColumnElement[bool]:
    """Whether an event speaks for its item, as a dislike, a return or an ignored one does not."""
    return events.c.type_hash.in_(hashes_with_roles(_INTEREST, dataset.settings))


def newest_ratings(
    connection: Connection, dataset: Dataset, user_key: int, after: Sequence[int] | None, limit: int | None
) -> Sequence[StoredRating]:
    """A page of one user's ratings or, in a dataset of events, of the events that show interest. `after` is
    the `position` that ended the page before."""
    if dataset.events:
        return newest_events(connection, dataset, user_key, after, limit, _shows_interest(dataset))
    query = select(*ratings.c["item_key", "rating", "timestamp"]).where(
        ratings.c.dataset_id == dataset.id, ratings.c.user_key == user_key
    )
    if after:
        same_time = and_(ratings.c.timestamp == after[0], ratings.c.item_key > literal(after[1], BigInteger))
        query = query.where(or_(ratings.c.timestamp < after[0], same_time))
    rows = tuples_of(connection, query.order_by(ratings.c.timestamp.desc(), ratings.c.item_key).limit(limit))
    items = _names_and_titles(connection, dataset, rows)
    return [
        StoredRating(*items[key], rating, time, (time, key)) for key, rating, time in rows if key in items
    ]


def newest_events(
    connection: Connection,
    dataset: Dataset,
    user_key: int,
    after: Sequence[int] | None,
    limit: int | None,
    *conditions: ColumnElement[bool],
) -> list[StoredEvent]:
    """A page of one user's events. `after` is the `position` that ended the page before."""
    query = select(
        *events.c["item_key", "weight", "timestamp", "digest", "id", "type", "session", "price"]
    ).where(events.c.dataset_id == dataset.id, events.c.user_key == user_key, *conditions)
    if after:
        query = query.where(tuple_(events.c.timestamp, events.c.digest) < tuple(after))
    rows = tuples_of(
        connection, query.order_by(events.c.timestamp.desc(), events.c.digest.desc()).limit(limit)
    )
    items = _names_and_titles(connection, dataset, rows)
    return [
        StoredEvent(
            *items[key],
            rating=weight,
            timestamp=time,
            position=(time, digest),
            id=own_id or event_ids.service_id(time, digest),
            type=event_type,
            session=session_as_sent(session),
            price=price,
        )
        for key, weight, time, digest, own_id, event_type, session, price in rows
        if key in items
    ]


def _names_and_titles(
    connection: Connection, dataset: Dataset, rows: list[Any]
) -> dict[int, tuple[str, str | None]]:
    """By key, for the items whose keys start `rows`, unless they were erased meanwhile."""
    keys = list({row[0] for row in rows})
    now = timestamps.now()
    found = lookup(
        connection,
        schema.items,
        dataset.id,
        {"key": keys},
        ["name", "title", "hidden", "available_from", "available_until"],
    )
    named = {}
    for position, name, title, hidden, available_from, available_until in found:
        shown = may_be_shown(*shown_period(hidden, available_from, available_until), now)
        if name:
            named[keys[position]] = (name, title if shown else None)
    return named


def events_in_full(connection: Connection, dataset: Dataset, first_user: int, last_user: int) -> list[Any]:
    """All events of a run of users, as (user key, item key, weight, timestamp, type, session, id, price)."""
    columns = events.c[
        "user_key", "item_key", "weight", "timestamp", "type", "session", "id", "digest", "price"
    ]
    query = select(*columns).where(
        events.c.dataset_id == dataset.id, events.c.user_key.between(first_user, last_user)
    )
    rows = tuples_of(connection, query)
    return [(*row[:6], row[6] or event_ids.service_id(row[3], row[7]), row[8]) for row in rows]


def ratings_of_pairs(
    connection: Connection, dataset: Dataset, user_keys: NDArray[np.int32], item_keys: NDArray[np.int32]
) -> list[tuple[int, float]]:
    """The position and rating of each pair that has one."""
    return lookup(connection, ratings, dataset.id, {"user_key": user_keys, "item_key": item_keys}, ["rating"])


def of_item_since(connection: Connection, dataset: Dataset, item_key: int, revision: int) -> Entries:
    """An item's ratings, or in a dataset of events the summed interest in it, by users who changed after
    `revision`: all, if the item is as new."""
    table, value, kind = (
        (events, "weight", Type.PURCHASE) if dataset.events else (ratings, "rating", Type.RATING)
    )
    query = select(
        *table.c["user_key", "item_key", value, "timestamp"], literal(int(kind)), literal(0)
    ).where(
        users.rows_changed_since(dataset, revision, table),
        table.c.item_key == item_key,
    )
    if dataset.events:
        query = query.where(_shows_interest(dataset))
    return summed(np.fromiter(tuples_of(connection, query), ENTRY))
