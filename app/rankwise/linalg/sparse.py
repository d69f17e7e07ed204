"""Compressed sparse rows in which a stored 0 is an entry, since a rating of 0 is a rating."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import attrgetter, getitem
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rankwise.linalg.jit import OutVector, Vector, kernel
from rankwise.linalg.partitions import Partitions, Remote, Whole
from rankwise.linalg.shards import entry_shards, map_shards

Csr = tuple[Vector[np.int64], Vector[np.int32], Vector[np.float32]]
"""Sparse rows as kernels take them: starts, columns and values."""


class Table(Partitions["SparseRows"]):
    """A sparse matrix, in this process or on a cluster."""

    @abstractmethod
    def transposed(self) -> "Table":
        """A copy with rows and columns swapped."""

    @abstractmethod
    def by_columns(self) -> Partitions["SparseRows"]:
        """The matrix in partitions that each have every row but only some columns, to sum products over."""

    def column_counts(self) -> NDArray[np.int64]:
        """Entries in each column."""
        return self.sum(_column_counts)

    def column_sums(self) -> NDArray[np.float64]:
        """The sum of each column."""
        return self.sum(_column_sums)

    def row_sums(self) -> NDArray[np.float64]:
        """The sum of each row."""
        return self.stack(_row_moment, 0)

    def row_norms(self) -> NDArray[np.float64]:
        """The Euclidean length of each row."""
        return np.sqrt(self.stack(_row_moment, 1))

    def mean(self) -> float:
        """Of the entries, or 0 if there are none."""
        return self.sum(_total) / max(self.size, 1)

    def ends(self) -> tuple[np.float32, np.float32]:
        """The lowest and the highest entry, or zeros if there are none."""
        lows, highs = zip(*self.gather(_ends), strict=True)
        return (min(lows), max(highs)) if self.size else (np.float32(0), np.float32(0))

    def sample(self, most: int) -> NDArray[np.float32]:
        """Up to about `most` entries, evenly spaced."""
        return np.asarray(self.every(self.size // most + 1, attrgetter("values")))


@dataclass(frozen=True)
class SparseRows(Whole["SparseRows"], Table):
    """A sparse matrix in memory. Row r holds `values[starts[r]:starts[r + 1]]`, at ascending `columns`."""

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

    @staticmethod
    def of_entries(columns: NDArray[np.int32], values: NDArray[np.float32], width: int) -> "SparseRows":
        """A matrix with a row for each entry."""
        return SparseRows(np.arange(len(values) + 1), columns, values, width)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The rows of several matrices, one after the other."""
        starts = np.cumsum(np.concatenate([[0], *(part.counts for part in parts)]))
        columns = np.concatenate([part.columns for part in parts])
        return cls(starts, columns, np.concatenate([part.values for part in parts]), parts[0].width)

    @property
    def csr(self) -> Csr:
        """The arrays, for a kernel."""
        return self.starts, self.columns, self.values

    def row(self, row: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """One row's columns and values."""
        span = slice(self.starts.item(row), self.starts.item(row + 1))
        return self.columns[span], self.values[span]

    def entry_rows(self) -> NDArray[np.int32]:
        """The row of each entry."""
        return np.repeat(np.arange(self.height, dtype=np.int32), self.counts)

    def by_columns(self) -> Self:
        """Itself."""
        return self

    def transposed(self) -> "SparseRows":
        """A copy with rows and columns swapped."""
        bounds = entry_shards(self.starts, 4 * self.width)  # Each shard takes a few numbers for every column.
        spans = self.starts[bounds].tolist()
        counts = np.array(map_shards(lambda first, stop: _tally(self.columns[first:stop], self.width), spans))
        out = _allocate(counts.sum(axis=0), self.height)
        # In each new row, a shard's entries follow those of the shards before it.
        cursors = dict(zip(pairwise(bounds), out.starts[:-1] + counts.cumsum(axis=0) - counts, strict=True))
        map_shards(
            lambda *shard: _transpose(self.csr, cursors[shard], out.columns, out.values, *shard), bounds
        )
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

    def find(self, rows: NDArray[np.int32], columns: NDArray[np.int32]) -> NDArray[np.int64]:
        """The first entry of each of these cells, or −1. A cell outside the table has none."""
        return first_entries(self.starts, self.columns, rows, columns)

    def to_dense(self) -> NDArray[np.float32]:
        """Every cell, with 0 where there is no entry."""
        dense = np.zeros((self.height, self.width), np.float32)
        dense[self.entry_rows(), self.columns] = self.values
        return dense


class RemoteRows(Remote[SparseRows], Table):
    """A sparse matrix on a cluster."""

    _transpose: "RemoteRows | None" = None

    def transposed(self) -> "RemoteRows":
        """A shuffle: each partition sends each new one its share. The new ones are about equally large."""
        if self._transpose:
            return self._transpose
        count, ends = len(self._handles), np.cumsum(self.column_counts())
        bounds = [0, *ends.searchsorted(ends[-1] * np.arange(1, count) // count).tolist(), self.width]
        cuts = self._run(_cut_transposed, [bounds])
        shares = [self._cluster.run(getitem, [[cut] for cut in cuts], [at]) for at in range(count)]
        flipped = RemoteRows(self._cluster, self._cluster.run(_side_by_side, shares, []), bounds, self.height)
        flipped._transpose = self
        return flipped

    def by_columns(self) -> Partitions[SparseRows]:
        """The partitions of the transpose, each turned back."""
        return self.transposed().map(SparseRows.transposed)


def _cut_transposed(matrix: SparseRows, bounds: list[int]) -> list[SparseRows]:
    flipped = matrix.transposed()
    return [flipped.take(np.arange(first, stop)) for first, stop in pairwise(bounds)]


def _side_by_side(*parts: SparseRows) -> SparseRows:
    """The columns of several matrices with the same rows, one matrix after the other."""
    offsets, height = np.cumsum([0, *(part.width for part in parts)]).tolist(), parts[0].height
    moved = [
        replace(part, columns=part.columns + offset) for part, offset in zip(parts, offsets, strict=False)
    ]
    runs = SparseRows.stacked(moved).take(
        (np.arange(height)[:, None] + height * np.arange(len(parts))).ravel()
    )
    return SparseRows(runs.starts[:: len(parts)].copy(), runs.columns, runs.values, offsets[-1])


def _column_counts(matrix: SparseRows) -> NDArray[np.int64]:
    return _tally(matrix.columns, matrix.width)


def _column_sums(matrix: SparseRows) -> NDArray[np.float64]:
    return np.bincount(matrix.columns, matrix.values, matrix.width).astype(np.float64)


def _row_moment(matrix: SparseRows, which: int) -> NDArray[np.float64]:
    return _row_moments(matrix.starts, matrix.values)[which]


def _total(matrix: SparseRows) -> float:
    return float(matrix.values.sum(dtype=np.float64))


def _ends(matrix: SparseRows) -> tuple[np.float32, np.float32]:
    return matrix.values.min(initial=np.inf), matrix.values.max(initial=-np.inf)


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
def first_entries(
    starts: Vector[np.int64], stored: Vector[np.int32], rows: Vector[np.int32], columns: Vector[np.int32]
) -> NDArray[np.int64]:
    """`SparseRows.find`, for any rows whose `stored` columns ascend."""
    entries = np.full(min(len(rows), len(columns)), -1)
    for cell in range(len(entries)):
        if 0 <= rows[cell] < len(starts) - 1:
            low, high = starts[rows[cell]], starts[rows[cell] + 1]
            stop = high
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if stored[middle] < columns[cell] else (low, middle)
            if low < stop and stored[low] == columns[cell]:
                entries[cell] = low
    return entries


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
    csr: Csr,
    cursors: OutVector[np.int64],
    out_rows: OutVector[np.int32],
    out_values: OutVector[np.float32],
    first: int,
    stop: int,
) -> None:
    starts, columns, values = csr
    for row in range(first, stop):
        for entry in range(starts[row], starts[row + 1]):
            slot = cursors[columns[entry]]
            cursors[columns[entry]] = slot + 1
            out_rows[slot], out_values[slot] = row, values[entry]
