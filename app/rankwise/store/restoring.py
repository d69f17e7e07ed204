"""One step of an undo: takes out some of the rows that an import wrote, and puts back those it replaced.

Imports can be undone in any order. A row that a later import has replaced or repeated is that import's
affair, so what lay under it is handed over, and comes back only if that import is undone too.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np
from sqlalchemy import BigInteger, ColumnElement, Connection, Table, delete, insert, literal, select

from rankwise.intake.items import NEW_ITEM
from rankwise.store import changes, datasets, imports, outcomes, replaced, retention
from rankwise.store.database import remove, tuples_of, upsert
from rankwise.store.datasets import Dataset
from rankwise.store.imports import Import
from rankwise.store.keyed_rows import key_names
from rankwise.store.replaced import KEPT, NO_IMPORT
from rankwise.store.schema import events, items, replaced_events, replaced_items

Scope = Callable[[Table], ColumnElement[bool]]
"""Gives the condition for a step's rows in a table."""
_Row = dict[str, Any]


@dataclass(frozen=True)
class Undone:
    """How many rows a step took out, and how many it put back."""

    removed: int
    restored: int


def restore_interactions(
    connection: Connection, dataset: Dataset, job: Import, table: Table, scope: Scope
) -> Undone:
    """Undo an import's writes to some users' ratings or events, in a locked dataset."""
    kept = KEPT[table]
    own = scope(kept) & (kept.c.replaced_by == job.key)
    _hand_over(connection, dataset, job, table, scope)
    connection.execute(delete(kept).where(own, kept.c.repeated | _written_since(table, job)))
    removed = changes.delete_where(connection, dataset, table, scope(table), table.c.import_key == job.key)

    dataset = datasets.get_by_id(connection, dataset.id)
    if table is events:
        _drop_outdated_events(connection, dataset, job, own)
    names = [name for name in table.c.keys() if name != "revision"]  # noqa: SIM118
    rows = select(*kept.c[*names], literal(dataset.next_revision, BigInteger)).where(own)
    put_back = insert(table).from_select([*names, "revision"], rows).returning(table.c.user_key)
    user_keys = np.fromiter(connection.scalars(put_back), np.int32)
    connection.execute(delete(kept).where(own))
    if len(user_keys):
        changes.record_write(connection, dataset, table, user_keys, growth=len(user_keys))
        outcomes.settle_users(connection, dataset, user_keys)
        if table is events and dataset.sweep_at is not None:
            datasets.set_columns(connection, dataset, sweep_at=0)  # They may be the next to expire.
    return Undone(removed, len(user_keys))


def restore_items(connection: Connection, dataset: Dataset, job: Import, scope: Scope) -> Undone:
    """Undo an import's changes to some items of a locked dataset. Those that it added are left blank."""
    _hand_over(connection, dataset, job, items, scope)
    own = scope(replaced_items) & (replaced_items.c.replaced_by == job.key)
    before = {row["key"]: row for row in _rows(connection, replaced_items, own & ~replaced_items.c.repeated)}
    written = select(items.c.key).where(
        scope(items), items.c.import_key == job.key, items.c.name.is_not(None)
    )
    item_keys = connection.scalars(written).all()
    connection.execute(delete(replaced_items).where(own))
    if not item_keys:
        return Undone(0, 0)

    blank = {**NEW_ITEM, "import_key": NO_IMPORT}
    columns = {name: [before.get(key, blank)[name] for key in item_keys] for name in blank}
    revision = dataset.next_catalogue_revision
    upsert(connection, items, dataset.id, {"key": item_keys, **columns}, list(blank), revision=revision)
    datasets.set_columns(connection, dataset, catalogue_revision=revision)
    return Undone(len(item_keys), sum(key in before for key in item_keys))


def _successor_names(table: Table) -> list[str]:
    """The columns of a kept row that hold the key of the row that took its place."""
    return ["user_key", "new_timestamp", "new_digest"] if table is events else key_names(table)


def _written_since(table: Table, job: Import) -> ColumnElement[bool]:
    """Whether the row that took a kept row's place has since been replaced or deleted."""
    kept = KEPT[table]
    successor = [kept.c[name] for name in _successor_names(table)]
    same_key = (table.c[name] == column for name, column in zip(key_names(table), successor, strict=True))
    owner = select(table.c.import_key).where(table.c.dataset_id == kept.c.dataset_id, *same_key)
    return successor[-1].is_not(None) & owner.scalar_subquery().is_distinct_from(job.key)


def _hand_over(connection: Connection, dataset: Dataset, job: Import, table: Table, scope: Scope) -> None:
    """Leave to later imports the rows of this one that they have replaced or repeated."""
    kept = KEPT[table]
    later = [other.key for other in imports.undoable(connection, dataset) if other.key != job.key]
    claimed = scope(kept) & (kept.c.import_key == job.key) & kept.c.replaced_by.in_(later)
    claims = _rows(connection, kept, claimed) if later else []
    if not claims:
        return

    key_of = itemgetter(*key_names(table))
    successor_of = itemgetter(*_successor_names(table))
    own = _rows(connection, kept, scope(kept) & (kept.c.replaced_by == job.key) & ~kept.c.repeated)
    underneath = {successor_of(row): row for row in own}

    passed: list[_Row] = []
    rewritten: list[_Row] = []
    new_owners: list[tuple[Any, ...]] = []
    claims.sort(key=lambda row: (key_of(row), not row["repeated"], row["replaced_by"]))
    for key, (first, *others) in groupby(claims, key_of):
        heir = first["replaced_by"]
        rewritten += [row | {"import_key": heir} for row in others]
        if first["repeated"]:
            new_owners.append((*(first[name] for name in key_names(table)), job.key, heir))
        if below := underneath.get(key):
            passed.append(below)
            successor = {} if first["repeated"] else {name: first[name] for name in _successor_names(table)}
            rewritten.append(below | successor | {"replaced_by": heir})

    _replace_kept(connection, dataset, kept, claims + passed, rewritten)
    replaced.change_owners(connection, dataset, table, new_owners)
    imports.reach_back(connection, dataset, {row["replaced_by"] for row in claims}, job)


def _drop_outdated_events(
    connection: Connection, dataset: Dataset, job: Import, own: ColumnElement[bool]
) -> None:
    """Keep from coming back the events that have expired, or have been stored again, or are of a period
    that a later file has replaced."""
    kept = replaced_events
    if days := dataset.settings.retain_days:
        connection.execute(delete(kept).where(own, retention.expired(connection, kept, days)))

    others = sorted(imports.undoable(connection, dataset), key=attrgetter("key"))
    for other in others:
        if other.period and (other.key or 0) > (job.key or 0):
            _pass_events(
                connection, dataset, job, other, own & other.period.holds(kept, dataset, other.roles)
            )

    for names in (key_names(events), ["user_key", "id"]):
        same = (events.c[name] == kept.c[name] for name in ("dataset_id", *names))
        owner = select(events.c.import_key).where(*same).scalar_subquery()
        stored_again = own & kept.c[names[-1]].is_not(None) & owner.is_not(None)
        owners = {
            key
            for (key,) in tuples_of(
                connection, select(owner).select_from(kept).where(stored_again).distinct()
            )
        }
        for other in others:
            if other.key in owners:
                _pass_events(connection, dataset, job, other, stored_again & (owner == other.key))
        connection.execute(delete(kept).where(stored_again))


def _pass_events(
    connection: Connection, dataset: Dataset, job: Import, heir: Import, which: ColumnElement[bool]
) -> None:
    """Keep some events as if a later import had deleted them."""
    rows = _rows(connection, replaced_events, which)
    deleted = {"replaced_by": heir.key, "new_timestamp": None, "new_digest": None}
    _replace_kept(connection, dataset, replaced_events, rows, [row | deleted for row in rows])
    if rows:
        imports.reach_back(connection, dataset, [heir.key], job)


def _rows(connection: Connection, kept: Table, which: ColumnElement[bool]) -> list[_Row]:
    return [dict(row) for row in connection.execute(select(kept).where(which)).mappings()]


def _replace_kept(
    connection: Connection, dataset: Dataset, kept: Table, old: Sequence[_Row], new: Sequence[_Row]
) -> None:
    names = key_names(kept)
    remove(connection, kept, dataset.id, {name: [row[name] for row in old] for name in names})
    distinct = {itemgetter(*names)(row): row for row in new}.values()
    columns = {name: [row[name] for row in distinct] for name in kept.c.keys()[1:]}
    upsert(connection, kept, dataset.id, columns, [name for name in columns if name not in names])
