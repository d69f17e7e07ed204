"""Deletes ratings."""

import numpy as np
from sqlalchemy import ColumnElement, Connection, delete

from app import timestamps
from app.errors import NotFound
from app.store import datasets, keys, schema, users
from app.store.datasets import Dataset


def delete_rating(connection: Connection, dataset: Dataset, user: str, item: str) -> None:
    table = dataset.feedback_table
    user_key = keys.find(connection, schema.users, dataset, user)
    item_key = keys.find(connection, schema.items, dataset, item)
    if not delete_where(connection, dataset, table.c.user_key == user_key, table.c.item_key == item_key):
        raise NotFound("rating_not_found", f"User {user!r} has no rating of item {item!r}.")


def delete_where(connection: Connection, dataset: Dataset, *conditions: ColumnElement[bool]) -> int:
    """Delete from a locked dataset, and leave the trace by which requests know not to trust the model."""
    table = dataset.feedback_table
    statement = delete(table).where(table.c.dataset_id == dataset.id, *conditions)
    raters = np.array(connection.scalars(statement.returning(table.c.user_key)).all(), np.int32)
    if len(raters):
        users.mark_deletion(connection, dataset, np.unique(raters))
        datasets.advance(
            connection,
            dataset,
            changed_at=max(timestamps.now(), dataset.changed_at),
            change_count=dataset.change_count + len(raters),
            rating_count=dataset.rating_count - len(raters),
        )
    return len(raters)
