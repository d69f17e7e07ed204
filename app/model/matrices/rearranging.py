"""Builds one table of sparse rows from others."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.model.compute.kernels import Vector, kernel
from app.model.matrices.sparse import SparseRows, checked_indices


def stacked(parts: Sequence[SparseRows]) -> SparseRows:
    """One below the other. They have the same width."""
    starts = np.cumsum(np.concatenate([[0], *(part.counts for part in parts)]))
    columns, values = np.concatenate([p.columns for p in parts]), np.concatenate([p.values for p in parts])
    return SparseRows(starts, columns, values, parts[0].width)


def overlaid(
    base: SparseRows, rows: NDArray[np.int32], columns: NDArray[np.int32], top: SparseRows
) -> SparseRows:
    """`top`, with its gaps filled from `base`. Row r lies over `rows[r]` of `base`, and column c of `base`
    becomes `columns[c]`, which ascend. In both, -1 stands for none."""
    if len(rows) != top.height or len(columns) != base.width:
        raise ValueError("expected a row for each of top's, and a column for each of base's")
    maps = checked_indices(rows, base.height, lowest=-1), checked_indices(columns, top.width, lowest=-1)
    merged = _overlay(base.starts, base.columns, base.values, *maps, top.starts, top.columns, top.values)
    return SparseRows(*merged, top.width)


@kernel
def _overlay(
    base_starts: Vector[np.int64],
    base_columns: Vector[np.int32],
    base_values: Vector[np.float32],
    base_rows: Vector[np.int32],
    renumbered: Vector[np.int32],
    top_starts: Vector[np.int64],
    top_columns: Vector[np.int32],
    top_values: Vector[np.float32],
) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[np.float32]]:
    room = len(top_columns)
    for under in base_rows:
        room += base_starts[under + 1] - base_starts[under] if under >= 0 else 0
    starts, columns = np.zeros(len(top_starts), np.int64), np.empty(room, np.int32)
    values, used = np.empty(room, np.float32), 0
    for row, under in enumerate(base_rows):
        old, old_stop = (base_starts[under], base_starts[under + 1]) if under >= 0 else (0, 0)
        new, new_stop = top_starts[row], top_starts[row + 1]
        while old < old_stop or new < new_stop:
            column = renumbered[base_columns[old]] if old < old_stop else 2**31
            if new < new_stop and top_columns[new] <= column:
                old += top_columns[new] == column
                columns[used], values[used] = top_columns[new], top_values[new]
                new, used = new + 1, used + 1
            else:
                columns[used], values[used] = column, base_values[old]
                old, used = old + 1, used + (column >= 0)
        starts[row + 1] = used
    return starts, columns[:used], values[:used]
