"""Reads a dataset's ratings into the table that a fit works on."""

import numpy as np

from app.model.index import ABSENT, Index
from app.model.sparse import SparseRows
from app.model.table import Table
from app.store import keys, ratings, schema
from app.store.database import Database
from app.store.datasets import Dataset


def load_table(database: Database, dataset: Dataset) -> Table | None:
    """Rows and columns are in name order, so that a fit does not depend on the order of arrival.

    No snapshot is needed: whoever writes meanwhile gets a revision after `dataset.revision`, and
    requests read such users from SQL. None if there are no ratings.
    """
    with database.read() as connection:
        users = Index.of(keys.to_fit(connection, schema.users, dataset))
        items = Index.of(keys.to_fit(connection, schema.items, dataset))
        parts = []
        for block in ratings.user_blocks(dataset):
            entries = ratings.of_block(connection, dataset, block)
            rows, columns = users.rows(entries["user"]), items.rows(entries["item"])
            known = (rows != ABSENT) & (columns != ABSENT)
            parts.append((rows[known], columns[known], entries["rating"][known].astype(np.float32)))
    if not any(len(part[0]) for part in parts):
        return None
    rows, columns, values = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()
    users, rows = _without_gaps(users, rows)
    items, columns = _without_gaps(items, columns)
    return Table(users, items, SparseRows.from_entries(rows, columns, values, (len(users), len(items))))


def _without_gaps(index: Index, rows: np.ndarray) -> tuple[Index, np.ndarray]:
    """Leave out the users or items that have no rating."""
    rated = np.zeros(len(index), bool)
    rated[rows] = True
    if rated.all():
        return index, rows
    return Index.of(index.keys[rated]), (np.cumsum(rated, dtype=np.int32) - 1)[rows]
