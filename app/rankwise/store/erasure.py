"""Erases users and items. The row stays behind, nameless, so that its key is never used again."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Table, exists, select, update

from rankwise.errors import Conflict, Invalid, NotFound
from rankwise.store import (
    changes,
    credits,
    datasets,
    events,
    fits,
    imports,
    interactions,
    keys,
    list_log,
    models,
    ratings,
    replaced,
    schedule,
    schema,
    token_rules,
    users,
)
from rankwise.store.database import Database, Values, upsert
from rankwise.store.datasets import Dataset
from rankwise.store.ratings import Merged, RatingBatch

USERS_PER_STEP = 10_000
_INTERACTIONS = (schema.ratings, schema.events)


def erase_user(connection: Connection, dataset: Dataset, user: str) -> bool:
    """Erase a user of a locked dataset, with their ratings, events and logged lists, and the guests of their
    sessions. Returns whether anything of theirs was stored. If not, a replica may still hold lists of
    theirs, so commit all the same."""
    logged = list_log.remove_user(connection, dataset, user)
    if (key := keys.find(connection, schema.users, dataset, user)) == keys.UNKNOWN:
        return logged > 0
    credits.remove_users(connection, dataset, [user])
    imports.refuse_while_merging(connection, dataset)
    guests = _remove_guests_of(connection, dataset, key)
    removed = _remove_user(connection, dataset.id, key)
    if removed.revision != users.NEVER_RATED:
        # Older models may hold their ratings under the name of a user who was merged into them.
        purge_models(connection, dataset.id, schema.users, [key, *guests], before=removed.merge_revision)
    return True


def merge_user(connection: Connection, dataset: Dataset, source: str, target: str) -> Merged:
    """Move a user's ratings, under the usual rule, their events, logged lists and any exclusion to another,
    and remove the first."""
    if source == target:
        raise Invalid("merge_into_self", "Name two different users.")
    key = keys.get(connection, schema.users, dataset, source)
    imports.refuse_while_merging(connection, dataset)
    list_log.remove_user(connection, dataset, source, merged_into=target)
    moved, repeated = events.move(connection, dataset, key, target)
    won = np.empty(0, bool)
    if dataset.rating_count and (rows := interactions.newest_ratings(connection, dataset, key, None, None)):
        values, times = np.array([row.rating for row in rows]), np.array([row.timestamp for row in rows])
        batch = RatingBatch([target] * len(rows), [row.item for row in rows], values, times)
        won = ratings.merge(connection, datasets.get_by_id(connection, dataset.id), batch)
    credits.move(connection, dataset, source, target)
    removed = _remove_user(connection, dataset.id, key)
    if moved or repeated or len(won):
        merged = datasets.get_by_id(connection, dataset.id)
        row = (schema.users.c.dataset_id == dataset.id) & (schema.users.c.name == target)
        connection.execute(update(schema.users).where(row).values(merge_revision=merged.revision))
        if removed.excluded:
            users.set_excluded(connection, merged, [target], True)
    return Merged(moved + int(won.sum()), repeated + int((~won).sum()))


def erase_item(database: Database, name: str, item: str, *, purge: bool) -> None:
    """Erase an item; with `purge`, its ratings and events too. They are indexed by user, so this looks
    through each user's, a range of users to a transaction."""
    with database.read() as connection:
        began = datasets.get(connection, name)
        key = keys.get(connection, schema.items, began, item)
    for first in range(0, began.next_user_key, USERS_PER_STEP):
        of_block = partial(users.rows_within, database.dialect, began, range(first, first + USERS_PER_STEP))
        with database.write_step() as connection:
            _delete_of_item(connection, began.id, key, of_block, purge=purge)
    with database.write() as connection:
        of_changed = partial(users.rows_changed_since, began, began.revision)
        _delete_of_item(connection, began.id, key, of_changed, purge=purge)
        dataset = datasets.get_by_id(connection, began.id)
        if keys.find(connection, schema.items, dataset, item) != key:
            raise NotFound("item_not_found", f"Item {item!r} was deleted meanwhile.")
        blank = dict.fromkeys(
            ("name", "title", "tags", "metadata", "available_until", "available_from", "embedding")
        )
        row = update(schema.items).where(schema.items.c.dataset_id == dataset.id, schema.items.c.key == key)
        connection.execute(row.values(revision=dataset.next_catalogue_revision, hidden=True, **blank))
        counters = {
            "catalogue_revision": dataset.next_catalogue_revision,
            "item_count": dataset.item_count - 1,
        }
        datasets.set_columns(connection, dataset, **counters)
        credits.remove_item(connection, dataset, key)
        replaced.purge(connection, dataset.id, schema.items, lambda kept: kept.c.key == key)
        for table in _INTERACTIONS:
            replaced.purge(connection, dataset.id, table, lambda kept: kept.c.item_key == key)
        purge_models(connection, dataset.id, schema.items, [key])


def _delete_of_item(
    connection: Connection,
    dataset_id: int,
    item_key: int,
    among: Callable[[Table], ColumnElement[bool]],
    *,
    purge: bool,
) -> None:
    dataset = datasets.get_by_id(connection, dataset_id, lock=True)
    imports.refuse_while_merging(connection, dataset)

    def of_item(table: Table) -> ColumnElement[bool]:
        return among(table) & (table.c.item_key == item_key)

    if not purge and any(
        connection.scalar(select(exists().where(of_item(table)))) for table in _INTERACTIONS
    ):
        raise Conflict(
            "item_has_ratings",
            "The item has ratings or events. Set `hidden` to stop showing it, or add purge=true to delete "
            "them too.",
        )
    _delete_interactions(connection, dataset_id, of_item)


def _remove_user(connection: Connection, dataset_id: int, key: int) -> Any:
    """Returns the user's row as it was."""
    row = (schema.users.c.dataset_id == dataset_id) & (schema.users.c.key == key)
    before = connection.execute(select(schema.users).where(row)).one()
    _delete_interactions(connection, dataset_id, lambda table: table.c.user_key == key)
    for table in _INTERACTIONS:
        replaced.purge(connection, dataset_id, table, lambda kept: kept.c.user_key == key)
    connection.execute(update(schema.users).where(row).values(name=None, excluded=False))
    dataset = datasets.get_by_id(connection, dataset_id)
    datasets.set_columns(connection, dataset, user_count=dataset.user_count - 1)
    return before


def _remove_guests_of(connection: Connection, dataset: Dataset, user_key: int) -> list[int]:
    """Remove what a user did in their sessions before signing in, and return those guests' keys. Only a
    backend can say that a session was theirs."""
    sessions: set[str] = set()
    for table in (schema.events, schema.replaced_events):
        own = select(table.c.session).where(table.c.dataset_id == dataset.id, table.c.user_key == user_key)
        sessions.update(connection.scalars(own.where(table.c.session.is_not(None)).distinct()))
    names = [keys.GUEST + session for session in sessions if not token_rules.is_marked(session)]
    credits.remove_users(connection, dataset, names)
    found = keys.find_all(connection, schema.users, dataset, names)
    guests: list[int] = found[found != keys.UNKNOWN].tolist()
    for start in range(0, len(guests), USERS_PER_STEP):
        theirs = partial(_of_users, guests[start : start + USERS_PER_STEP])
        locked = datasets.get_by_id(connection, dataset.id)
        changes.delete_where(connection, locked, schema.events, theirs(schema.events))
        replaced.purge(connection, dataset.id, schema.events, theirs)
    nameless: dict[str, Values] = {"key": guests, "name": [None] * len(guests)}
    upsert(connection, schema.users, dataset.id, nameless, ["name"], revision=dataset.next_revision)
    return guests


def _of_users(user_keys: Sequence[int], table: Table) -> ColumnElement[bool]:
    return table.c.user_key.in_(user_keys)


def _delete_interactions(
    connection: Connection, dataset_id: int, where: Callable[[Table], ColumnElement[bool]]
) -> None:
    for table in _INTERACTIONS:
        changes.delete_where(connection, datasets.get_by_id(connection, dataset_id), table, where(table))


def purge_models(
    connection: Connection, dataset_id: int, axis: Table, erased: Sequence[int], before: int = 0
) -> None:
    """Make a fit due, after which no stored model holds an erased key."""
    dataset = datasets.get_by_id(connection, dataset_id)
    if models.mark_holders(connection, dataset, axis, erased, before) or fits.running(connection, dataset):
        datasets.advance(connection, dataset, erasure_revision=dataset.next_revision)
        datasets.want_fit(connection, dataset, within=schedule.ERASURE_WAIT)
