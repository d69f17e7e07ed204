"""Which items are in the catalogue: those that have a title, tags, metadata or an embedding."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, func, or_, select

from rankwise.store.database import of_dataset, tuples_of
from rankwise.store.datasets import Dataset
from rankwise.store.schema import items

KEYS_PER_QUERY = 5_000

_DESCRIBED = or_(
    *(items.c[name].is_not(None) for name in ("title", "tags", "embedding")),
    func.coalesce(items.c.metadata, "{}") != "{}",
)


def described_keys(connection: Connection, dataset: Dataset, limit: int | None = None) -> NDArray[np.int32]:
    """The keys of the described items."""
    query = select(items.c.key).where(items.c.dataset_id == dataset.id, _DESCRIBED)
    return np.fromiter(connection.scalars(query.limit(limit)), np.int32)


def undescribed(connection: Connection, dataset: Dataset, item_keys: Sequence[int]) -> dict[int, str]:
    """The names of those of some items that are neither described, hidden nor erased, by key."""
    query = select(items.c.key, items.c.name).where(
        of_dataset(items, dataset.id), items.c.name.is_not(None), ~items.c.hidden, ~_DESCRIBED
    )
    names: dict[int, str] = {}
    for start in range(0, len(item_keys), KEYS_PER_QUERY):
        block = item_keys[start : start + KEYS_PER_QUERY]
        names.update(tuples_of(connection, query.where(items.c.key.in_(block))))
    return names
