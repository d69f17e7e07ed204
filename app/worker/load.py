"""Reads a dataset's ratings into the table that a fit works on."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from app.model.index import ABSENT, Index
from app.model.matrices.rearranging import overlaid, stacked
from app.model.matrices.sparse import SparseRows
from app.model.table import Table
from app.store import keys, scans, schema, users
from app.store.database import Database
from app.store.datasets import Dataset
from app.worker.previous import Previous

# A read spends its time in the database, outside the interpreter's lock.
READERS = 2
# The allocator keeps the memory of small arrays, so blocks are joined into large ones as they come.
BLOCKS_PER_RUN = 128


def load_table(database: Database, dataset: Dataset, previous: Previous | None = None) -> Table | None:
    """Rows and columns are in name order, so that a fit does not depend on the order of arrival.

    No snapshot is needed: whoever writes meanwhile gets a revision after `dataset.revision`, and
    requests read such users from SQL. None if there are no ratings.

    A `previous` model only saves reading: the ratings are the same without one.
    """
    with database.read() as connection:
        raters = Index.of(keys.to_fit(connection, schema.users, dataset))
        items = Index.of(keys.to_fit(connection, schema.items, dataset))
    reader = _BlockReader(database, dataset, items, previous)
    blocks = [block[raters.rows(block) != ABSENT] for block in scans.user_blocks(dataset)]
    with ThreadPoolExecutor(READERS) as threads:
        runs = (blocks[start : start + BLOCKS_PER_RUN] for start in range(0, len(blocks), BLOCKS_PER_RUN))
        by_key = stacked([stacked(list(threads.map(reader.read, run))) for run in runs])
    if not len(by_key.values):
        return None
    rows = Index.of(np.concatenate(blocks)).rows(raters.keys)
    rated = by_key.counts[rows] > 0
    table = Table(Index.of(raters.keys[rated]), items, by_key.take(rows[rated]), reader.rounded)
    return _without_unrated(table)


class _BlockReader:
    """Takes a user's row from the previous model, and lays their later ratings over it. Only a user who
    is new, or has lost a rating, is read whole."""

    def __init__(self, database: Database, dataset: Dataset, items: Index, previous: Previous | None) -> None:
        self._database, self._dataset, self._items, self._previous = database, dataset, items, previous
        self.rounded = bool(previous and previous.model.table.rounded)
        if previous:
            with database.read() as connection:
                changed, thinned = users.changes(connection, dataset, previous.record.revision)
            self._changed, self._thinned = Index.of(changed), Index.of(changed[thinned])
            self._columns = items.rows(previous.model.table.items.keys)

    def read(self, user_keys: NDArray[np.int32]) -> SparseRows:
        if not self._previous:
            return self._from_sql(user_keys, (user_keys, 0))
        earlier = self._previous.model.table
        rows = np.where(self._thinned.rows(user_keys) == ABSENT, earlier.users.rows(user_keys), ABSENT)
        patched = (rows != ABSENT) & (self._changed.rows(user_keys) != ABSENT)
        scanned = (user_keys[rows == ABSENT], 0), (user_keys[patched], self._previous.record.revision)
        return overlaid(earlier.ratings, rows, self._columns, self._from_sql(user_keys, *scanned))

    def _from_sql(
        self, user_keys: NDArray[np.int32], *keys_since: tuple[NDArray[np.int32], int]
    ) -> SparseRows:
        with self._database.read() as connection:
            entries = np.concatenate([scans.read(connection, self._dataset, *each) for each in keys_since])
        if np.any(entries["rating"].astype(np.float32) != entries["rating"]):
            self.rounded = True
        columns = self._items.rows(entries["item"])
        known = columns != ABSENT
        positions, shape = user_keys.searchsorted(entries["user"][known]), (len(user_keys), len(self._items))
        return SparseRows.from_entries(positions, columns[known], entries["rating"][known], shape)


def _without_unrated(table: Table) -> Table:
    rated = table.ratings.column_counts() > 0
    if rated.all():
        return table
    kept = Index.of(np.flatnonzero(rated).astype(np.int32))
    ratings = replace(table.ratings, columns=kept.rows(table.ratings.columns), width=len(kept))
    return replace(table, items=Index.of(table.items.keys[rated]), ratings=ratings)
