"""Sweeps away the dated events that are older than a dataset's `retain_days`, and the guests left with none.

Events have no index by time alone, so a sweep probes each user. A dataset's `sweep_at` says when the next
is worth its cost.
"""

from contextlib import suppress

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Table, delete, func, select

from rankwise import timestamps
from rankwise.errors import Conflict, NotFound
from rankwise.store import changes, datasets, models, replaced, schema
from rankwise.store.database import Database, database_time, remove, tuples_of
from rankwise.store.datasets import Dataset
from rankwise.store.schema import IS_GUEST, events, replaced_events, users
from rankwise.store.users import rows_within
from rankwise.timestamps import DAY, SECOND, UNDATED

USERS_PER_STEP = 10_000
ROWS_PER_STEP = 25_000
# After a sweep, a dataset rests this many times as long. A sweep whose worker died is redone after the most.
REST_FACTOR = 100
MAX_REST = 3600 * SECOND

_KEY = np.dtype([("user_key", "i4"), ("timestamp", "i8"), ("digest", "i8")])


def kept_since(connection: Connection, days: int) -> int:
    """The time before which a dated event has expired."""
    return database_time(connection) - days * DAY


def expired(connection: Connection, table: Table, days: int) -> ColumnElement[bool]:
    """The condition for the events, stored or kept for an undo, that are too old."""
    return (table.c.timestamp > UNDATED) & (table.c.timestamp < kept_since(connection, days))


def refuse_mass_expiry(connection: Connection, dataset: Dataset, days: int) -> None:
    """Raise Conflict if keeping so few days would sweep over half of the events."""
    old = select(func.count()).where(events.c.dataset_id == dataset.id, expired(connection, events, days))
    refuse_if_most_expire(days, connection.execute(old).scalar_one(), dataset.event_count)


def refuse_if_most_expire(days: int, old: int, total: int) -> None:
    """Raise Conflict if over half of a dataset's events are too old to keep."""
    if 2 * old > total:
        raise Conflict(
            "retention_conflict",
            f"retain_days={days} would delete {old:,} of the {total:,} events for good. "
            "Keep more days, or add purge=true.",
        )


def note_written(connection: Connection, dataset: Dataset, times: NDArray[np.int64]) -> None:
    """Bring a locked dataset's next sweep forward, if events of these times expire before it."""
    if dataset.sweep_at is not None and (days := dataset.settings.retain_days):
        expiry = int(times.min(initial=timestamps.now(), where=times != UNDATED)) + days * DAY
        if expiry < dataset.sweep_at:
            datasets.set_columns(connection, dataset, sweep_at=expiry)


def sweep_expired(database: Database) -> None:
    """Sweep each dataset that is due."""
    with database.read() as connection:
        due = schema.datasets.c.sweep_at <= database_time(connection)
        ids = connection.scalars(
            select(schema.datasets.c.id).where(due, schema.datasets.c.name.is_not(None))
        ).all()
    for dataset_id in ids:
        with suppress(NotFound):
            _sweep(database, dataset_id)


def _sweep(database: Database, dataset_id: int) -> None:
    with database.write_step() as connection:
        dataset, began = datasets.get_by_id(connection, dataset_id, lock=True), database_time(connection)
        if dataset.sweep_at is None or dataset.sweep_at > began or not (days := dataset.settings.retain_days):
            return  # Another worker was first, or the setting has gone.
        datasets.set_columns(connection, dataset, sweep_at=began + MAX_REST)
        models.drop_aged(connection, dataset)  # They hold the events that have been swept since.
    oldest, first = began, 0
    while (block := _next_users(database, dataset, first)) is not None:
        while _sweep_step(database, dataset_id, block):
            pass
        with database.read() as connection:
            oldest = min(oldest, _oldest(connection, dataset, block, default=oldest))
        first = block.stop
    with database.write_step() as connection:
        dataset, now = datasets.get_by_id(connection, dataset_id, lock=True), database_time(connection)
        due = max(now + REST_FACTOR * (now - began), oldest + days * DAY)
        if dataset.sweep_at is not None and due < dataset.sweep_at:
            datasets.set_columns(connection, dataset, sweep_at=due)


def _next_users(database: Database, dataset: Dataset, start: int) -> range | None:
    """The next run of user keys. Swept guests leave long gaps, which this skips."""
    with database.read() as connection:
        first = connection.scalar(
            select(func.min(users.c.key)).where(users.c.dataset_id == dataset.id, users.c.key >= start)
        )
    return None if first is None else range(first, first + USERS_PER_STEP)


def _sweep_step(database: Database, dataset_id: int, block: range) -> bool:
    """Delete some expired events of these users, and tell whether there may be more."""
    with database.write_step() as connection:
        dataset = datasets.get_by_id(connection, dataset_id, lock=True)
        if not (days := dataset.settings.retain_days):
            return False
        query = select(events.c.user_key, events.c.timestamp, events.c.digest).where(
            rows_within(database.dialect, dataset, block, events),
            expired(connection, events, days),
        )
        rows = np.array(tuples_of(connection, query.limit(ROWS_PER_STEP)), _KEY)
        remove(connection, events, dataset.id, {name: rows[name] for name in _KEY.names or ()})
        changes.record_deletion(connection, dataset, events, rows["user_key"])
        if len(rows) == ROWS_PER_STEP:
            return True
        within = replaced_events.c.user_key.between(block.start, block.stop - 1)
        replaced.purge(connection, dataset.id, events, lambda kept: within & expired(connection, kept, days))
        no_events = [
            select(func.max(table.c.timestamp)).where(_of_user(dataset, table)).scalar_subquery().is_(None)
            for table in (events, replaced_events)
        ]
        connection.execute(delete(users).where(_among(dataset, block), IS_GUEST, *no_events))
        return False


def _oldest(connection: Connection, dataset: Dataset, block: range, default: int) -> int:
    """The time of the oldest dated event of these users."""
    own = select(func.min(events.c.timestamp)).where(_of_user(dataset), events.c.timestamp > UNDATED)
    query = select(func.min(own.scalar_subquery())).select_from(users).where(_among(dataset, block))
    oldest = connection.scalar(query)
    return default if oldest is None else oldest


def _of_user(dataset: Dataset, table: Table = events) -> ColumnElement[bool]:
    return (table.c.dataset_id == dataset.id) & (table.c.user_key == users.c.key)


def _among(dataset: Dataset, block: range) -> ColumnElement[bool]:
    return (users.c.dataset_id == dataset.id) & users.c.key.between(block.start, block.stop - 1)
