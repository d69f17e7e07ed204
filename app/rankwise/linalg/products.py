"""Products of a sparse matrix A with dense columns, in float32, sixteen columns to a sweep."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg import simd
from rankwise.linalg.jit import Matrix, OutMatrix, kernel
from rankwise.linalg.shards import entry_shards, map_shards, sum_shards
from rankwise.linalg.simd import LANES, aligned
from rankwise.linalg.sparse import Csr, SparseRows, Table

Dense = NDArray[np.floating]
_Panel = NDArray[np.float32]


MAX_NUMBERS = 2**23


def columns_at_once(rows: int) -> int:
    """How wide a dense factor may be, to take little memory here and on its way to a cluster."""
    return LANES * max(MAX_NUMBERS // LANES // max(rows, 1), 1)


def times(matrix: Table, dense: Dense) -> NDArray[np.float32]:
    """A X: (width, k) to (height, k)."""
    return matrix.stack(_times, dense)


def transposed_times(matrix: Table, dense: Dense) -> NDArray[np.float32]:
    """Aᵀ X: (height, k) to (width, k)."""
    step = columns_at_once(len(dense))
    blocks = (dense[:, first : first + step] for first in range(0, max(dense.shape[1], 1), step))
    return np.hstack([matrix.sum(_transposed_times, matrix.by_rows(block)) for block in blocks])


def gram_times(matrix: Table, dense: Dense) -> NDArray[np.float32]:
    """Aᵀ A X, reading each row once: (width, k) to (width, k)."""
    return matrix.sum(_gram_times, dense)


def _times(matrix: SparseRows, dense: Dense) -> NDArray[np.float32]:
    return _by_panels(partial(_gathered, matrix), dense, matrix.width, matrix.height)


def _transposed_times(matrix: SparseRows, dense: Dense) -> NDArray[np.float32]:
    return _by_panels(partial(_scattered, _scatter, matrix), dense, matrix.height, matrix.width)


def _gram_times(matrix: SparseRows, dense: Dense) -> NDArray[np.float32]:
    return _by_panels(partial(_scattered, _gather_scatter, matrix), dense, matrix.width, matrix.width)


def _by_panels(sweep: Callable[[_Panel], _Panel], dense: Dense, rows_in: int, rows_out: int) -> _Panel:
    if len(dense) != rows_in:
        raise ValueError(f"expected {rows_in} rows, got {len(dense)}")
    product = np.empty((rows_out, dense.shape[1]), np.float32)
    panel = aligned(rows_in, LANES)
    for first in range(0, dense.shape[1], LANES):
        used = min(LANES, dense.shape[1] - first)
        panel[:, :used] = dense[:, first : first + used]
        product[:, first : first + used] = sweep(panel)[:, :used]
    return product


def _gathered(matrix: SparseRows, panel: _Panel) -> _Panel:
    out = aligned(matrix.height, LANES)
    task = partial(_gather, matrix.csr, panel, out)
    map_shards(task, entry_shards(matrix.starts))
    return out


def _scattered(sweep: Callable[..., None], matrix: SparseRows, panel: _Panel) -> _Panel:
    """Each shard adds into a panel of its own, and the panels are summed in shard order."""

    def shard_sum(first: int, stop: int) -> _Panel:
        out = aligned(matrix.width, LANES)
        sweep(matrix.csr, panel, out, first, stop)
        return out

    return sum_shards(shard_sum, entry_shards(matrix.starts))


# Unsigned entry indices spare these loops numba's test for a negative index.


@kernel
def _gather(csr: Csr, panel: Matrix[np.float32], out: OutMatrix[np.float32], first: int, stop: int) -> None:
    starts, columns, values = csr
    for row in range(first, stop):
        total = simd.zeros()
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total = simd.add_scaled(total, values[entry], simd.load(panel, columns[entry]))
        simd.store(out, row, total)


@kernel
def _scatter(csr: Csr, panel: Matrix[np.float32], out: OutMatrix[np.float32], first: int, stop: int) -> None:
    starts, columns, values = csr
    for row in range(first, stop):
        source = simd.load(panel, row)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = columns[entry]
            simd.store(out, column, simd.add_scaled(simd.load(out, column), values[entry], source))


@kernel
def _gather_scatter(
    csr: Csr, panel: Matrix[np.float32], out: OutMatrix[np.float32], first: int, stop: int
) -> None:
    starts, columns, values = csr
    for row in range(first, stop):
        begin, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        total = simd.zeros()
        for entry in range(begin, end):
            total = simd.add_scaled(total, values[entry], simd.load(panel, columns[entry]))
        for entry in range(begin, end):
            column = columns[entry]
            simd.store(out, column, simd.add_scaled(simd.load(out, column), values[entry], total))


@dataclass(frozen=True)
class LinearMap:
    """A matrix that is sparse, or sparse plus low rank, seen only through its products. M = `sparse` +
    `left` `right`ᵀ, with `left` (height, k) and `right` (width, k); k may be 0."""

    sparse: Table
    left: NDArray[np.float64]
    right: NDArray[np.float64]

    @staticmethod
    def of(sparse: Table) -> "LinearMap":
        """The map of a plain sparse matrix."""
        return LinearMap(sparse, np.empty((sparse.height, 0)), np.empty((sparse.width, 0)))

    @cached_property
    def unit(self) -> float:
        """About the size of the largest cell."""
        lowest, highest = self.sparse.ends()
        low_rank = np.abs(self.left).max(axis=0, initial=0) @ np.abs(self.right).max(axis=0, initial=0)
        return float(max(highest, -lowest, low_rank)) or 1.0

    def transposed(self) -> "LinearMap":
        """Mᵀ."""
        return LinearMap(self.sparse.transposed(), self.right, self.left)

    def to_dense(self) -> NDArray[np.float64]:
        """M with every cell, for a small one."""
        return self.sparse.whole().to_dense() + self.left @ self.right.T

    def times(self, dense: Dense) -> NDArray[np.float32]:
        """M X: (width, k) to (height, k)."""
        product = times(self.sparse, dense)
        if self.left.size:
            product += self.left @ (self.right.T @ dense)
        return product

    def gram_times(self, dense: Dense) -> NDArray[np.float32]:
        """Mᵀ M X / `unit`², which stays within float32 whatever the unit: (width, k) to (width, k)."""
        if self.left.size:
            image = self.times(dense / self.unit)
            product = transposed_times(self.sparse, image)
            product += self.right @ (self.left.T @ image)
        else:
            product = gram_times(self.sparse, dense / self.unit)
        product /= self.unit
        return product
