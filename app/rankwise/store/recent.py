"""Reads a bounded sample of a dataset's latest traffic.

Ratings and events have no index by time or by revision, but users have one by revision. So the sample is the
rows of the users who changed last, which include the rows that were written last.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Select, Table, literal, select

from rankwise.data.entries import ENTRY
from rankwise.data.interactions import Type
from rankwise.intake.roles import with_roles
from rankwise.store import schema, users
from rankwise.store.database import Database, of_dataset, tuples_of
from rankwise.store.datasets import Dataset

MAX_USERS = 5_000
MAX_ROWS_PER_USER = 2_000
# No further block of users is read once there are this many rows.
ENOUGH_ROWS = 50_000
USERS_PER_BLOCK = 100

Rows = NDArray[np.void]
ROW = np.dtype([*((name, ENTRY[name]) for name in ENTRY.names or ()), ("revision", "i8")])
"""An ENTRY, with the revision that wrote it."""
_STORED = np.dtype([(name, "i4" if name == "type" else ROW[name]) for name in ROW.names or ()])


@dataclass(frozen=True)
class Sample:
    """The ratings and events of the users who changed last, less excluded users and ignored events."""

    rows: Rows
    has_all_users: bool


def sample(database: Database, dataset: Dataset) -> Sample:
    """Read the sample. Of a long history, it holds only the newest rows."""
    with database.read() as connection:
        user_keys = users.changed_last(connection, dataset, MAX_USERS)

    parts = [np.empty(0, ROW)]
    for start in range(0, len(user_keys), USERS_PER_BLOCK):
        if sum(map(len, parts)) >= ENOUGH_ROWS:
            return Sample(np.concatenate(parts), has_all_users=False)
        parts += _read_block(database, dataset, user_keys[start : start + USERS_PER_BLOCK])
    return Sample(np.concatenate(parts), has_all_users=len(user_keys) < MAX_USERS)


def _read_block(database: Database, dataset: Dataset, user_keys: list[int]) -> list[Rows]:
    short = database.fetch(users.with_at_most(database.dialect, dataset, user_keys, MAX_ROWS_PER_USER))
    long = np.setdiff1d(user_keys, short)
    counts = {schema.ratings: dataset.rating_count, schema.events: dataset.event_count}

    parts = []
    with database.read() as connection:
        for table in filter(counts.get, counts):
            queries = [_rows_of(table, dataset, short.tolist())]
            for key in long.tolist():
                newest_first = _rows_of(table, dataset, [key]).order_by(table.c.timestamp.desc())
                queries.append(newest_first.limit(MAX_ROWS_PER_USER))
            parts += [_fetch(connection, dataset, table, query) for query in queries]
    return parts


def _rows_of(table: Table, dataset: Dataset, user_keys: list[int]) -> Select[tuple[object, ...]]:
    """A query for the columns of a ROW. An event's `type` is still a hash."""
    if table is schema.events:
        middle = [*table.c["weight", "timestamp", "type_hash", "session_hash"]]
    else:
        middle = [*table.c["rating", "timestamp"], literal(int(Type.RATING)), literal(0)]
    query = select(table.c.user_key, table.c.item_key, *middle, table.c.revision)
    return query.where(of_dataset(table, dataset.id), table.c.user_key.in_(user_keys))


def _fetch(connection: Connection, dataset: Dataset, table: Table, query: Select[tuple[object, ...]]) -> Rows:
    stored = np.fromiter(tuples_of(connection, query), _STORED)
    rows = stored.astype(ROW)
    return with_roles(rows, stored["type"], dataset.settings) if table is schema.events else rows
