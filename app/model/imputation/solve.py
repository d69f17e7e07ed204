"""The one solve: the posterior of each row's vector, given the other side's. It serves users and items,
in training and in fold-in."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.compute import lanes
from app.model.compute.blocks import entry_blocks, map_blocks
from app.model.compute.kernels import Matrix, OutMatrix, OutVector, Vector, kernel
from app.model.compute.lanes import LANES
from app.model.imputation.tiles import add_gram, aligned, invert
from app.model.matrices.sparse import SparseRows

# Entries gathered at a time: few enough to stay in the first-level cache.
CHUNK = 64
# A row's noise is shrunk to the common one as if by this many ratings.
NOISE_SHRINKAGE = 20


@dataclass(frozen=True)
class Side:
    """Posteriors of all users or all items. `means` and `variances` are (n, d), with the bias in column 0
    and d a multiple of 16. The rows share one `correlation` (d, d), which predicts as well as a full
    covariance each, at a fraction of the cost. `trust` (n,) weights a row's ratings in the other side's
    solve: it is the common noise's standard deviation over the row's own."""

    means: NDArray[np.float32]
    variances: NDArray[np.float32]
    correlation: NDArray[np.float32]
    trust: NDArray[np.float32]


@dataclass(frozen=True)
class Solution:
    """`errors` (n,) are expected sums of squared errors, and `covariance` (d, d) the sum over the rows."""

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
    rows: SparseRows, other: Side, means: NDArray[np.float32], precision: NDArray[np.float32], noise: float
) -> Solution:
    """`means` (n, d) and `precision` (d, d) are the prior's. `means` is overwritten with the posterior's."""
    size = len(precision)
    variances, errors = aligned(rows.height, size), np.empty(rows.height, np.float32)
    entries, outputs = (rows.starts, rows.columns, rows.values), (means, variances, errors)
    given = other.means, other.variances, other.correlation, other.trust

    def solve_block(first: int, stop: int) -> NDArray[np.float64]:
        covariance = np.zeros((size, size))
        scratch = aligned(size + CHUNK + 2, size)
        _solve_rows(*entries, *given, precision, noise, *outputs, covariance, scratch, first, stop)
        return covariance

    # Inverting a row's matrix costs about as much as gathering 3d entries.
    work = (rows.starts + 3 * size * np.arange(rows.height + 1)) * size
    return Solution(means, variances, errors, np.sum(map_blocks(solve_block, entry_blocks(work)), axis=0))


@kernel
def _normal_equations(
    columns: Vector[np.int32],
    values: Vector[np.float32],
    means: Matrix[np.float32],
    variances: Matrix[np.float32],
    correlation: Matrix[np.float32],
    trust: Vector[np.float32],
    chunk: OutMatrix[np.float32],
    gram: OutMatrix[np.float32],
    sums: OutMatrix[np.float32],
) -> float:
    """One row's E[XᵀWX] into `gram` and E[XᵀWy] into `sums[0]`; returns E[yᵀWy]. X is the other side with
    its bias replaced by 1, y the ratings less that bias, and W its trust."""
    size = len(gram)
    tiles, squares, target_sum = size // LANES, 0.0, 0.0
    gram.fill(0)
    sums.fill(0)
    for first in range(0, len(columns), CHUNK):
        count = min(CHUNK, len(columns) - first)
        chunk_columns, chunk_values = columns[first:], values[first:]
        for tile in range(tiles):
            pull, spread = lanes.load(sums, tile), lanes.load(sums, tiles + tile)
            for slot in range(count):
                column = chunk_columns[slot]
                weight, target = trust[column], chunk_values[slot] - means[column, 0]
                mean, root = lanes.load(means, column * tiles + tile), np.sqrt(weight)
                pull = lanes.add_scaled(pull, weight * target, mean)
                spread = lanes.add_scaled(spread, weight, lanes.load(variances, column * tiles + tile))
                lanes.store(chunk, slot * tiles + tile, lanes.add_scaled(lanes.zeros(), root, mean))
                if tile == 0:
                    chunk[slot, 0] = root
                    target_sum += weight * target
                    squares += weight * target * target
            lanes.store(sums, tile, pull)
            lanes.store(sums, tiles + tile, spread)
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


@kernel
def _solve_rows(
    starts: Vector[np.int64],
    columns: Vector[np.int32],
    values: Vector[np.float32],
    other_means: Matrix[np.float32],
    other_variances: Matrix[np.float32],
    correlation: Matrix[np.float32],
    trust: Vector[np.float32],
    precision: Matrix[np.float32],
    noise: float,
    means: OutMatrix[np.float32],
    variances: OutMatrix[np.float32],
    errors: OutVector[np.float32],
    covariance_sum: OutMatrix[np.float64],
    scratch: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
    size, weight = len(precision), np.float32(1 / noise)
    matrix, chunk, sums = scratch[:size], scratch[size:-2], scratch[-2:]
    pull, target = np.empty(size, np.float32), np.empty(size, np.float32)
    for row in range(first, stop):
        begin, end = starts[row], starts[row + 1]
        error = _normal_equations(
            columns[begin:end],
            values[begin:end],
            other_means,
            other_variances,
            correlation,
            trust,
            chunk,
            matrix,
            sums,
        )
        for j in range(size):
            total = np.float32(0)
            for k in range(size):
                total += precision[j, k] * means[row, k]
                matrix[j, k] = weight * matrix[j, k] + precision[j, k]
            pull[j], target[j] = total, total + weight * sums[0, j]
        invert(matrix, sums[1])
        for j in range(size):
            total = np.float32(0)
            for k in range(size):
                total += matrix[j, k] * target[k]
                covariance_sum[j, k] += matrix[j, k]
            means[row, j], variances[row, j] = total, matrix[j, j]
        # E‖y − Xp‖², with the Gram matrix eliminated through the equations just solved.
        for j in range(size):
            mean, total = means[row, j], np.float32(0)
            for k in range(size):
                total += precision[j, k] * (mean * means[row, k] + matrix[j, k])
            error += noise * (1 + mean * pull[j] - total) - mean * sums[0, j]
        errors[row] = max(error, 0.0)
