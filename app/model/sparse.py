"""Compressed sparse rows in which a stored 0 is an entry, since a rating of 0 is a rating."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class SparseRows:
    """Row r holds `values[starts[r]:starts[r + 1]]`, at ascending `columns`."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: NDArray[np.float32]
    width: int

    @property
    def height(self) -> int:
        return len(self.starts) - 1
