"""The one solve: the posterior of each row's vector, given the other side's. It serves users and items,
in training and in fold-in."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model import lanes
from app.model.blocks import entry_blocks, map_blocks
from app.model.kernels import Matrix, OutMatrix, OutVector, Vector, kernel
from app.model.lanes import LANES, aligned_panel
from app.model.sparse import SparseRows

# Entries gathered at a time: few enough to stay in the first-level cache.
CHUNK = 64
# A row's noise is shrunk to the common one as if by this many ratings.
NOISE_SHRINKAGE = 20.0


@dataclass(frozen=True)
class Side:
    """Posteriors of all users or all items: `means` and `variances` (n, d), with the bias in column 0
    and d a multiple of 16. A rating's noise variance is its user's `noise` (n,) times its item's."""

    means: NDArray[np.float32]
    variances: NDArray[np.float32]
    noise: NDArray[np.float32]


def aligned(rows: int, size: int) -> NDArray[np.float32]:
    return aligned_panel(rows * size // LANES).reshape(rows, size)


def solve(
    rows: SparseRows,
    other: Side,
    prior_means: NDArray[np.float32],
    prior_variances: NDArray[np.float32],
    noise: NDArray[np.float32],
    common_noise: float,
    passes: int = 1,
) -> Side:
    """Each pass solves for a row's vector and then for its noise, starting from `noise` (n,).
    `prior_means` (n, d) is overwritten with the posterior means."""
    side = Side(prior_means, aligned(*prior_means.shape), noise.copy())
    size = len(prior_variances)

    def solve_block(first: int, stop: int) -> None:
        _solve_rows(
            *(rows.starts, rows.columns, rows.values, other.means, other.variances, other.noise),
            *(1 / prior_variances, common_noise, passes, side.means, side.variances, side.noise),
            *(aligned(2 * size + CHUNK + 4, size), first, stop),
        )

    map_blocks(solve_block, entry_blocks((rows.starts + size * np.arange(len(rows.starts))) * size))
    return side


# A matrix of d columns is addressed in tiles of 16 lanes, d / 16 to a row.


@kernel
def _add_gram(chunk: Matrix[np.float32], count: int, gram: OutMatrix[np.float32]) -> None:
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
def _normal_equations(
    columns: Vector[np.int32],
    values: Vector[np.float32],
    means: Matrix[np.float32],
    variances: Matrix[np.float32],
    noise: Vector[np.float32],
    chunk: OutMatrix[np.float32],
    gram: OutMatrix[np.float32],
    sums: OutMatrix[np.float32],
) -> float:
    """One row's E[XᵀWX] into `gram` and XᵀWy into `sums[0]`; returns E[yᵀWy]. X is the other side with
    its bias replaced by 1, y the ratings less that bias, and W the reciprocals of its noise."""
    size = len(gram)
    tiles, squares = size // LANES, 0.0
    gram.fill(0)
    sums.fill(0)
    for first in range(0, len(columns), CHUNK):
        count, total = min(CHUNK, len(columns) - first), np.float32(0)
        bias_sum = sums[0, 0]
        for slot in range(count):
            column = np.uint32(columns[first + slot])
            weight = np.float32(1) / noise[column]
            root, target = np.sqrt(weight), values[first + slot] - means[column, 0]
            for tile in range(tiles):
                mean = lanes.load(means, column * tiles + tile)
                variance = lanes.load(variances, column * tiles + tile)
                lanes.store(chunk, slot * tiles + tile, lanes.add_scaled(lanes.zeros(), root, mean))
                lanes.store(sums, tile, lanes.add_scaled(lanes.load(sums, tile), weight * target, mean))
                lanes.store(
                    sums, tiles + tile, lanes.add_scaled(lanes.load(sums, tiles + tile), weight, variance)
                )
            chunk[slot, 0] = root
            bias_sum += weight * target
            total += weight * target * target
        sums[0, 0] = bias_sum
        squares += total
        _add_gram(chunk, count, gram)
    for row in range(1, size):
        gram[row, row] += sums[1, row]
        for column in range(row // LANES * LANES):
            gram[column, row] = gram[row, column]
    return float(squares + sums[1, 0])


@kernel
def _invert(matrix: OutMatrix[np.float32], pivot_row: OutMatrix[np.float32]) -> None:
    """Gauss–Jordan in place, which a positive definite matrix allows without pivoting."""
    size = len(matrix)
    tiles = size // LANES
    factors = pivot_row[1]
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


@kernel
def _solve_rows(
    starts: Vector[np.int64],
    columns: Vector[np.int32],
    values: Vector[np.float32],
    other_means: Matrix[np.float32],
    other_variances: Matrix[np.float32],
    other_noise: Vector[np.float32],
    precisions: Vector[np.float32],
    common_noise: float,
    passes: int,
    means: OutMatrix[np.float32],
    variances: OutMatrix[np.float32],
    noise: OutVector[np.float32],
    scratch: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
    size = len(precisions)
    gram, covariance, chunk = scratch[:size], scratch[size : 2 * size], scratch[2 * size : -4]
    sums, spare = scratch[-4:-2], scratch[-2:]
    pull, target = np.empty(size, np.float32), np.empty(size, np.float32)
    for row in range(first, stop):
        begin, end = starts[row], starts[row + 1]
        squares = _normal_equations(
            columns[begin:end],
            values[begin:end],
            other_means,
            other_variances,
            other_noise,
            chunk,
            gram,
            sums,
        )
        for j in range(size):
            pull[j] = precisions[j] * means[row, j]
        for _ in range(passes):
            weight = np.float32(1) / noise[row]
            for j in range(size):
                for k in range(size):
                    covariance[j, k] = weight * gram[j, k]
                covariance[j, j] += precisions[j]
                target[j] = pull[j] + weight * sums[0, j]
            _invert(covariance, spare)
            error = squares
            for j in range(size):
                mean = np.float32(0)
                for k in range(size):
                    mean += covariance[j, k] * target[k]
                means[row, j], variances[row, j] = mean, covariance[j, j]
                # E‖y − Xm‖²_W, with the Gram matrix eliminated through the equations just solved.
                slack = mean * (pull[j] - precisions[j] * mean) + 1 - precisions[j] * covariance[j, j]
                error += slack * noise[row] - mean * sums[0, j]
            noise[row] = (max(error, 0.0) + NOISE_SHRINKAGE * common_noise) / (end - begin + NOISE_SHRINKAGE)
