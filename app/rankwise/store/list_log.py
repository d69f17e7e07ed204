"""The log of the lists that scenarios have shown: writing it, erasing from it, and sweeping it.

The log knows a user as a *viewer*, a keyed hash of their name, since one who has only been shown lists has no
key. It holds items as keys, which erasure leaves nameless.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from hashlib import blake2b
from typing import NamedTuple, Self

from sqlalchemy import Column, ColumnElement, Connection, delete, func, insert, select, update

from rankwise import timestamps
from rankwise.errors import NotFound
from rankwise.store import datasets, outcomes, scenarios, schema, tallies
from rankwise.store.database import Database, database_time
from rankwise.store.datasets import Dataset
from rankwise.store.keyed_rows import lookup_rows, put_rows
from rankwise.store.schema import ANONYMOUS, credits, logged_lists, removed_viewers
from rankwise.store.tallies import CountedList
from rankwise.timestamps import DAY, SECOND

DEFAULT_RETAIN_DAYS = 90
# A list that has waited longer to be written is dropped, so an erased viewer need not be remembered for long.
MAX_WAIT = 3600 * SECOND
ROWS_PER_STEP = 10_000
# Expired rows are left this long, so that a busy log is swept now and then and not in every round.
SWEEP_SLACK = 60 * SECOND

_ID = re.compile(r"([0-7][0-9a-f]{7})([0-9a-f]{14})([0-7][0-9a-f]{7})")
_COUNTED = logged_lists.c[*CountedList._fields]
_WRITTEN = ("viewer", "variant", "comparison", "item_keys", "other_item_keys")


class ListId(NamedTuple):
    """What a `recommendation_id` spells: the key of a list in the log."""

    scenario_id: int
    served_at: int
    nonce: int

    def __str__(self) -> str:
        return f"{self.scenario_id:08x}{self.served_at:014x}{self.nonce:08x}"

    @classmethod
    def parse(cls, text: str | None) -> Self | None:
        """None for text that is no such id."""
        match = _ID.fullmatch(text or "")
        return cls(*(int(part, 16) for part in match.groups())) if match else None


class LoggedList(NamedTuple):
    """A list that was shown."""

    id: ListId
    viewer: int
    variant: str
    comparison: int
    """That of its scenario when it was shown, or NO_COMPARISON if it was in no test."""
    item_keys: bytes
    """The items that rotation remembers."""
    other_item_keys: bytes | None
    """The rest of its items. If they are not known, a click on any item counts."""
    viewer_revision: int
    """The dataset's, when the list was shown. Users removed since then have later ones."""


def viewer_of(dataset: Dataset, user: str | None) -> int:
    """The number by which the log knows a user."""
    if user is None:
        return ANONYMOUS
    digest = blake2b(user.encode(), digest_size=8, key=dataset.token_secret.encode()).digest()
    return int.from_bytes(digest, signed=True)


def kept_since(dataset: Dataset, now: int) -> int:
    """The time before which a dataset's lists have expired."""
    return now - (dataset.settings.retain_days or DEFAULT_RETAIN_DAYS) * DAY


def append(database: Database, dataset_id: int, lists: Sequence[LoggedList]) -> None:
    """Write lists to the log, but none whose dataset, scenario or user has gone since it was shown. Writing
    one twice changes nothing."""
    for start in range(0, len(lists), ROWS_PER_STEP):
        with suppress(NotFound), database.write_step() as connection:
            dataset = datasets.get_by_id(connection, dataset_id, lock=True)
            if kept := _surviving(connection, dataset, lists[start : start + ROWS_PER_STEP]):
                write(connection, dataset, kept)


def write(connection: Connection, dataset: Dataset, lists: Sequence[LoggedList]) -> None:
    """Put the lists that it lacks in a locked dataset's log as they are, however long ago they were shown."""
    known = lookup_rows(connection, logged_lists, dataset.id, [each.id for each in lists], ["viewer"])
    new = {each.id: each for each in lists if each.id not in known}
    rows = {list_id: [getattr(each, name) for name in _WRITTEN] for list_id, each in new.items()}
    put_rows(connection, logged_lists, dataset.id, rows, _WRITTEN)

    added = [
        CountedList(each.id.scenario_id, each.id.served_at, each.viewer, each.variant, each.comparison)
        for each in new.values()
    ]
    tallies.change(connection, dataset.id, added=added)
    outcomes.settle_new_lists(connection, dataset, new.keys())


def _surviving(connection: Connection, dataset: Dataset, lists: Sequence[LoggedList]) -> list[LoggedList]:
    """The lists as they would be now, had they been written when they were shown."""
    live = scenarios.comparisons(connection, dataset.id)
    oldest = timestamps.now() - MAX_WAIT
    kept = [each for each in lists if each.id.scenario_id in live and each.id.served_at > oldest]
    removals = select(*removed_viewers.c["revision", "viewer", "merged_into"]).where(
        removed_viewers.c.dataset_id == dataset.id,
        removed_viewers.c.revision > min(each.viewer_revision for each in lists),
    )
    viewers = {each.viewer for each in kept}
    for revision, viewer, heir in connection.execute(removals.order_by(removed_viewers.c.revision)):
        if viewer in viewers:
            theirs = {each for each in kept if each.viewer == viewer and each.viewer_revision < revision}
            kept = [each for each in kept if each not in theirs]
            if heir is not None:
                kept += [each._replace(viewer=heir) for each in theirs]
                viewers.add(heir)
    return kept


def remove_user(connection: Connection, dataset: Dataset, user: str, merged_into: str | None = None) -> int:
    """Delete a user's lists from a locked dataset's log, or give them to another. Returns how many. Those
    that a replica has yet to write will follow."""
    if not dataset.scenario_revision:
        return 0
    viewer, revision = viewer_of(dataset, user), dataset.viewer_revision + 1
    heir = None if merged_into is None else viewer_of(dataset, merged_into)
    removal = {"revision": revision, "viewer": viewer, "merged_into": heir}
    connection.execute(
        insert(removed_viewers).values(dataset_id=dataset.id, removed_at=database_time(connection), **removal)
    )
    datasets.set_columns(connection, dataset, viewer_revision=revision)
    change = delete(logged_lists) if heir is None else update(logged_lists).values(viewer=heir)
    theirs = change.where(logged_lists.c.viewer == viewer, logged_lists.c.dataset_id == dataset.id)
    changed = [CountedList(*row) for row in connection.execute(theirs.returning(*_COUNTED))]
    removed = [shown._replace(viewer=viewer) for shown in changed]
    tallies.change(connection, dataset.id, removed=removed, added=[] if heir is None else changed)
    return len(changed)


def sweep(database: Database) -> None:
    """Remove expired lists and credits, deleted scenarios with their logs, and old notes of removals."""
    saved = schema.scenarios
    oldest = (
        select(func.min(table.c.served_at))
        .where(table.c.dataset_id == saved.c.dataset_id, table.c.scenario_id == saved.c.id)
        .scalar_subquery()
        for table in (logged_lists, credits)
    )
    with database.read() as connection:
        now = database_time(connection)
        rows = connection.execute(
            select(saved.c.id, saved.c.name, *oldest, schema.datasets).select_from(
                saved.join(schema.datasets)
            )
        ).all()
        stale = removed_viewers.c.removed_at < now - 2 * MAX_WAIT
        any_stale = connection.scalar(select(removed_viewers.c.revision).where(stale).limit(1))
    for scenario_id, name, oldest_list, oldest_credit, *columns in rows:
        dataset = datasets.from_row(columns)
        deleted = not (name and dataset.name)
        cutoff = now + DAY if deleted else kept_since(dataset, now)
        for table, first in ((logged_lists, oldest_list), (credits, oldest_credit)):
            if first is not None and first < cutoff - SWEEP_SLACK:
                _remove_in_steps(
                    database, table.c.served_at, dataset.id, scenario_id, table.c.served_at < cutoff
                )
        if deleted:
            for key in (
                schema.viewer_tallies.c.viewer,
                schema.period_tallies.c.period,
                schema.user_histogram.c.comparison,
            ):
                _remove_in_steps(database, key, dataset.id, scenario_id)
            with database.write_step() as connection:
                connection.execute(delete(saved).where(saved.c.id == scenario_id))
    if any_stale:
        with database.write_step() as connection:
            connection.execute(delete(removed_viewers).where(stale))


def _remove_in_steps(
    database: Database, key: Column[int], dataset_id: int, scenario_id: int, *which: ColumnElement[bool]
) -> None:
    """Delete rows of a scenario, in the order of the column that follows it in their table's key."""
    table = key.table
    doomed = (table.c.dataset_id == dataset_id, table.c.scenario_id == scenario_id, *which)
    # The tallies need the lock, and `datasets` gives none for a dataset that is deleted.
    lock = (
        select(schema.datasets.c.id).where(schema.datasets.c.id == dataset_id).with_for_update(key_share=True)
    )
    last: int | None = 0
    while last is not None:
        with database.write_step() as connection:
            connection.execute(lock)
            last = connection.scalar(select(key).where(*doomed).order_by(key).offset(ROWS_PER_STEP).limit(1))
            step = delete(table).where(*doomed)
            if last is not None:
                step = step.where(key <= last)
            if table is logged_lists:
                removed = [CountedList(*row) for row in connection.execute(step.returning(*_COUNTED))]
                tallies.change(connection, dataset_id, removed=removed)
            else:
                connection.execute(step)
