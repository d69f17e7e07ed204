"""Divides work on ratings or events into short steps. They are indexed by user alone, so each step is a run
of users."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from sqlalchemy import ColumnElement, Table, func, select

from rankwise.store.database import Database, tuples_of
from rankwise.store.datasets import Dataset
from rankwise.store.schema import users

USERS_PER_READ = 10_000
ROWS_PER_RUN = 25_000


@dataclass(frozen=True)
class UserRun:
    """The users from one key to another who meet a condition."""

    dataset_id: int
    first: int
    last: int
    condition: ColumnElement[bool]
    rows: int = 0
    """How many of their rows were wanted, when the run was made."""

    def rows_in(self, table: Table) -> ColumnElement[bool]:
        """The condition for their rows. The range is said twice, so that no plan reads beyond it."""
        members = select(users.c.key).where(
            users.c.dataset_id == self.dataset_id, users.c.key.between(self.first, self.last), self.condition
        )
        within = table.c.user_key.between(self.first, self.last) & table.c.user_key.in_(members)
        return (table.c.dataset_id == self.dataset_id) & within


def every(database: Database, dataset: Dataset, condition: ColumnElement[bool]) -> Iterator[UserRun]:
    """All users who meet a condition, in runs that are short enough to read."""
    start = 0
    while True:
        later = select(func.min(users.c.key)).where(users.c.dataset_id == dataset.id, users.c.key >= start)
        with database.read() as connection:
            first = connection.scalar(later)  # Swept guests leave long gaps.
        if first is None:
            return
        start = first + USERS_PER_READ
        yield UserRun(dataset.id, first, start - 1, condition)


def having(
    database: Database,
    dataset: Dataset,
    condition: ColumnElement[bool],
    wanted: Mapping[Table, ColumnElement[bool]],
) -> Iterator[UserRun]:
    """Runs that hold about ROWS_PER_RUN `wanted` rows, and together all of them. No user is split."""
    for block in every(database, dataset, condition):
        counts: Counter[int] = Counter()
        with database.read() as connection:
            for table, which in wanted.items():
                query = select(table.c.user_key, func.count()).where(block.rows_in(table), which)
                counts.update(dict(tuples_of(connection, query.group_by(table.c.user_key))))

        first = block.first
        rows = 0
        for key in sorted(counts):
            if rows and rows + counts[key] > ROWS_PER_RUN:
                yield replace(block, first=first, last=key - 1, rows=rows)
                first = key
                rows = 0
            rows += counts[key]
        if rows:
            yield replace(block, first=first, rows=rows)
