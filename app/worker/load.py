"""Reads a dataset's ratings into the table that a fit works on."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray

from app.model.index import ABSENT, Index
from app.model.sparse import SparseRows
from app.model.table import Table
from app.store import keys, ratings, schema
from app.store.database import Database
from app.store.datasets import Dataset
from app.worker.previous import Previous

# A read spends its time in the database, outside the interpreter's lock.
READERS = 2

_Cells = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]


def load_table(database: Database, dataset: Dataset, previous: Previous | None = None) -> Table | None:
    """Rows and columns are in name order, so that a fit does not depend on the order of arrival.

    No snapshot is needed: whoever writes meanwhile gets a revision after `dataset.revision`, and
    requests read such users from SQL. None if there are no ratings.

    A `previous` model only saves reading: the table is the same without one.
    """
    with database.read() as connection:
        users = Index.of(keys.to_fit(connection, schema.users, dataset))
        items = Index.of(keys.to_fit(connection, schema.items, dataset))
    unread, parts = np.ones(len(users), bool), []
    if previous:
        with database.read() as connection:
            changed = ratings.raters_since(connection, dataset, previous.record.revision)
        earlier = previous.model.table
        unread = (earlier.users.rows(users.keys) == ABSENT) | np.isin(users.keys, changed)
        parts.append(_copied(earlier, users.keys[~unread], users, items))
    parts += _read(database, dataset, np.sort(users.keys[unread]), users, items)
    if not any(len(part[0]) for part in parts):
        return None
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()
    users, rows = _without_gaps(users, rows)
    items, columns = _without_gaps(items, columns)
    return Table(users, items, SparseRows.from_entries(rows, columns, values, (len(users), len(items))))


def _copied(earlier: Table, user_keys: NDArray[np.int32], users: Index, items: Index) -> _Cells:
    kept = earlier.ratings.take(earlier.users.rows(user_keys))
    rows = np.repeat(users.rows(user_keys), kept.counts)
    return _of_known_items(rows, items.rows(earlier.items.keys)[kept.columns], kept.values)


def _read(
    database: Database, dataset: Dataset, user_keys: NDArray[np.int32], users: Index, items: Index
) -> list[_Cells]:
    """`user_keys` ascend."""

    def read_block(wanted: NDArray[np.int32]) -> _Cells:
        with database.read() as connection:
            entries = ratings.of_many_users(connection, dataset, wanted)
        rows, values = users.rows(wanted)[entries["user"]], entries["rating"].astype(np.float32)
        return _of_known_items(rows, items.rows(entries["item"]), values)

    blocks = np.split(
        user_keys, user_keys.searchsorted([block.stop for block in ratings.user_blocks(dataset)])
    )
    with ThreadPoolExecutor(READERS) as readers:
        return list(readers.map(read_block, filter(len, blocks)))


def _of_known_items(
    rows: NDArray[np.int32], columns: NDArray[np.int32], values: NDArray[np.float32]
) -> _Cells:
    known = columns != ABSENT
    return rows[known], columns[known], values[known]


def _without_gaps(index: Index, rows: np.ndarray) -> tuple[Index, np.ndarray]:
    """Leave out the users or items that have no rating."""
    rated = np.zeros(len(index), bool)
    rated[rows] = True
    if rated.all():
        return index, rows
    return Index.of(index.keys[rated]), (np.cumsum(rated, dtype=np.int32) - 1)[rows]
