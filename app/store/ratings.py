"""Reads ratings: one user's, chosen pairs, or all of a dataset's in blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, Connection, Select, and_, literal, or_, select

from app.store import bulk, schema, users
from app.store.database import Database
from app.store.datasets import Dataset

Entries = NDArray[np.void]
ENTRY = np.dtype([("user", "i4"), ("item", "i4"), ("rating", "f8")])
ROWS_PER_BLOCK = 100_000


@dataclass(frozen=True)
class StoredRating:
    item: str
    item_key: int
    rating: float
    timestamp: int


def newest_first(
    connection: Connection, dataset: Dataset, user_key: int, after: Sequence[int] | None, limit: int | None
) -> list[StoredRating]:
    """A page of one user's ratings. `after` is the (timestamp, item key) that ended the page before."""
    table = dataset.feedback_table
    query = _named(dataset, schema.items.c.name, table.c.item_key).where(table.c.user_key == user_key)
    if after:
        same_time = and_(table.c.timestamp == after[0], table.c.item_key > literal(after[1], BigInteger))
        query = query.where(or_(table.c.timestamp < after[0], same_time))
    query = query.order_by(table.c.timestamp.desc(), table.c.item_key).limit(limit)
    return [StoredRating(*row) for row in connection.execute(query)]


def named_blocks(database: Database, dataset: Dataset, user_key: int | None) -> Iterator[Sequence[Any]]:
    """Rows of (user, item, rating, timestamp): one user's, or everyone's."""
    table, raters = dataset.feedback_table, schema.users
    query = (
        _named(dataset, raters.c.name, schema.items.c.name)
        .join(raters, and_(raters.c.dataset_id == dataset.id, raters.c.key == table.c.user_key))
        .order_by(*table.primary_key)
    )
    for block in user_blocks(dataset) if user_key is None else [range(user_key, user_key + 1)]:
        with database.read() as connection:
            rows = connection.execute(query.where(table.c.user_key.between(block[0], block[-1]))).all()
        yield rows


def of_pairs(
    connection: Connection, dataset: Dataset, user_keys: NDArray[np.int32], item_keys: NDArray[np.int32]
) -> list[tuple[int, float]]:
    """The position and rating of each pair that has one."""
    pairs = {"user_key": user_keys, "item_key": item_keys}
    return bulk.lookup(connection, schema.ratings, dataset.id, pairs, ["rating"])


def of_users(connection: Connection, dataset: Dataset, user_keys: NDArray[np.int32]) -> Entries:
    """Entries whose `user` is a position in `user_keys`."""
    by = {"user_key": user_keys}
    found = bulk.lookup(connection, dataset.feedback_table, dataset.id, by, ["item_key", "rating"])
    return _entries(dataset, found)


def of_item_since(connection: Connection, dataset: Dataset, item_key: int, revision: int) -> Entries:
    """The ratings of an item by users who changed after `revision`: all of them, if the item is as new."""
    table = dataset.feedback_table
    query = select(table.c.user_key, table.c.item_key, table.c.rating).where(
        table.c.dataset_id == dataset.id,
        table.c.user_key.in_(users.changed_since(dataset, revision)),
        table.c.item_key == item_key,
    )
    return _entries(dataset, [tuple(row) for row in connection.execute(query)])


def of_block(connection: Connection, dataset: Dataset, block: range) -> Entries:
    statement = (
        f"SELECT user_key, item_key, rating FROM {dataset.feedback_table.name}"
        f" WHERE dataset_id = {dataset.id:d} AND user_key >= {block.start:d} AND user_key < {block.stop:d}"
    )
    return _entries(dataset, bulk.fetch_tuples(connection, statement))


def user_blocks(dataset: Dataset) -> list[range]:
    """Ranges of user keys that hold about ROWS_PER_BLOCK ratings each, so that no statement is long."""
    total = dataset.next_user_key
    step = max(1, ROWS_PER_BLOCK * total // max(dataset.rating_count, total, 1))
    return [range(start, min(start + step, total)) for start in range(0, total, step)]


def _named(dataset: Dataset, *leading: Any) -> Select[*tuple[Any, ...]]:
    table, items = dataset.feedback_table, schema.items
    return (
        select(*leading, table.c.rating, table.c.timestamp)
        .join_from(table, items, and_(items.c.dataset_id == dataset.id, items.c.key == table.c.item_key))
        .where(table.c.dataset_id == dataset.id)
    )


def _entries(dataset: Dataset, rows: list[Any]) -> Entries:
    """One entry for each user and item: the rating, or the sum of the events."""
    entries = np.fromiter(rows, ENTRY, len(rows))
    if not dataset.settings.events:
        return entries
    pairs = entries["user"].astype(np.int64) << 32 | entries["item"]
    _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
    totals = entries[first]
    totals["rating"] = np.bincount(pair, entries["rating"])
    return totals
