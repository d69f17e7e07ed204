"""The map between stored keys and a model's rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.model.compute.kernels import Vector, kernel

ABSENT = -1


@dataclass(frozen=True)
class Index:
    keys: NDArray[np.int32]
    """The key of each row."""
    rows_by_key: NDArray[np.int32]
    """The row of each key. The last entry is ABSENT, and stands for every key out of range."""

    @classmethod
    def of(cls, keys: NDArray[np.int32]) -> Self:
        rows_by_key = np.full(keys.max(initial=-1) + 2, ABSENT, np.int32)
        rows_by_key[keys] = np.arange(len(keys))
        return cls(keys, rows_by_key)

    def __len__(self) -> int:
        return len(self.keys)

    def rows(self, keys: NDArray[np.int32]) -> NDArray[np.int32]:
        """The row of each key, or ABSENT. A key of -1 is absent too."""
        return _look_up(self.rows_by_key, np.ascontiguousarray(keys, np.int32))


@kernel
def _look_up(rows_by_key: Vector[np.int32], keys: Vector[np.int32]) -> NDArray[np.int32]:
    rows, last = np.empty(len(keys), np.int32), np.uint32(len(rows_by_key) - 1)
    for place in range(len(keys)):
        rows[place] = rows_by_key[min(np.uint32(keys[place]), last)]
    return rows
