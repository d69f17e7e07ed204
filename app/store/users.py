"""Users, and the revision at which each one's ratings last changed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Select, select

from app.store import bulk
from app.store.datasets import Dataset
from app.store.keys import UNKNOWN
from app.store.schema import users


@dataclass(frozen=True)
class UserStates:
    keys: NDArray[np.int32]
    revisions: NDArray[np.int64]


def find(connection: Connection, dataset: Dataset, names: Sequence[str]) -> UserStates:
    """One entry for each name; the key is UNKNOWN for a name never seen."""
    keys, revisions = np.full(len(names), UNKNOWN, np.int32), np.zeros(len(names), np.int64)
    if found := bulk.lookup(connection, users, dataset.id, {"name": names}, ["key", "revision"]):
        positions, found_keys, found_revisions = np.array(found).T
        keys[positions], revisions[positions] = found_keys, found_revisions
    return UserStates(keys, revisions)


def names_of(connection: Connection, dataset: Dataset, keys: NDArray[np.int32]) -> list[str | None]:
    """None stands for a user who has been erased."""
    names = dict(bulk.lookup(connection, users, dataset.id, {"key": keys}, ["name"]))
    return [names.get(position) for position in range(len(keys))]


def mark_changed(connection: Connection, dataset: Dataset, keys: NDArray[np.int32]) -> None:
    rows = {"key": keys, "revision": np.full(len(keys), dataset.next_revision)}
    bulk.upsert(connection, users, dataset.id, rows, update=["revision"])


def changed_since(dataset: Dataset, revision: int) -> Select[int]:
    """A subquery for the keys of the users whose ratings changed after `revision`."""
    return select(users.c.key).where(users.c.dataset_id == dataset.id, users.c.revision > revision)
