"""Reads a dataset's interactions from SQL for a fit, a block of users at a time."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from app.data.events import positive, ratings_of
from app.data.interactions import ABSENT, Index, Interactions, TrainingData, Type
from app.linalg.sparse import SparseRows
from app.models.model import Model
from app.store import interactions, keys, schema, users
from app.store.database import Database
from app.store.datasets import Dataset
from app.store.models import ModelRecord

# A read spends its time in the database, outside the interpreter's lock.
READERS = 2
# The allocator keeps the memory of small arrays, so blocks are joined into large ones as they come.
BLOCKS_PER_RUN = 128


@dataclass(frozen=True)
class Previous:
    """The newest model of a dataset, which can save the next fit much of its work."""

    record: ModelRecord
    model: Model


def load_data(database: Database, dataset: Dataset, previous: Previous | None = None) -> TrainingData | None:
    """What a fit learns from, or None if there is nothing. A `previous` model only saves reading.

    Users and items are in name order, so that a fit does not depend on the order of arrival. No snapshot is
    needed: whoever writes meanwhile gets a revision after `dataset.revision`, and requests read them from
    SQL.
    """
    with database.read() as connection:
        raters = Index.of(keys.to_fit(connection, schema.users, dataset))
        items = Index.of(keys.to_fit(connection, schema.items, dataset))
        guests = users.guest_keys(connection, dataset)
    if previous and not dataset.events and previous.model.data.interactions.types is not None:
        previous = None  # Its items are not all in name order.
    reader = _BlockReader(database, dataset, items, previous)
    blocks = [block[raters.rows(block) != ABSENT] for block in interactions.user_blocks(dataset)]
    with ThreadPoolExecutor(READERS) as threads:
        runs = (blocks[start : start + BLOCKS_PER_RUN] for start in range(0, len(blocks), BLOCKS_PER_RUN))
        by_key = Interactions.stacked(
            [Interactions.stacked(list(threads.map(reader.read, run))) for run in runs]
        )
    if not len((positive(by_key) if dataset.events else ratings_of(by_key)).values):
        return None
    rows = Index.of(np.concatenate(blocks)).rows(raters.keys)
    active = np.diff(by_key.starts)[rows] > 0
    by_name = by_key.take(rows[active])
    del by_key
    used = SparseRows(by_name.starts, by_name.items, by_name.values, by_name.width).column_counts() > 0
    if not used.all():
        kept, items = Index.of(np.flatnonzero(used).astype(np.int32)), Index.of(items.keys[used])
        by_name = replace(by_name, items=kept.rows(by_name.items), width=len(kept))
    data = TrainingData(Index.of(raters.keys[active]), items, by_name, reader.rounded)
    data = data if dataset.events or by_name.types is None else _rated_first(data)
    guests = data.users.rows(guests)
    return replace(data, guests=guests[guests != ABSENT]) if len(guests) else data


def _rated_first(data: TrainingData) -> TrainingData:
    """The same data, with the users and items that have only events moved to the end."""
    log = data.interactions
    users, rated = log.entry_users(), log.all_types() == Type.RATING
    user_order, item_order = (
        np.argsort(np.bincount(rows[rated], minlength=size) == 0, kind="stable").astype(np.int32)
        for rows, size in ((users, log.height), (log.items, log.width))
    )
    users, items = Index.of(user_order).rows(users), Index.of(item_order).rows(log.items)
    moved = Interactions.of(
        users, items, log.values, log.all_times(), log.all_types(), (log.height, log.width), log.sessions
    )
    return TrainingData(
        Index.of(data.users.keys[user_order]), Index.of(data.items.keys[item_order]), moved, data.rounded
    )


class _BlockReader:
    """Takes each user from the previous model, and lays their later ratings over that. A user is read whole
    if they are new, have lost a rating, or have new events."""

    def __init__(self, database: Database, dataset: Dataset, items: Index, previous: Previous | None) -> None:
        self._database, self._dataset, self._items, self._previous = database, dataset, items, previous
        self.rounded = bool(previous and previous.model.data.rounded)
        if previous:
            with database.read() as connection:
                changed, thinned = users.changes(connection, dataset, previous.record.revision)
            self._changed, self._reread = Index.of(changed), Index.of(changed[thinned | dataset.events])
            self._columns = items.rows(previous.model.data.items.keys)

    def read(self, user_keys: NDArray[np.int32]) -> Interactions:
        if not self._previous:
            return self._from_sql(user_keys, (user_keys, 0))
        earlier = self._previous.model.data
        rows = np.where(self._reread.rows(user_keys) == ABSENT, earlier.users.rows(user_keys), ABSENT)
        patched = (rows != ABSENT) & (self._changed.rows(user_keys) != ABSENT)
        scanned = (user_keys[rows == ABSENT], 0), (user_keys[patched], self._previous.record.revision)
        later = self._from_sql(user_keys, *scanned)
        if later.types is not None and not self._dataset.events:  # An event must not replace a rating.
            return self._from_sql(user_keys, (user_keys, 0))
        return later.over(earlier.interactions, rows, self._columns)

    def _from_sql(
        self, user_keys: NDArray[np.int32], *keys_since: tuple[NDArray[np.int32], int]
    ) -> Interactions:
        entries = np.concatenate(
            [interactions.read(self._database, self._dataset, *each) for each in keys_since]
        )
        if np.any(entries["value"].astype(np.float32) != entries["value"]):
            self.rounded = True
        columns = self._items.rows(entries["item"])
        if ABSENT in columns:
            entries, columns = entries[columns != ABSENT], columns[columns != ABSENT]
        rows, shape = user_keys.searchsorted(entries["user"]), (len(user_keys), len(self._items))
        return Interactions.of(
            rows, columns, entries["value"], entries["time"], entries["type"], shape, entries["session"]
        )
