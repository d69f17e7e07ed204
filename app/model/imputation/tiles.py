"""Small dense matrices of d columns, addressed in tiles of 16 lanes, d / 16 to a row."""

import numpy as np
from numpy.typing import NDArray

from app.model.compute import lanes
from app.model.compute.kernels import Matrix, OutMatrix, OutVector, kernel
from app.model.compute.lanes import LANES, aligned_panel


def aligned(rows: int, size: int) -> NDArray[np.float32]:
    """Zeros of shape (rows, size) in which no tile straddles two cache lines."""
    return aligned_panel(rows * size // LANES).reshape(rows, size)


@kernel
def add_gram(chunk: Matrix[np.float32], count: int, gram: OutMatrix[np.float32]) -> None:
    """Add XᵀX of the first `count` rows to the tiles on and below the diagonal, four rows at a time."""
    tiles = chunk.shape[1] // LANES
    for row in range(0, chunk.shape[1], 4):
        for tile in range(row // LANES + 1):
            at = row * tiles + tile
            a, b = lanes.load(gram, at), lanes.load(gram, at + tiles)
            c, d = lanes.load(gram, at + 2 * tiles), lanes.load(gram, at + 3 * tiles)
            for entry in range(count):
                x = lanes.load(chunk, entry * tiles + tile)
                a = lanes.add_scaled(a, chunk[entry, np.uint64(row)], x)
                b = lanes.add_scaled(b, chunk[entry, np.uint64(row + 1)], x)
                c = lanes.add_scaled(c, chunk[entry, np.uint64(row + 2)], x)
                d = lanes.add_scaled(d, chunk[entry, np.uint64(row + 3)], x)
            lanes.store(gram, at, a)
            lanes.store(gram, at + tiles, b)
            lanes.store(gram, at + 2 * tiles, c)
            lanes.store(gram, at + 3 * tiles, d)


@kernel
def invert(matrix: OutMatrix[np.float32], factors: OutVector[np.float32]) -> None:
    """Gauss–Jordan in place: a positive definite matrix needs no pivoting. `factors` is scratch."""
    size = len(matrix)
    tiles = size // LANES
    for pivot in range(size):
        reciprocal = np.float32(1) / matrix[pivot, pivot]
        for row in range(size):
            factors[row] = -matrix[row, pivot] * reciprocal
        for tile in range(tiles):
            source = lanes.load(matrix, pivot * tiles + tile)
            for row in range(size):
                at = row * tiles + tile
                lanes.store(matrix, at, lanes.add_scaled(lanes.load(matrix, at), factors[row], source))
            lanes.store(matrix, pivot * tiles + tile, lanes.add_scaled(lanes.zeros(), reciprocal, source))
        for row in range(size):
            matrix[row, pivot] = factors[row]
        matrix[pivot, pivot] = reciprocal
