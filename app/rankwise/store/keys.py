"""The callers' names for users and items, and the integer keys that stand for them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Table, select, true

from rankwise.data.entries import UNKNOWN as UNKNOWN
from rankwise.errors import NotFound
from rankwise.intake.events import GUEST as GUEST
from rankwise.store.database import lookup, tuples_of, upsert
from rankwise.store.datasets import Dataset
from rankwise.store.schema import users

_KEYS_PER_QUERY = 100_000


@dataclass(frozen=True)
class Assigned:
    """The keys of some names, and how many of them are new."""

    keys: NDArray[np.int32]
    added: int
    guests: int = 0
    """How many of the new ones are guests."""


def is_guest(name: str) -> bool:
    """Whether a stored user stands for a session that had none."""
    return name.startswith(GUEST)


def find(connection: Connection, axis: Table, dataset: Dataset, name: str) -> int:
    """The key of a user or item, or UNKNOWN."""
    found = lookup(connection, axis, dataset.id, {"name": [name]}, ["key"])
    return int(found[0][1]) if found else UNKNOWN


def find_all(
    connection: Connection, axis: Table, dataset: Dataset, names: Sequence[str]
) -> NDArray[np.int32]:
    """The key of each name, or UNKNOWN."""
    found = dict(lookup(connection, axis, dataset.id, {"name": names}, ["key"]))
    return np.array([found.get(position, UNKNOWN) for position in range(len(names))], np.int32)


def get(connection: Connection, axis: Table, dataset: Dataset, name: str) -> int:
    """The key of a user or item. Raises NotFound."""
    if (key := find(connection, axis, dataset, name)) == UNKNOWN:
        raise never_seen(axis, name)
    return key


def names(connection: Connection, axis: Table, dataset: Dataset, keys: NDArray[np.int32]) -> list[str | None]:
    """The name of each key, or None for one that is erased."""
    found = dict(lookup(connection, axis, dataset.id, {"key": keys}, ["name"]))
    return [found.get(position) for position in range(len(keys))]


def never_seen(axis: Table, name: str) -> NotFound:
    """The error for an unknown user or item."""
    noun = axis.name.removesuffix("s")
    return NotFound(f"{noun}_not_found", f"The dataset has no {noun} {name!r}.")


def assign(connection: Connection, axis: Table, dataset: Dataset, names: Sequence[str]) -> Assigned:
    """The key of each name. New names are stored; the caller advances the dataset's counters."""
    next_key = _next_key(axis, dataset)
    revision = dataset.next_revision if axis is users else dataset.next_catalogue_revision
    distinct = list(dict.fromkeys(names))
    found = lookup(connection, axis, dataset.id, {"name": distinct}, ["key"])
    key_of = {distinct[position]: key for position, key in found}
    new = [name for name in distinct if name not in key_of]
    keys = np.arange(next_key, next_key + len(new))
    upsert(connection, axis, dataset.id, {"key": keys, "name": new}, revision=revision)
    key_of.update(zip(new, keys.tolist(), strict=True))
    return Assigned(
        np.fromiter(map(key_of.__getitem__, names), np.int32, len(names)), len(new), sum(map(is_guest, new))
    )


def to_fit(connection: Connection, axis: Table, dataset: Dataset) -> NDArray[np.int32]:
    """The keys that `dataset` had given out and a fit may use. Name order does not depend on arrival."""
    usable = axis.c.name.is_not(None) & (~users.c.excluded if axis is users else true())
    query = select(axis.c.name, axis.c.key).where(axis.c.dataset_id == dataset.id, usable)
    named: list[tuple[str, int]] = []
    stop = _next_key(axis, dataset)
    for start in range(0, stop, _KEYS_PER_QUERY):
        within = axis.c.key.between(start, min(start + _KEYS_PER_QUERY, stop) - 1)
        named += tuples_of(connection, query.where(within))
    return np.array([key for _, key in sorted(named)], np.int32)


def _next_key(axis: Table, dataset: Dataset) -> int:
    return dataset.next_user_key if axis is users else dataset.next_item_key
