"""Removes, in short steps, what requests and fits have only marked as gone."""

from sqlalchemy import Column, ColumnElement, Table, delete, select, update

from rankwise.store import chunks, list_log, retention, schema, unused_users
from rankwise.store.database import Database, database_time
from rankwise.store.imports import CHANGING_ROWS, UNDOABLE_FOR
from rankwise.store.schema import datasets, import_chunks, imports, model_chunks, models
from rankwise.timestamps import SECOND

ROWS_PER_STEP = 50_000
IMPORTS_KEPT_FOR = 30 * 86_400 * SECOND
_REPLACED = (
    schema.replaced_ratings.c.user_key,
    schema.replaced_events.c.user_key,
    schema.replaced_items.c.key,
)


def sweep(database: Database) -> None:
    """Remove dropped models, old imports, deleted datasets and scenarios, expired events and lists, and
    unused users."""
    _sweep_replaced(database)
    with database.read() as connection:
        deleted = connection.scalars(select(datasets.c.id).where(datasets.c.name.is_(None))).all()
        dropped = (models.c.status == "dropped") | models.c.dataset_id.in_(deleted)
        dead_models = connection.scalars(select(models.c.id).where(dropped)).all()
        expired = imports.c.touched_at < database_time(connection) - IMPORTS_KEPT_FOR
        forgotten = expired & ~CHANGING_ROWS
        dead_imports = connection.scalars(select(imports.c.id).where(forgotten)).all()
    for model_id in dead_models:
        _remove_owner(database, models, model_chunks, model_id)
    for import_id in dead_imports:
        _remove_owner(database, imports, import_chunks, import_id)
    list_log.sweep(database)  # first, since it finds a log by its scenario, which goes with the dataset
    for dataset_id in deleted:
        for key in (
            schema.ratings.c.user_key,
            schema.events.c.user_key,
            *_REPLACED,
            schema.users.c.key,
            schema.items.c.key,
        ):
            _remove_rows(database, key, dataset_id)
        with database.write_step() as connection:
            connection.execute(delete(datasets).where(datasets.c.id == dataset_id))
    retention.sweep_expired(database)
    unused_users.sweep(database)


def _sweep_replaced(database: Database) -> None:
    """Remove what was kept for the undo of imports that are undone, or too old for it."""
    with database.read() as connection:
        old = imports.c.created_at < database_time(connection) - UNDOABLE_FOR
        over = (imports.c.status == "undone") | ((imports.c.status == "succeeded") & old)
        query = select(imports.c.id, imports.c.dataset_id, imports.c.key)
        ended = connection.execute(query.where(over, imports.c.key.is_not(None))).all()
    for import_id, dataset_id, import_key in ended:
        for key in _REPLACED:
            _remove_rows(database, key, dataset_id, key.table.c.replaced_by == import_key)
        with database.write_step() as connection:
            connection.execute(update(imports).where(imports.c.id == import_id).values(key=None))


def _remove_owner(database: Database, owners: Table, owned: Table, owner_id: str) -> None:
    chunks.remove_all(database, owned, owner_id)
    with database.write_step() as connection:
        connection.execute(delete(owners).where(owners.c.id == owner_id))


def _remove_rows(database: Database, key: Column[int], dataset_id: int, *which: ColumnElement[bool]) -> None:
    own = key.table.c.dataset_id == dataset_id
    start: int | None = 0
    while start is not None:
        with database.write_step() as connection:
            step = select(key).where(own, key >= start).order_by(key).offset(ROWS_PER_STEP).limit(1)
            last = connection.scalar(step)
            within = key >= start if last is None else key.between(start, last)
            connection.execute(delete(key.table).where(own, within, *which))
        start = None if last is None else last + 1
