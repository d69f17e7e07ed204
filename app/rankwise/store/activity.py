"""Counts a dataset's ratings and events by day.

Rows are indexed by user alone, and running counts would slow every write. So a large dataset is estimated
from some of its users. Those who changed last are counted in full, so that a trickle or one user's flood
still shows, and of the others each one in so many stands for the rest.
"""

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import Table, select

from rankwise.store import schema, users
from rankwise.store.database import Database, Dialect
from rankwise.store.datasets import Dataset
from rankwise.store.reads import Read
from rankwise.timestamps import DAY

MAX_EXACT_ROWS = 1_000_000
SAMPLED_ROWS = 250_000
LATEST_USERS = 500
USERS_PER_READ = 500


def is_estimated(dataset: Dataset) -> bool:
    """Whether the dataset is too large to count in full."""
    return dataset.interaction_count > MAX_EXACT_ROWS


def by_day(database: Database, dataset: Dataset, table: Table, start: int, days: int) -> list[int]:
    """How many rows of a table are dated on each of some days, of which the first begins at `start`."""
    counts = np.zeros(days, np.int64)
    for user_keys, weight in _users_to_count(database, dataset):
        for first in range(0, len(user_keys), USERS_PER_READ):
            block = user_keys[first : first + USERS_PER_READ]
            found = database.fetch(_days_of_rows(database.dialect, dataset, table, block, start, days))
            counts += weight * np.bincount(found, minlength=days)
    return [int(count) for count in counts]


def _days_of_rows(
    sql: Dialect, dataset: Dataset, table: Table, user_keys: list[int], start: int, days: int
) -> Read[NDArray[np.int64]]:
    """The day, counted from `start`, of each row that some users have in the period. A subquery for each user
    keeps the planner to the primary key, which for events holds the time too."""
    mark = sql.placeholder
    statement = (
        f"SELECT (SELECT {sql.join_texts}(CAST((timestamp - {mark}) / {DAY} AS text), ',') FROM {table.name}"
        f" WHERE dataset_id = (SELECT {mark}) AND user_key = asked.key"
        f" AND timestamp >= {mark} AND timestamp < {mark}) FROM ({sql.keys_sql}) AS asked"
    )
    rows = yield statement, (start, dataset.id, start, start + days * DAY, orjson.dumps(user_keys).decode())
    return np.fromstring(",".join(listed for (listed,) in rows if listed), np.int64, sep=",")


def _users_to_count(database: Database, dataset: Dataset) -> list[tuple[list[int], int]]:
    """Groups of users' keys, each with the number of users that one of them stands for."""
    stride = dataset.interaction_count // SAMPLED_ROWS if is_estimated(dataset) else 1
    # Where a few users have all the rows, the latest must not be all of them.
    most_latest = min(LATEST_USERS, dataset.next_user_key // stride)
    key = schema.users.c.key
    with database.read() as connection:
        latest = users.changed_last(connection, dataset, most_latest)
        spaced = select(key).where(schema.users.c.dataset_id == dataset.id, key % stride == 0)
        others = set(connection.scalars(spaced)).difference(latest)
    return [(latest, 1), (sorted(others), stride)]
