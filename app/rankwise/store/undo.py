"""Undoes an import, in short transactions. Each can be made twice, so any process can carry on after a crash.

restoring.py deals with the rows. The users and items that the import brought then go, if nothing else is
known of them, and import_settings.py puts back the settings.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from sqlalchemy import ColumnElement, Connection, Table, and_, select, update

from rankwise.errors import Conflict
from rankwise.intake.items import NEW_ITEM
from rankwise.store import (
    datasets,
    erasure,
    import_settings,
    imports,
    keys,
    restoring,
    schema,
    user_runs,
    users,
)
from rankwise.store.database import Database, database_time
from rankwise.store.datasets import Dataset
from rankwise.store.imports import Import
from rankwise.store.replaced import KEPT
from rankwise.store.restoring import Undone
from rankwise.store.schema import items

ITEMS_PER_STEP = 1_000
KEYS_PER_STEP = 10_000
_INTERACTIONS = (schema.ratings, schema.events)
_WITH_KEPT = (*_INTERACTIONS, *(KEPT[table] for table in _INTERACTIONS))


def undo_import(database: Database, name: str, import_id: str) -> Import:
    """Undo an import, and return its record. One that is undone already stays so."""
    with database.read() as connection:
        job = imports.get(connection, name, import_id)
        if job.status == "succeeded":
            _check_scale(connection, datasets.get(connection, name), job)
    with database.write() as connection:
        dataset = datasets.find(connection, name, lock=True)
        job = imports.get(connection, name, import_id)
        if job.status not in ("undoing", "undone"):
            _check_undoable(connection, dataset, job)
            imports.touch(connection, job, status="undoing")  # From here on, a worker would finish it.
            job = imports.get(connection, name, import_id)
    return carry_on(database, job)


def _check_undoable(connection: Connection, dataset: Dataset | None, job: Import) -> None:
    if job.status in ("staging", "merging"):
        raise Conflict("import_running", "The import is still running. Undo it when it is done.")
    if job.status == "failed" or dataset is None:
        raise Conflict("cannot_undo", "The import failed and stored nothing, so there is nothing to undo.")
    if job.key is None or job.created_at < database_time(connection) - imports.UNDOABLE_FOR:
        raise Conflict(
            "cannot_undo",
            "The import is over 7 days old, or was made by an earlier release, so what it replaced is not "
            "kept. Delete its events by selection, or import the right rows over it.",
        )
    imports.refuse_while_merging(connection, dataset)


def _check_scale(connection: Connection, dataset: Dataset, job: Import) -> None:
    if not dataset.settings.scale or job.key is None:
        return
    value = schema.replaced_events.c.weight if dataset.events else schema.replaced_ratings.c.rating
    own = (value.table.c.dataset_id == dataset.id) & (value.table.c.replaced_by == job.key)
    outside = connection.scalar(select(value).where(own, ~value.between(*dataset.settings.scale)).limit(1))
    if outside is not None:
        detail = f"The undo would bring back the rating {outside:g}. Widen the dataset's `scale` first."
        raise Conflict("scale_conflict", detail)


def carry_on(database: Database, job: Import) -> Import:
    """Finish an undo that has begun, and return the import's record."""
    database = database.in_this_epoch()
    with database.read() as connection:
        dataset = datasets.get(connection, job.dataset_name)
    with suppress(_Finished):
        if job.kind == "items":
            _restore_items(database, dataset, job)
        else:
            _restore_interactions(database, dataset, job)
            _remove_unused_users(database, job)
        _remove_unused_items(database, job)
        _finish(database, job)
    with database.read() as connection:
        return imports.get(connection, job.dataset_name, job.id)


def _finish(database: Database, job: Import) -> None:
    with database.read() as connection:
        scanned = datasets.get(connection, job.dataset_name)
        restorable = import_settings.restorable(connection, scanned, job)
    with _step(database, job) as (connection, dataset):
        imports.touch(connection, job, status="undone")
        if dataset.interaction_count or dataset.model_id:
            datasets.advance(connection, dataset)  # or a change of the catalogue alone would fit nothing
            datasets.want_fit(connection, dataset)
        import_settings.restore(connection, job, scanned, restorable)


class _Finished(Exception):
    """Another process has finished the undo."""


@contextmanager
def _step(database: Database, job: Import) -> Iterator[tuple[Connection, Dataset]]:
    assert job.dataset_id is not None
    with database.write_step() as connection:
        dataset = datasets.get_by_id(connection, job.dataset_id, lock=True)
        if imports.get(connection, job.dataset_name, job.id).status != "undoing":
            raise _Finished
        imports.touch(connection, job)
        yield connection, dataset


def _count(connection: Connection, job: Import, undone: Undone) -> None:
    imports.add_counts(connection, job, removed=undone.removed, restored=undone.restored)


def _changed_since_start(job: Import) -> ColumnElement[bool]:
    """Only these users can have rows of the import, or rows on its new items."""
    return schema.users.c.revision > job.revision_before


def _restore_interactions(database: Database, dataset: Dataset, job: Import) -> None:
    for table in _INTERACTIONS:
        kept = KEPT[table]
        wanted = {
            table: table.c.import_key == job.key,
            kept: (kept.c.replaced_by == job.key) | (kept.c.import_key == job.key),
        }
        for run in user_runs.having(database, dataset, _changed_since_start(job), wanted):
            with _step(database, job) as (connection, locked):
                undone = restoring.restore_interactions(connection, locked, job, table, run.rows_in)
                _count(connection, job, undone)


def _restore_items(database: Database, dataset: Dataset, job: Import) -> None:
    for block in _blocks(0, dataset.next_item_key, ITEMS_PER_STEP):
        with _step(database, job) as (connection, locked):
            _count(
                connection,
                job,
                restoring.restore_items(connection, locked, job, partial(_within, locked, block)),
            )


def _remove_unused_users(database: Database, job: Import) -> None:
    """Remove the users that came with the import and have no rows left. An exclusion is worth keeping."""
    table = schema.users
    no_rows = [
        select(rows.c.user_key)
        .where(rows.c.dataset_id == table.c.dataset_id, rows.c.user_key == table.c.key)
        .limit(1)
        .scalar_subquery()
        .is_(None)
        for rows in _WITH_KEPT
    ]
    unused = and_(table.c.name.is_not(None), ~table.c.excluded, _changed_since_start(job), *no_rows)
    for block in _blocks(job.first_user_key, job.next_user_key, KEYS_PER_STEP):
        with _step(database, job) as (connection, dataset):
            which = _within(dataset, block, table) & unused
            found = connection.execute(select(table.c.key, table.c.name).where(which)).all()
            if found:
                connection.execute(
                    update(table).where(which).values(name=None, revision=dataset.next_revision)
                )
                named = sum(not keys.is_guest(name) for _, name in found)
                datasets.advance(connection, dataset, user_count=dataset.user_count - named)
                # Nobody could ask for their erasure any more.
                erasure.purge_models(connection, dataset.id, table, [key for key, _ in found])


def _remove_unused_items(database: Database, job: Import) -> None:
    """Remove the items that came with the import, if nothing describes them and nobody has a row on them."""
    if job.first_item_key == job.next_item_key:
        return
    with database.read() as connection:
        scanned = datasets.get(connection, job.dataset_name)
    used: set[int] = set()
    for run in user_runs.every(database, scanned, _changed_since_start(job)):
        with database.read() as connection:
            used |= _new_items_in(connection, job, run.rows_in)

    blank = [items.c[name].is_(value) for name, value in NEW_ITEM.items()]
    for block in _blocks(job.first_item_key, job.next_item_key, KEYS_PER_STEP):
        with _step(database, job) as (connection, dataset):
            of_changed = partial(users.rows_changed_since, scanned, scanned.revision)
            used |= _new_items_in(connection, job, of_changed)
            scanned = dataset
            unused = items.c.key.in_([key for key in block if key not in used])
            removal = update(items).where(
                items.c.dataset_id == dataset.id, unused, items.c.name.is_not(None), *blank
            )
            revision = dataset.next_catalogue_revision
            if count := connection.execute(
                removal.values(name=None, hidden=True, revision=revision)
            ).rowcount:
                datasets.set_columns(
                    connection, dataset, catalogue_revision=revision, item_count=dataset.item_count - count
                )


def _new_items_in(connection: Connection, job: Import, scope: restoring.Scope) -> set[int]:
    """The import's new items that some ratings or events are on, be those stored or only kept."""
    found: set[int] = set()
    for table in _WITH_KEPT:
        new = table.c.item_key.between(job.first_item_key, job.next_item_key - 1)
        found.update(connection.scalars(select(table.c.item_key).where(scope(table), new).distinct()))
    return found


def _within(dataset: Dataset, block: range, axis: Table) -> ColumnElement[bool]:
    return (axis.c.dataset_id == dataset.id) & axis.c.key.between(block[0], block[-1])


def _blocks(start: int, stop: int, size: int) -> list[range]:
    return [range(first, min(first + size, stop)) for first in range(start, stop, size)]
