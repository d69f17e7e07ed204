"""Divides work on ratings or events into short steps. They are indexed by user alone, so each step is a run
of users."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Table, bindparam, func, select

from rankwise.store.database import Database, of_dataset, tuples_of
from rankwise.store.datasets import Dataset
from rankwise.store.schema import users

USERS_PER_READ = 10_000
ROWS_PER_RUN = 25_000


@dataclass(frozen=True)
class UserRun:
    """Some users whose keys lie close together."""

    dataset_id: int
    keys: list[int]
    """In ascending order."""
    rows: int = 0
    """How many of their rows were wanted, when the run was made."""

    def rows_in(self, table: Table) -> ColumnElement[bool]:
        """The condition for their rows.

        The keys are spelled out. Given a subquery for users who are newer than its statistics, PostgreSQL
        would run it again for each row. Their range is said too, so that no plan reads beyond it.
        """
        first, last = self.keys[0], self.keys[-1]
        within = (table.c.dataset_id == self.dataset_id) & table.c.user_key.between(first, last)
        if len(self.keys) == last - first + 1:
            return within
        return within & table.c.user_key.in_(bindparam(None, self.keys, literal_execute=True))


def every(database: Database, dataset: Dataset, condition: ColumnElement[bool]) -> Iterator[UserRun]:
    """All users who meet a condition, in runs that are short enough to read."""
    own = of_dataset(users, dataset.id)
    start = 0
    while True:
        with database.read() as connection:
            # Swept guests leave long gaps.
            first = connection.scalar(select(func.min(users.c.key)).where(own, users.c.key >= start))
            if first is None:
                return
            start = first + USERS_PER_READ
            members = select(users.c.key).where(own, users.c.key.between(first, start - 1), condition)
            keys = sorted(key for (key,) in tuples_of(connection, members))
        if keys:
            yield UserRun(dataset.id, keys)


def having(
    database: Database,
    dataset: Dataset,
    condition: ColumnElement[bool],
    wanted: Mapping[Table, ColumnElement[bool]],
) -> Iterator[UserRun]:
    """The users who have `wanted` rows, in runs that hold about ROWS_PER_RUN of those. No user is split."""
    for block in every(database, dataset, condition):
        counts: Counter[int] = Counter()
        with database.read() as connection:
            for table, which in wanted.items():
                query = select(table.c.user_key, func.count()).where(block.rows_in(table), which)
                counts.update(dict(tuples_of(connection, query.group_by(table.c.user_key))))

        keys: list[int] = []
        rows = 0
        for key in sorted(counts):
            if rows and rows + counts[key] > ROWS_PER_RUN:
                yield UserRun(dataset.id, keys, rows)
                keys = []
                rows = 0
            keys.append(key)
            rows += counts[key]
        if rows:
            yield UserRun(dataset.id, keys, rows)
