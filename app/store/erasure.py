"""Erases users and items. The row stays behind, nameless, so that its key is never used again."""

from typing import Any

import numpy as np
from sqlalchemy import Connection, Select, Table, exists, select, update

from app.errors import Conflict, Invalid, NotFound
from app.store import datasets, fits, imports, interactions, keys, models, schema, users
from app.store.database import Database
from app.store.datasets import Dataset
from app.store.ratings import Merged, RatingBatch, delete_where, merge
from app.timestamps import UNDATED

USERS_PER_STEP = 10_000


def erase_user(connection: Connection, dataset: Dataset, user: str) -> None:
    """Erase a user of a locked dataset, with their ratings."""
    removed = _remove_user(connection, dataset, keys.get(connection, schema.users, dataset, user))
    if removed.revision != users.NEVER_RATED:
        # Older models may hold their ratings under the name of a guest who was merged into them.
        _purge(connection, dataset.id, schema.users, removed.key, before=removed.merge_revision)


def merge_user(connection: Connection, dataset: Dataset, source: str, target: str) -> Merged:
    """Move a user's ratings, and any exclusion, to another under the usual rule, and remove the first."""
    if source == target:
        raise Invalid("merge_into_self", "Name two different users.")
    key = keys.get(connection, schema.users, dataset, source)
    rows = interactions.newest_first(connection, dataset, key, after=None, limit=None)
    removed = _remove_user(connection, dataset, key)
    if not rows:
        return Merged(0, 0)
    values, times = np.array([row.rating for row in rows]), np.array([row.timestamp for row in rows])
    if dataset.events:  # two users' undated totals add up
        own = interactions.newest_first(
            connection, dataset, keys.find(connection, schema.users, dataset, target), None, None
        )
        totals = {row.item_key: row.rating for row in own if row.timestamp == UNDATED}
        values += [totals.get(row.item_key, 0) * (row.timestamp == UNDATED) for row in rows]
    batch = RatingBatch([target] * len(rows), [row.item for row in rows], values, times)
    won = merge(connection, datasets.get_by_id(connection, dataset.id), batch)
    merged = datasets.get_by_id(connection, dataset.id)
    row = (schema.users.c.dataset_id == dataset.id) & (schema.users.c.name == target)
    connection.execute(update(schema.users).where(row).values(merge_revision=merged.revision))
    if removed.excluded:
        users.set_excluded(connection, merged, target, True)
    return Merged.of(won)


def erase_item(database: Database, name: str, item: str, *, purge: bool) -> None:
    """Erase an item; with `purge`, its ratings too. Ratings are indexed by user, so this probes each
    user's, a range of users to a transaction."""
    with database.read() as connection:
        began = datasets.get(connection, name)
        key = keys.get(connection, schema.items, began, item)
    for first in range(0, began.next_user_key, USERS_PER_STEP):
        within = schema.users.c.key.between(first, first + USERS_PER_STEP - 1)
        raters = select(schema.users.c.key).where(schema.users.c.dataset_id == began.id, within)
        with database.write_step() as connection:
            _delete_ratings_of(connection, began.id, key, raters, purge=purge)
    with database.write() as connection:
        _delete_ratings_of(connection, began.id, key, users.changed_since(began, began.revision), purge=purge)
        dataset = datasets.get_by_id(connection, began.id)
        if keys.find(connection, schema.items, dataset, item) != key:
            raise NotFound("item_not_found", f"Item {item!r} was deleted meanwhile.")
        blank = dict.fromkeys(("name", "title", "tags", "metadata", "available_until"))
        row = update(schema.items).where(schema.items.c.dataset_id == dataset.id, schema.items.c.key == key)
        connection.execute(row.values(revision=dataset.next_catalogue_revision, hidden=True, **blank))
        counters = {
            "catalogue_revision": dataset.next_catalogue_revision,
            "item_count": dataset.item_count - 1,
        }
        datasets.set_columns(connection, dataset, **counters)
        _purge(connection, dataset.id, schema.items, key)


def _delete_ratings_of(
    connection: Connection, dataset_id: int, item_key: int, raters: Select[int], *, purge: bool
) -> None:
    dataset = datasets.get_by_id(connection, dataset_id, lock=True)
    imports.refuse_while_merging(connection, dataset)
    table = dataset.feedback_table
    rated = table.c.user_key.in_(raters) & (table.c.item_key == item_key)
    if not purge and connection.scalar(select(exists().where(table.c.dataset_id == dataset.id, rated))):
        detail = (
            "The item has ratings. Set `hidden` to stop showing it, or add purge=true to delete them too."
        )
        raise Conflict("item_has_ratings", detail)
    delete_where(connection, dataset, rated)


def _remove_user(connection: Connection, dataset: Dataset, key: int) -> Any:
    """Returns the user's row as it was."""
    imports.refuse_while_merging(connection, dataset)
    row = (schema.users.c.dataset_id == dataset.id) & (schema.users.c.key == key)
    before = connection.execute(select(schema.users).where(row)).one()
    delete_where(connection, dataset, dataset.feedback_table.c.user_key == key)
    connection.execute(update(schema.users).where(row).values(name=None, excluded=False))
    datasets.set_columns(connection, dataset, user_count=dataset.user_count - 1)
    return before


def _purge(connection: Connection, dataset_id: int, axis: Table, key: int, before: int = 0) -> None:
    """Make a fit due that drops every model that holds the erased key."""
    dataset = datasets.get_by_id(connection, dataset_id)
    if models.mark_holders(connection, dataset, axis, key, before) or fits.running(connection, dataset):
        datasets.advance(connection, dataset, erasure_revision=dataset.next_revision)
