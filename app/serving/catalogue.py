"""A dataset's items in memory, by key."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.store import items
from app.store.database import Connection
from app.store.datasets import Dataset
from app.store.keys import UNKNOWN


@dataclass(frozen=True)
class Catalogue:
    revision: int = 0
    names: list[str] = field(default_factory=list)
    key_of: dict[str, int] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.names)

    def keys(self, names: list[str]) -> NDArray[np.int32]:
        return np.array([self.key_of.get(name, UNKNOWN) for name in names], np.int32)

    def brought_up_to(self, connection: Connection, dataset: Dataset) -> Self:
        """A copy with the rows changed since this one was read; requests under way keep the old."""
        changed = items.changed_since(connection, dataset, self.revision)
        size = max((key + 1 for key, _ in changed), default=0)
        names, key_of = self.names + [""] * (size - len(self)), dict(self.key_of)
        for key, name in changed:
            names[key], key_of[name] = name, key
        return type(self)(dataset.catalogue_revision, names, key_of)
