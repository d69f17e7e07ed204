"""Threaded products of a sparse matrix A with dense columns, in float32, sixteen columns to a sweep."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.model.compute import lanes
from app.model.compute.blocks import entry_blocks, map_blocks
from app.model.compute.kernels import Matrix, OutMatrix, Vector, kernel
from app.model.compute.lanes import LANES, aligned_panel
from app.model.matrices.sparse import SparseRows

Dense = NDArray[np.floating]
_Panel = NDArray[np.float32]


def times(matrix: SparseRows, dense: Dense) -> NDArray[np.float32]:
    """A X: (width, k) to (height, k)."""
    return _by_panels(partial(_gathered, matrix), dense, matrix.width, matrix.height)


def transposed_times(matrix: SparseRows, dense: Dense) -> NDArray[np.float32]:
    """Aᵀ X: (height, k) to (width, k)."""
    return _by_panels(partial(_scattered, _scatter, matrix), dense, matrix.height, matrix.width)


def gram_times(matrix: SparseRows, dense: Dense) -> NDArray[np.float32]:
    """Aᵀ A X, reading each row once: (width, k) to (width, k)."""
    return _by_panels(partial(_scattered, _gather_scatter, matrix), dense, matrix.width, matrix.width)


def _by_panels(sweep: Callable[[_Panel], _Panel], dense: Dense, rows_in: int, rows_out: int) -> _Panel:
    if len(dense) != rows_in:
        raise ValueError(f"expected {rows_in} rows, got {len(dense)}")
    product = np.empty((rows_out, dense.shape[1]), np.float32)
    panel = aligned_panel(rows_in)
    for first in range(0, dense.shape[1], LANES):
        used = min(LANES, dense.shape[1] - first)
        panel[:, :used] = dense[:, first : first + used]
        product[:, first : first + used] = sweep(panel)[:, :used]
    return product


def _gathered(matrix: SparseRows, panel: _Panel) -> _Panel:
    out = aligned_panel(matrix.height)
    task = partial(_gather, matrix.starts, matrix.columns, matrix.values, panel, out)
    map_blocks(task, entry_blocks(matrix.starts))
    return out


def _scattered(sweep: Callable[..., None], matrix: SparseRows, panel: _Panel) -> _Panel:
    """Each block adds into a panel of its own, and the panels are summed in block order."""

    def block_sum(first: int, stop: int) -> _Panel:
        out = aligned_panel(matrix.width)
        sweep(matrix.starts, matrix.columns, matrix.values, panel, out, first, stop)
        return out

    total, *others = map_blocks(block_sum, entry_blocks(matrix.starts))
    for other in others:
        total += other
    return total


# Unsigned entry indices spare these loops numba's test for a negative index.


@kernel
def _gather(
    starts: Vector[np.int64],
    columns: Vector[np.int32],
    values: Vector[np.float32],
    panel: Matrix[np.float32],
    out: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
    for row in range(first, stop):
        total = lanes.zeros()
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total = lanes.add_scaled(total, values[entry], lanes.load(panel, columns[entry]))
        lanes.store(out, row, total)


@kernel
def _scatter(
    starts: Vector[np.int64],
    columns: Vector[np.int32],
    values: Vector[np.float32],
    panel: Matrix[np.float32],
    out: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
    for row in range(first, stop):
        source = lanes.load(panel, row)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            column = columns[entry]
            lanes.store(out, column, lanes.add_scaled(lanes.load(out, column), values[entry], source))


@kernel
def _gather_scatter(
    starts: Vector[np.int64],
    columns: Vector[np.int32],
    values: Vector[np.float32],
    panel: Matrix[np.float32],
    out: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
    for row in range(first, stop):
        begin, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        total = lanes.zeros()
        for entry in range(begin, end):
            total = lanes.add_scaled(total, values[entry], lanes.load(panel, columns[entry]))
        for entry in range(begin, end):
            column = columns[entry]
            lanes.store(out, column, lanes.add_scaled(lanes.load(out, column), values[entry], total))
