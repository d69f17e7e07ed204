"""The one solve: the posterior of each row's factors, given the other side's.

It serves users and items, in training and in fold-in. Its small matrices are addressed in tiles of 16 lanes.
"""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise, starmap

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg import simd
from rankwise.linalg.jit import Matrix, OutMatrix, OutVector, Vector, inner_kernel, kernel
from rankwise.linalg.shards import entry_shards, sum_shards
from rankwise.linalg.simd import LANES, aligned
from rankwise.linalg.sparse import Csr, SparseRows, Table

# Entries gathered at a time: few enough to stay in the first-level cache.
CHUNK = 64
# A row's noise is shrunk to the common one as if by this many ratings.
NOISE_SHRINKAGE = 20

FactorArrays = tuple[Matrix[np.float32], Matrix[np.float32], Matrix[np.float32], Vector[np.float32]]
"""The fields of `Factors`, as kernels take them."""


@kernel
def add_gram(chunk: Matrix[np.float32], count: int, gram: OutMatrix[np.float32]) -> None:
    """Add XᵀX of the first `count` rows to the tiles on and below the diagonal, four rows at a time."""
    tiles = chunk.shape[1] // LANES
    for row in range(0, chunk.shape[1], 4):
        for tile in range(row // LANES + 1):
            at = row * tiles + tile
            a, b = simd.load(gram, at), simd.load(gram, at + tiles)
            c, d = simd.load(gram, at + 2 * tiles), simd.load(gram, at + 3 * tiles)
            for entry in range(count):
                x = simd.load(chunk, entry * tiles + tile)
                a = simd.add_scaled(a, chunk[entry, np.uint64(row)], x)
                b = simd.add_scaled(b, chunk[entry, np.uint64(row + 1)], x)
                c = simd.add_scaled(c, chunk[entry, np.uint64(row + 2)], x)
                d = simd.add_scaled(d, chunk[entry, np.uint64(row + 3)], x)
            simd.store(gram, at, a)
            simd.store(gram, at + tiles, b)
            simd.store(gram, at + 2 * tiles, c)
            simd.store(gram, at + 3 * tiles, d)


@kernel
def invert(matrix: OutMatrix[np.float32], factors: OutVector[np.float32]) -> None:
    """Invert a positive definite matrix in place, by Gauss–Jordan without pivoting. `factors` is scratch."""
    size = len(matrix)
    tiles = size // LANES
    for pivot in range(size):
        reciprocal = np.float32(1) / matrix[pivot, pivot]
        for row in range(size):
            factors[row] = -matrix[row, pivot] * reciprocal
        for tile in range(tiles):
            source = simd.load(matrix, pivot * tiles + tile)
            for row in range(size):
                at = row * tiles + tile
                simd.store(matrix, at, simd.add_scaled(simd.load(matrix, at), factors[row], source))
            simd.store(matrix, pivot * tiles + tile, simd.add_scaled(simd.zeros(), reciprocal, source))
        for row in range(size):
            matrix[row, pivot] = factors[row]
        matrix[pivot, pivot] = reciprocal


@dataclass(frozen=True)
class Factors:
    """Posteriors of all users or all items. `means` and `variances` are (n, d), with the bias in column 0
    and d a multiple of 16. The rows share one `correlation` (d, d), which predicts as well as a full
    covariance each, at a fraction of the cost. `confidence` (n,) weights a row's ratings in the other side's
    solve: it is the common noise's standard deviation over the row's own."""

    means: NDArray[np.float32]
    variances: NDArray[np.float32]
    correlation: NDArray[np.float32]
    confidence: NDArray[np.float32]


@dataclass(frozen=True)
class Solution:
    """The posteriors of some rows. `errors` (n,) are expected sums of squared errors, and `covariance` (d,
    d) the sum over the rows."""

    means: NDArray[np.float32]
    variances: NDArray[np.float32]
    errors: NDArray[np.float32]
    covariance: NDArray[np.float64]


def relative_noise(
    errors: NDArray[np.float32], counts: NDArray[np.int64], noise: float
) -> NDArray[np.float32]:
    """Each row's noise variance as a multiple of the common `noise`."""
    return ((errors / noise + NOISE_SHRINKAGE) / (counts + NOISE_SHRINKAGE)).astype(np.float32)


def solve(
    rows: Table, other: Factors, means: NDArray[np.float32], precision: NDArray[np.float32], noise: float
) -> Solution:
    """The posterior of every row. `means` (n, d) and `precision` (d, d) are the prior's. `means` is
    overwritten with the posterior's."""
    parts = rows.gather(_solve_partition, other, rows.by_rows(means), precision, noise)
    if len(rows.bounds) == 2:
        return next(parts)
    variances, errors, covariances = np.empty_like(means), np.empty(rows.height, np.float32), []
    for own, part in zip(starmap(slice, pairwise(rows.bounds)), parts, strict=True):
        means[own], variances[own], errors[own] = part.means, part.variances, part.errors
        covariances.append(part.covariance)
    return Solution(means, variances, errors, np.sum(covariances, axis=0))


def _solve_partition(
    rows: SparseRows, other: Factors, means: NDArray[np.float32], precision: NDArray[np.float32], noise: float
) -> Solution:
    size = len(precision)
    variances, errors = aligned(rows.height, size), np.empty(rows.height, np.float32)
    given = other.means, other.variances, other.correlation, other.confidence
    task = partial(_solve_rows, rows.csr, given, precision, noise, means, variances, errors)
    return Solution(means, variances, errors, sum_shards(task, solve_shards(rows.starts, size)))


def solve_shards(starts: NDArray[np.int64], size: int) -> list[int]:
    """Shards of equal work for solves of `size` factors. An inversion costs as much as 3 × size entries."""
    return entry_shards((starts + 3 * size * np.arange(len(starts))) * size)


@inner_kernel
def _normal_equations(
    columns: Vector[np.int32],
    values: Vector[np.float32],
    other: FactorArrays,
    chunk: OutMatrix[np.float32],
    gram: OutMatrix[np.float32],
    sums: OutMatrix[np.float32],
) -> float:
    """One row's E[XᵀWX] into `gram` and E[XᵀWy] into `sums[0]`; returns E[yᵀWy]. X is the other side with
    its bias replaced by 1, y the ratings less that bias, and W its confidence."""
    (means, variances, correlation, confidence), size = other, len(gram)
    tiles, squares, target_sum = size // LANES, 0.0, 0.0
    gram.fill(0)
    sums.fill(0)
    for first in range(0, len(columns), CHUNK):
        count = min(CHUNK, len(columns) - first)
        chunk_columns, chunk_values = columns[first:], values[first:]
        for tile in range(tiles):
            weighted, spread = simd.load(sums, tile), simd.load(sums, tiles + tile)
            for slot in range(count):
                column = chunk_columns[slot]
                weight, target = confidence[column], chunk_values[slot] - means[column, 0]
                mean, root = simd.load(means, column * tiles + tile), np.sqrt(weight)
                weighted = simd.add_scaled(weighted, weight * target, mean)
                spread = simd.add_scaled(spread, weight, simd.load(variances, column * tiles + tile))
                simd.store(chunk, slot * tiles + tile, simd.add_scaled(simd.zeros(), root, mean))
                if tile == 0:
                    chunk[slot, 0] = root
                    target_sum += weight * target
                    squares += weight * target * target
            simd.store(sums, tile, weighted)
            simd.store(sums, tiles + tile, spread)
        add_gram(chunk, count, gram)
    for j in range(size):
        sums[1, j] = np.sqrt(sums[1, j])
        for k in range(j // LANES * LANES):
            gram[k, j] = gram[j, k]
    # The other side's bias is part of y, and the 1 that stands in for it is certain.
    bias_spread, sums[1, 0], sums[0, 0] = sums[1, 0], 0, target_sum
    for j in range(size):
        spread_j = sums[1, j]
        sums[0, j] -= correlation[0, j] * bias_spread * spread_j
        for k in range(size):
            gram[j, k] += correlation[j, k] * spread_j * sums[1, k]
    return float(squares + bias_spread * bias_spread)


@inner_kernel
def solve_row(
    columns: Vector[np.int32],
    values: Vector[np.float32],
    other: FactorArrays,
    precision: Matrix[np.float32],
    noise: float,
    means: OutVector[np.float32],
    variances: OutVector[np.float32],
    covariance_sum: OutMatrix[np.float64],
    scratch: OutMatrix[np.float32],
) -> float:
    """Turn one row's prior `means` into its posterior's, and return its expected sum of squared errors.

    `scratch` is (d + CHUNK + 2, d).
    """
    size, weight = len(precision), np.float32(1 / noise)
    matrix, chunk, sums = scratch[:size], scratch[size:-2], scratch[-2:]
    error = _normal_equations(columns, values, other, chunk, matrix, sums)
    from_prior, target = chunk[0], chunk[1]
    for j in range(size):
        total = np.float32(0)
        for k in range(size):
            total += precision[j, k] * means[k]
            matrix[j, k] = weight * matrix[j, k] + precision[j, k]
        from_prior[j], target[j] = total, total + weight * sums[0, j]
    invert(matrix, sums[1])
    for j in range(size):
        total = np.float32(0)
        for k in range(size):
            total += matrix[j, k] * target[k]
            covariance_sum[j, k] += matrix[j, k]
        means[j], variances[j] = total, matrix[j, j]
    # E‖y − Xp‖², with the Gram matrix eliminated through the equations just solved.
    for j in range(size):
        mean, total = means[j], np.float32(0)
        for k in range(size):
            total += precision[j, k] * (mean * means[k] + matrix[j, k])
        error += noise * (1 + mean * from_prior[j] - total) - mean * sums[0, j]
    return max(error, 0.0)


@kernel
def _solve_rows(
    csr: Csr,
    other: FactorArrays,
    precision: Matrix[np.float32],
    noise: float,
    means: OutMatrix[np.float32],
    variances: OutMatrix[np.float32],
    errors: OutVector[np.float32],
    first: int,
    stop: int,
) -> NDArray[np.float64]:
    starts, columns, values = csr
    size = len(precision)
    covariance, scratch = np.zeros((size, size)), aligned(size + CHUNK + 2, size)
    for row in range(first, stop):
        begin, end = starts[row], starts[row + 1]
        errors[row] = solve_row(
            columns[begin:end],
            values[begin:end],
            other,
            precision,
            noise,
            means[row],
            variances[row],
            covariance,
            scratch,
        )
    return covariance
