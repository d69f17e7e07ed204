"""The period that a file replaces: its stored events that the file lacks are deleted."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Table, select, true

from rankwise.errors import Conflict
from rankwise.store import user_runs
from rankwise.store.database import Database, tuples_of
from rankwise.store.datasets import Dataset
from rankwise.store.schema import events

# Up to this many events may go without `purge`, however small the period.
FEW_EVENTS = 100
VERSION = np.dtype([("user_key", "i4"), ("timestamp", "i8"), ("digest", "i8"), ("revision", "i8")])
"""An event's key, and the revision by which a later write to it would show."""


@dataclass(frozen=True)
class Period:
    """The times from `start` up to `end`, which is not among them."""

    start: int
    end: int

    def holds(self, table: Table, dataset: Dataset, roles: Collection[str]) -> ColumnElement[bool]:
        """The condition for its events of some roles, be they stored or kept for an undo."""
        types = [name for name, role in dataset.settings.roles.items() if role in roles]
        of_roles: ColumnElement[bool] = table.c.type.in_([name for name in types if name])
        if None in types:
            of_roles |= table.c.type.is_(None)
        return (table.c.timestamp >= self.start) & (table.c.timestamp < self.end) & of_roles


def stored_events(
    database: Database, dataset: Dataset, period: Period, roles: Collection[str]
) -> Iterator[NDArray[np.void]]:
    """The VERSION of each event of some roles in a period, in blocks."""
    wanted = period.holds(events, dataset, roles) & (events.c.revision <= dataset.revision)
    for run in user_runs.having(database, dataset, true(), {events: wanted}):
        query = select(*events.c[*VERSION.names or ()]).where(run.rows_in(events), wanted)
        with database.read() as connection:
            rows = tuples_of(connection, query)
        yield np.array(rows, VERSION)


def refuse_if_most_go(deleted: int, total: int) -> None:
    """Raise Conflict if a file lacks most of its period's events, as one that was cut short does."""
    if deleted > FEW_EVENTS and 2 * deleted > total:
        raise Conflict(
            "replace_conflict",
            f"The file lacks {deleted:,} of the {total:,} events that the period has of its roles, and they "
            "would be deleted. Nothing was stored. Check the file and the period, or add purge=true.",
        )
