"""Reads ratings: a page of one user's, chosen pairs', or a new item's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, Connection, and_, case, literal, or_, select

from app import timestamps
from app.store import bulk, schema, users
from app.store.datasets import Dataset

Entries = NDArray[np.void]
ENTRY = np.dtype([("user", "i4"), ("item", "i4"), ("rating", "f8")])


@dataclass(frozen=True)
class StoredRating:
    item: str
    title: str | None
    """None for an item that may not be shown."""
    item_key: int
    rating: float
    timestamp: int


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


def of_pairs(
    connection: Connection, dataset: Dataset, user_keys: NDArray[np.int32], item_keys: NDArray[np.int32]
) -> list[tuple[int, float]]:
    """The position and rating of each pair that has one."""
    pairs = {"user_key": user_keys, "item_key": item_keys}
    return bulk.lookup(connection, schema.ratings, dataset.id, pairs, ["rating"])


def of_item_since(connection: Connection, dataset: Dataset, item_key: int, revision: int) -> Entries:
    """The ratings of an item by users who changed after `revision`: all of them, if the item is as new."""
    table = dataset.feedback_table
    query = select(table.c.user_key, table.c.item_key, table.c.rating).where(
        table.c.dataset_id == dataset.id,
        table.c.user_key.in_(users.changed_since(dataset, revision)),
        table.c.item_key == item_key,
    )
    return summed(dataset, np.fromiter(bulk.tuples_of(connection, query), ENTRY))


def summed(dataset: Dataset, entries: Entries) -> Entries:
    """One entry for each user and item: the rating, or the sum of the events."""
    if not dataset.settings.events:
        return entries
    pairs = entries["user"].astype(np.int64) << 32 | entries["item"]
    _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
    totals = entries[first]
    totals["rating"] = np.bincount(pair, entries["rating"])
    return totals
