"""The trace that writing or deleting ratings and events leaves, by which requests know which users to read
again."""

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Table, delete

from rankwise.store import datasets, keys, outcomes, schema
from rankwise.store.database import of_dataset, upsert
from rankwise.store.datasets import Dataset

_NOTHING_NEW = keys.Assigned(np.empty(0, np.int32), 0)


def record_write(
    connection: Connection,
    dataset: Dataset,
    table: Table,
    user_keys: NDArray[np.int32],
    *,
    growth: int,
    users: keys.Assigned = _NOTHING_NEW,
    items: keys.Assigned = _NOTHING_NEW,
) -> None:
    """Advance a locked dataset past a write of one row for each of `user_keys`, which grew `table` by
    `growth` rows and may have brought new `users` and `items`."""
    changed = np.unique(user_keys)
    older = {"key": changed[changed < dataset.next_user_key]}
    upsert(connection, schema.users, dataset.id, older, revision=dataset.next_revision)
    datasets.advance(
        connection,
        dataset,
        changed_at=dataset.changed_at,
        catalogue_revision=dataset.catalogue_revision + bool(items.added),
        next_user_key=dataset.next_user_key + users.added,
        next_item_key=dataset.next_item_key + items.added,
        user_count=dataset.user_count + users.added - users.guests,
        item_count=dataset.item_count + items.added,
        change_count=dataset.change_count + len(user_keys),
        rating_count=dataset.rating_count + growth * (table is schema.ratings),
        event_count=dataset.event_count + growth * (table is schema.events),
    )


def mark_deletion(connection: Connection, dataset: Dataset, user_keys: NDArray[np.int32]) -> None:
    """Note that the write in hand has removed rows of these users."""
    now, had_deletions = dataset.next_revision, {"key": np.unique(user_keys)}
    upsert(connection, schema.users, dataset.id, had_deletions, revision=now, deletion_revision=now)
    outcomes.settle_users(connection, dataset, user_keys)


def record_deletion(
    connection: Connection, dataset: Dataset, table: Table, user_keys: NDArray[np.int32]
) -> None:
    """Advance a locked dataset past the deletion of one row for each of `user_keys`."""
    if len(user_keys):
        record_write(connection, dataset, table, user_keys, growth=-len(user_keys))
        mark_deletion(connection, dataset, user_keys)


def delete_where(
    connection: Connection, dataset: Dataset, table: Table, *conditions: ColumnElement[bool]
) -> int:
    """Delete ratings or events from a locked dataset, and return how many."""
    statement = delete(table).where(of_dataset(table, dataset.id), *conditions)
    user_keys = np.fromiter(connection.scalars(statement.returning(table.c.user_key)), np.int32)
    record_deletion(connection, dataset, table, user_keys)
    return len(user_keys)
