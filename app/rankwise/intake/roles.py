"""Gives each event its role, from the hash of its type and the dataset's settings."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from rankwise.data.entries import Entries
from rankwise.data.interactions import Type
from rankwise.dataset_settings import DatasetSettings
from rankwise.event_types import EventRole
from rankwise.intake import event_ids

_IGNORED = 255


def with_roles(events: Entries, type_hashes: NDArray[np.integer], settings: DatasetSettings) -> Entries:
    """Fill in each event's `type`, and leave out those that are ignored. A type that the settings no longer
    name is ignored too."""
    known, roles = _role_table(tuple(settings.roles.items()))
    at = known[:-1].searchsorted(type_hashes)
    events["type"] = np.where(known.take(at) == type_hashes, roles.take(at), np.uint8(_IGNORED))
    return events[events["type"] != _IGNORED] if _IGNORED in events["type"] else events


def hashes_with_roles(wanted: Sequence[Type], settings: DatasetSettings) -> list[int]:
    """The hashes of the types that have one of these roles."""
    known, roles = _role_table(tuple(settings.roles.items()))
    return [
        type_hash for type_hash, role in zip(known.tolist(), roles.tolist(), strict=True) if role in wanted
    ]


@lru_cache(maxsize=1024)
def _role_table(
    roles: tuple[tuple[str | None, EventRole], ...],
) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """The hashes of the types in ascending order, and the role of each."""
    hashes = event_ids.hashes("type", [name for name, _ in roles]).astype(np.int32)
    numbers = np.array([_IGNORED if role == "ignore" else Type[role.upper()] for _, role in roles], np.uint8)
    order = hashes.argsort()
    return hashes[order], numbers[order]
