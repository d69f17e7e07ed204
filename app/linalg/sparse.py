"""Compressed sparse rows in which a stored 0 is an entry, since a rating of 0 is a rating."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from app.linalg.jit import OutVector, Vector, kernel

Csr = tuple[Vector[np.int64], Vector[np.int32], Vector[np.float32]]
"""Sparse rows as kernels take them: starts, columns and values."""


@dataclass(frozen=True)
class SparseRows:
    """A sparse matrix. Row r holds `values[starts[r]:starts[r + 1]]`, at ascending `columns`."""

    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: NDArray[np.float32]
    width: int

    @staticmethod
    def from_entries(
        rows: ArrayLike, columns: ArrayLike, values: ArrayLike, shape: tuple[int, int]
    ) -> "SparseRows":
        """Build from distinct cells in any order."""
        height, width = map(int, shape)
        rows, columns = checked_indices(rows, height), checked_indices(columns, width)
        values = np.ascontiguousarray(values, np.float32)
        if not len(rows) == len(columns) == len(values):
            raise ValueError("rows, columns and values differ in length")
        order = (rows.astype(np.int64) << 32 | columns).argsort()
        return SparseRows(np.append(0, np.cumsum(_tally(rows, height))), columns[order], values[order], width)

    @staticmethod
    def empty(height: int, width: int) -> "SparseRows":
        """A matrix with no entries."""
        return SparseRows(
            np.zeros(height + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32), width
        )

    @property
    def csr(self) -> Csr:
        """The arrays, for a kernel."""
        return self.starts, self.columns, self.values

    @property
    def height(self) -> int:
        """The number of rows."""
        return len(self.starts) - 1

    @property
    def counts(self) -> NDArray[np.int64]:
        """Entries in each row."""
        return self.starts[1:] - self.starts[:-1]

    def row(self, row: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """One row's columns and values."""
        span = slice(self.starts.item(row), self.starts.item(row + 1))
        return self.columns[span], self.values[span]

    def entry_rows(self) -> NDArray[np.int32]:
        """The row of each entry."""
        return np.repeat(np.arange(self.height, dtype=np.int32), self.counts)

    def column_counts(self) -> NDArray[np.int64]:
        """Entries in each column."""
        return _tally(self.columns, self.width)

    def row_sums(self) -> NDArray[np.float64]:
        """The sum of each row."""
        return _row_moments(self.starts, self.values)[0]

    def row_norms(self) -> NDArray[np.float64]:
        """The Euclidean length of each row."""
        return np.sqrt(_row_moments(self.starts, self.values)[1])

    def transposed(self) -> "SparseRows":
        """A copy with rows and columns swapped."""
        out = _allocate(self.column_counts(), self.height)
        _transpose(self.csr, out.starts[:-1].copy(), out.columns, out.values)
        return out

    def with_values(self, values: ArrayLike) -> "SparseRows":
        """The same cells holding other values."""
        values = np.ascontiguousarray(values, np.float32)
        if values.shape != self.values.shape:
            raise ValueError(f"expected {len(self.values)} values, got shape {values.shape}")
        return replace(self, values=values)

    def take(self, rows: ArrayLike) -> "SparseRows":
        """The rows with these indices, in the order given."""
        rows = checked_indices(rows, self.height)
        starts = np.append(0, np.cumsum(self.starts[rows + 1] - self.starts[rows]))
        columns, values = (
            take_entries(self.starts, rows, self.columns),
            take_entries(self.starts, rows, self.values),
        )
        return SparseRows(starts, columns, values, self.width)

    def where(self, kept: NDArray[np.bool_]) -> "SparseRows":
        """The same table with only the `kept` entries."""
        starts = np.append(0, np.cumsum(kept))[self.starts]
        return SparseRows(starts, self.columns[kept], self.values[kept], self.width)

    def held(self, rows: NDArray[np.int32], columns: NDArray[np.int32]) -> list[tuple[int, float]]:
        """The position and value of each of these cells that has an entry. One outside the table has none."""
        return _held(self.csr, rows, columns)

    def to_dense(self) -> NDArray[np.float32]:
        """Every cell, with 0 where there is no entry."""
        dense = np.zeros((self.height, self.width), np.float32)
        dense[self.entry_rows(), self.columns] = self.values
        return dense


def checked_indices(indices: ArrayLike, stop: int, *, lowest: int = 0) -> NDArray[np.int32]:
    """Indices fit for a kernel, which would not notice one out of bounds."""
    indices = np.asarray(indices)
    if indices.size and not lowest <= indices.min() <= indices.max() < stop:
        raise IndexError(f"indices must be at least {lowest} and below {stop}")
    return np.ascontiguousarray(indices, np.int32)


def take_entries(starts: NDArray[np.int64], rows: NDArray[np.int32], column: NDArray[Any]) -> NDArray[Any]:
    """The entries of some rows, which must exist, from an array of any type with one value for each entry."""
    taken = np.empty((starts[rows + 1] - starts[rows]).sum(), column.dtype)
    _copy_rows(starts, rows, column.view(np.uint8), column.itemsize, taken.view(np.uint8))
    return taken


def _allocate(counts: NDArray[np.int64], width: int) -> SparseRows:
    starts = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=starts[1:])
    return SparseRows(starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32), width)


@kernel
def _held(csr: Csr, rows: Vector[np.int32], columns: Vector[np.int32]) -> list[tuple[int, float]]:
    starts, stored, values = csr
    held = []
    for cell in range(min(len(rows), len(columns))):
        if 0 <= rows[cell] < len(starts) - 1:
            low, high = starts[rows[cell]], starts[rows[cell] + 1]
            stop = high
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if stored[middle] < columns[cell] else (low, middle)
            if low < stop and stored[low] == columns[cell]:
                held.append((cell, float(values[low])))
    return held


@kernel
def _copy_rows(
    starts: Vector[np.int64],
    rows: Vector[np.int32],
    source: Vector[np.uint8],
    size: int,
    out: OutVector[np.uint8],
) -> None:
    used = 0
    for row in rows:
        part, target = source[starts[row] * size : starts[row + 1] * size], out[used:]
        for byte in range(len(part)):
            target[byte] = part[byte]
        used += len(part)


@kernel
def _tally(keys: Vector[np.int32], size: int) -> NDArray[np.int64]:
    """`np.bincount` without its 64-bit copy of the keys."""
    counts = np.zeros(size, np.int64)
    for key in keys:
        counts[key] += 1
    return counts


@kernel
def _row_moments(
    starts: Vector[np.int64], values: Vector[np.float32]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    sums, squares = np.zeros(len(starts) - 1), np.zeros(len(starts) - 1)
    for row in range(len(sums)):
        total = square = 0.0
        for value in values[starts[row] : starts[row + 1]]:
            total += value
            square += np.float64(value) * value
        sums[row], squares[row] = total, square
    return sums, squares


@kernel
def _transpose(
    csr: Csr, cursors: OutVector[np.int64], out_rows: OutVector[np.int32], out_values: OutVector[np.float32]
) -> None:
    starts, columns, values = csr
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            slot = cursors[columns[entry]]
            cursors[columns[entry]] = slot + 1
            out_rows[slot], out_values[slot] = row, values[entry]
