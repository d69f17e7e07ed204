"""Deletes the events that meet some conditions, in short transactions.

The selection is stored while it runs, so that a worker can finish it after a crash.
"""

import uuid
from contextlib import suppress
from dataclasses import dataclass

import orjson
from sqlalchemy import ColumnElement, Table, and_, delete, insert, select, true, update

from rankwise.errors import NotFound
from rankwise.store import changes, datasets, imports, user_runs
from rankwise.store.database import Database, database_time
from rankwise.store.datasets import Dataset
from rankwise.store.schema import IS_GUEST, deletions, events, replaced_events, users
from rankwise.store.token_rules import marked_session
from rankwise.timestamps import SECOND, UNDATED


@dataclass(frozen=True)
class Selection:
    """The events that meet every condition given. It holds keys, so that its record names nobody."""

    start: int | None
    end: int | None
    item_key: int | None
    type: str | None
    session: str | None
    user_key: int | None
    guests: bool

    def of_users(self) -> ColumnElement[bool]:
        """The condition on the table of users."""
        one = true() if self.user_key is None else users.c.key == self.user_key
        return one & IS_GUEST if self.guests else one

    def of_events(self, table: Table) -> ColumnElement[bool]:
        """The condition on events, be they stored or kept for an undo."""
        conditions = []
        if self.start is not None:
            conditions.append(table.c.timestamp >= self.start)
        if self.end is not None:
            conditions += [table.c.timestamp > UNDATED, table.c.timestamp < self.end]
        if self.item_key is not None:
            conditions.append(table.c.item_key == self.item_key)
        if self.type is not None:
            conditions.append(table.c.type == self.type)
        if self.session is not None:
            conditions.append(table.c.session.in_([self.session, marked_session(self.session)]))
        return and_(true(), *conditions)


def count(database: Database, dataset: Dataset, selection: Selection) -> int:
    """How many events a selection holds."""
    runs = user_runs.having(database, dataset, selection.of_users(), {events: selection.of_events(events)})
    return sum(run.rows for run in runs)


def delete_selected(database: Database, dataset: Dataset, selection: Selection) -> int:
    """Delete for good the selected events that are stored by now, and return how many."""
    deletion_id = uuid.uuid4().hex
    with database.write() as connection:
        dataset = datasets.get_by_id(connection, dataset.id, lock=True)
        imports.refuse_while_merging(connection, dataset)
        record = insert(deletions).values(
            id=deletion_id,
            dataset_id=dataset.id,
            selection=orjson.dumps(selection).decode(),
            revision=dataset.revision,
            touched_at=database_time(connection),
        )
        connection.execute(record)
    return _carry_on(database, dataset, deletion_id, selection, dataset.revision)


def resume_abandoned(database: Database, lease_seconds: float) -> None:
    """Finish the deletions whose process has died."""
    with database.read() as connection:
        cutoff = database_time(connection) - int(lease_seconds * SECOND)
        abandoned = connection.execute(select(deletions).where(deletions.c.touched_at < cutoff)).all()
    for row in abandoned:
        with suppress(NotFound):
            with database.read() as connection:
                dataset = datasets.get_by_id(connection, row.dataset_id)
            _carry_on(database, dataset, row.id, Selection(**orjson.loads(row.selection)), row.revision)


def _carry_on(
    database: Database, dataset: Dataset, deletion_id: str, selection: Selection, revision: int
) -> int:
    database = database.in_this_epoch()
    record = deletions.c.id == deletion_id
    stored = selection.of_events(events) & (events.c.revision <= revision)
    kept = (
        selection.of_events(replaced_events) & ~replaced_events.c.repeated
    )  # or an undo would bring them back

    deleted = 0
    for run in user_runs.having(
        database, dataset, selection.of_users(), {events: stored, replaced_events: kept}
    ):
        with database.write_step() as connection:
            locked = datasets.get_by_id(connection, dataset.id, lock=True)
            deleted += changes.delete_where(connection, locked, events, run.rows_in(events), stored)
            connection.execute(delete(replaced_events).where(run.rows_in(replaced_events), kept))
            connection.execute(update(deletions).where(record).values(touched_at=database_time(connection)))

    with database.write() as connection:
        locked = datasets.get_by_id(connection, dataset.id, lock=True)
        connection.execute(delete(deletions).where(record))
        if locked.revision > revision:
            datasets.want_fit(connection, locked)
    return deleted
