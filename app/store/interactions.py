"""Reads ratings and events: all of some users', a page of one user's, chosen pairs', or a new item's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, Connection, and_, case, literal, or_, select

from app import timestamps
from app.data.interactions import Type
from app.store import schema, users
from app.store.database import Database, lookup, tuples_of
from app.store.datasets import Dataset

Entries = NDArray[np.void]
"""Interactions as they are stored, with keys for the user and the item."""
ENTRY = np.dtype(
    [("user", "i4"), ("item", "i4"), ("value", "f8"), ("time", "i8"), ("type", "u1")], align=True
)

ROWS_PER_BLOCK = 100_000


@dataclass(frozen=True)
class StoredRating:
    """One of a user's ratings or events, with its item's name."""

    item: str
    title: str | None
    """None for an item that may not be shown."""
    item_key: int
    rating: float
    timestamp: int


def user_blocks(dataset: Dataset) -> list[NDArray[np.int32]]:
    """Runs of user keys that hold about ROWS_PER_BLOCK interactions each, so that no statement is long."""
    keys = np.arange(dataset.next_user_key, dtype=np.int32)
    step = max(1, ROWS_PER_BLOCK * len(keys) // max(dataset.rating_count, len(keys), 1))
    return np.split(keys, range(step, len(keys), step))


def read(database: Database, dataset: Dataset, user_keys: NDArray[np.int32], since: int = 0) -> Entries:
    """The interactions of some distinct users that were written after the revision `since`."""
    if not len(user_keys):
        return np.empty(0, ENTRY)
    columns = ("item_key", "rating", "timestamp")
    found = database.dialect.scan(dataset.feedback_table, dataset.id, user_keys.tolist(), since, columns)
    entries = np.empty(len(found[0]), ENTRY)
    entries["user"], entries["item"], entries["value"], entries["time"] = found
    entries["type"] = Type.PURCHASE if dataset.events else Type.RATING
    return entries


def summed(entries: Entries) -> Entries:
    """One entry for each user and item: the rating, or the sum of the events."""
    if not entries["type"].any():
        return entries
    pairs = entries["user"].astype(np.int64) << 32 | entries["item"]
    _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
    totals = entries[first]
    totals["value"] = np.bincount(pair, entries["value"])
    return totals


def newest_first(
    connection: Connection, dataset: Dataset, user_key: int, after: Sequence[int] | None, limit: int | None
) -> list[StoredRating]:
    """A page of one user's ratings. `after` is the (timestamp, item key) that ended the page before."""
    table, items = dataset.feedback_table, schema.items
    shown = ~items.c.hidden & or_(
        items.c.available_until.is_(None), items.c.available_until > timestamps.now()
    )
    query = (
        select(
            items.c.name, case((shown, items.c.title)), table.c.item_key, table.c.rating, table.c.timestamp
        )
        .join_from(table, items, and_(items.c.dataset_id == dataset.id, items.c.key == table.c.item_key))
        .where(table.c.dataset_id == dataset.id, table.c.user_key == user_key)
    )
    if after:
        same_time = and_(table.c.timestamp == after[0], table.c.item_key > literal(after[1], BigInteger))
        query = query.where(or_(table.c.timestamp < after[0], same_time))
    query = query.order_by(table.c.timestamp.desc(), table.c.item_key).limit(limit)
    return [StoredRating(*row) for row in connection.execute(query)]


def ratings_of_pairs(
    connection: Connection, dataset: Dataset, user_keys: NDArray[np.int32], item_keys: NDArray[np.int32]
) -> list[tuple[int, float]]:
    """The position and rating of each pair that has one."""
    return lookup(
        connection, schema.ratings, dataset.id, {"user_key": user_keys, "item_key": item_keys}, ["rating"]
    )


def of_item_since(connection: Connection, dataset: Dataset, item_key: int, revision: int) -> Entries:
    """An item's summed interactions by users who changed after `revision`: all, if the item is as new."""
    table, kind = dataset.feedback_table, Type.PURCHASE if dataset.events else Type.RATING
    query = select(
        table.c.user_key, table.c.item_key, table.c.rating, table.c.timestamp, literal(int(kind))
    ).where(
        table.c.dataset_id == dataset.id,
        table.c.user_key.in_(users.changed_since(dataset, revision)),
        table.c.item_key == item_key,
    )
    return summed(np.fromiter(tuples_of(connection, query), ENTRY))
