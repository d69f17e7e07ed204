"""The callers' names for users and items, and the integer keys that stand for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Table, select

from app.store import bulk
from app.store.datasets import Dataset

UNKNOWN = -1
_KEYS_PER_QUERY = 100_000


@dataclass(frozen=True)
class Assigned:
    keys: NDArray[np.int32]
    added: int


def find(connection: Connection, axis: Table, dataset: Dataset, name: str) -> int:
    found = bulk.lookup(connection, axis, dataset.id, {"name": [name]}, ["key"])
    return int(found[0][1]) if found else UNKNOWN


def assign(
    connection: Connection, axis: Table, dataset: Dataset, names: Sequence[str], next_key: int
) -> Assigned:
    """The key of each name. New names are stored, with keys from `next_key` on."""
    distinct = list(dict.fromkeys(names))
    found = bulk.lookup(connection, axis, dataset.id, {"name": distinct}, ["key"])
    key_of = {distinct[position]: key for position, key in found}
    new = [name for name in distinct if name not in key_of]
    keys = np.arange(next_key, next_key + len(new))
    revisions = np.full(len(new), dataset.next_revision)
    bulk.upsert(connection, axis, dataset.id, {"key": keys, "name": new, "revision": revisions}, ["revision"])
    key_of.update(zip(new, keys.tolist(), strict=True))
    return Assigned(np.fromiter(map(key_of.__getitem__, names), np.int32, len(names)), len(new))


def in_name_order(connection: Connection, axis: Table, dataset: Dataset, next_key: int) -> NDArray[np.int32]:
    """The live keys below `next_key`, in an order that does not depend on when each arrived."""
    named: list[tuple[str, int]] = []
    for start in range(0, next_key, _KEYS_PER_QUERY):
        within = axis.c.key.between(start, min(start + _KEYS_PER_QUERY, next_key) - 1)
        query = select(axis.c.name, axis.c.key).where(axis.c.dataset_id == dataset.id, within)
        named += [(name, key) for name, key in connection.execute(query) if name is not None]
    return np.array([key for _, key in sorted(named)], np.int32)
