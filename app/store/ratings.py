"""Reads ratings: one user's, chosen pairs, or all of a dataset's in blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from numpy.typing import ArrayLike, NDArray
from sqlalchemy import BigInteger, Connection, Select, and_, literal, or_, select

from app.store import bulk, schema, users
from app.store.database import Database
from app.store.datasets import Dataset

Entries = NDArray[np.void]
ENTRY = np.dtype([("user", "i4"), ("item", "i4"), ("rating", "f8")])
ROWS_PER_BLOCK = 100_000

_SENT = np.dtype([("item", ">i4"), ("rating", ">f8")])
# SQLite prints a float slowly and with digits missing, so ratings travel as whole numbers of this fraction.
_STEPS_PER_UNIT = 10_000.0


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


def of_many_users(connection: Connection, dataset: Dataset, user_keys: NDArray[np.int32]) -> Entries:
    """`of_users` for distinct, ascending keys. Each user comes as one row, since rows are what costs."""
    read = _read_as_text if connection.dialect.name == "sqlite" else _read_as_bytes
    entries = read(connection, dataset, user_keys)
    return of_users(connection, dataset, user_keys) if entries is None else _summed(dataset, entries)


def of_block(connection: Connection, dataset: Dataset, block: range) -> Entries:
    entries = of_many_users(connection, dataset, np.arange(block.start, block.stop, dtype=np.int32))
    entries["user"] += block.start
    return entries


def raters_since(connection: Connection, dataset: Dataset, revision: int) -> NDArray[np.int32]:
    """The keys of the users whose ratings changed after `revision`."""
    return np.array(connection.scalars(users.changed_since(dataset, revision)).all(), np.int32)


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


def _read_as_bytes(connection: Connection, dataset: Dataset, user_keys: NDArray[np.int32]) -> Entries:
    """PostgreSQL. The id is in a subquery for the reason given in `bulk.lookup`."""
    statement = (
        "SELECT (SELECT coalesce(string_agg(int4send(item_key) || float8send(rating), ''), '')"
        f" FROM {dataset.feedback_table.name} WHERE dataset_id = (SELECT %s) AND user_key = wanted.key)"
        " FROM unnest(%s::integer[]) WITH ORDINALITY AS wanted (key, n) ORDER BY wanted.n"
    )
    runs = [run for (run,) in bulk.fetch_tuples(connection, statement, (dataset.id, user_keys.tolist()))]
    sent, counts = np.frombuffer(b"".join(runs), _SENT), [len(run) // _SENT.itemsize for run in runs]
    return _from_runs(np.arange(len(runs)), counts, sent["item"], sent["rating"])


def _read_as_text(connection: Connection, dataset: Dataset, user_keys: NDArray[np.int32]) -> Entries | None:
    """SQLite. None if some rating is not a whole number of steps."""
    steps = f"CAST(round(rating * {_STEPS_PER_UNIT}) AS INTEGER)"
    statement = (
        "SELECT user_key, count(*), group_concat(item_key),"
        f" group_concat(CASE WHEN {steps} / {_STEPS_PER_UNIT} = rating THEN {steps} END)"
        f" FROM {dataset.feedback_table.name}"
        " WHERE dataset_id = ? AND user_key IN (SELECT value FROM json_each(?)) GROUP BY user_key"
    )
    rows = bulk.fetch_tuples(connection, statement, (dataset.id, orjson.dumps(user_keys.tolist()).decode()))
    if not rows:
        return np.empty(0, ENTRY)
    raters, counts, *texts = zip(*rows, strict=True)
    items, ratings = (np.fromstring(",".join(filter(None, runs)), np.int64, sep=",") for runs in texts)
    if len(ratings) < len(items):
        return None
    return _from_runs(user_keys.searchsorted(raters), counts, items, ratings / _STEPS_PER_UNIT)


def _from_runs(raters: ArrayLike, counts: Sequence[int], items: NDArray[Any], ratings: ArrayLike) -> Entries:
    entries = np.empty(len(items), ENTRY)
    entries["user"], entries["item"], entries["rating"] = np.repeat(raters, counts), items, ratings
    return entries


def _entries(dataset: Dataset, rows: list[Any]) -> Entries:
    return _summed(dataset, np.fromiter(rows, ENTRY, len(rows)))


def _summed(dataset: Dataset, entries: Entries) -> Entries:
    """One entry for each user and item: the rating, or the sum of the events."""
    if not dataset.settings.events:
        return entries
    pairs = entries["user"].astype(np.int64) << 32 | entries["item"]
    _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
    totals = entries[first]
    totals["rating"] = np.bincount(pair, entries["rating"])
    return totals
