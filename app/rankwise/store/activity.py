"""Counts a dataset's ratings and events by day.

Rows are indexed by user alone, and running counts would slow every write. So a large dataset is estimated
from some of its users. Those who changed last are counted in full, so that a trickle or one user's flood
still shows, and of the others each one in so many stands for the rest.
"""

import numpy as np
from sqlalchemy import Table, select

from rankwise.store import schema, users
from rankwise.store.database import Database
from rankwise.store.datasets import Dataset
from rankwise.timestamps import DAY

MAX_EXACT_ROWS = 1_000_000
SAMPLED_ROWS = 250_000
LATEST_USERS = 500
USERS_PER_READ = 2_000


def is_estimated(dataset: Dataset) -> bool:
    """Whether the dataset is too large to count in full."""
    return dataset.interaction_count > MAX_EXACT_ROWS


def by_day(database: Database, dataset: Dataset, table: Table, start: int, days: int) -> list[int]:
    """How many rows of a table are dated on each of some days, of which the first begins at `start`."""
    counts = np.zeros(days, np.int64)
    for user_keys, weight in _users_to_count(database, dataset):
        for first in range(0, len(user_keys), USERS_PER_READ):
            block = user_keys[first : first + USERS_PER_READ]
            _, times = database.fetch(database.dialect.scan(table, dataset.id, block, 0, ["timestamp"]))
            in_period = times[(times >= start) & (times < start + days * DAY)]
            counts += weight * np.bincount((in_period - start) // DAY, minlength=days)
    return [int(count) for count in counts]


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
