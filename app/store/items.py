"""The catalogue's rows."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, select

from app.store.datasets import Dataset
from app.store.schema import items


def changed_since(connection: Connection, dataset: Dataset, revision: int) -> Sequence[Any]:
    """Rows of (key, name)."""
    changed = (items.c.dataset_id == dataset.id) & (items.c.revision > revision)
    return connection.execute(select(items.c.key, items.c.name).where(changed)).all()
