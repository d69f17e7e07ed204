"""What training carries from sweep to sweep, and where it starts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.compute.lanes import LANES
from app.model.imputation.biases import fit_biases
from app.model.imputation.solve import Side
from app.model.imputation.tiles import aligned
from app.model.matrices.products import gram_times, times
from app.model.matrices.sparse import SparseRows

POWER_STEPS = 3
# In standardised ratings: generous, since sweeps shrink a factor far sooner than they grow one.
START_SPREAD, START_VARIANCE, START_NOISE = 0.3, 0.05, 0.7


@dataclass(frozen=True)
class Belief:
    """One side's posteriors, and the sum of their covariances (d, d), which its prior is learnt from."""

    side: Side
    covariance: NDArray[np.float64]


@dataclass(frozen=True)
class Posterior:
    users: Belief
    items: Belief
    noise: float


def cold_start(ratings: SparseRows, rank: int) -> Posterior:
    """Plain biases, and factors along the leading singular directions of what the biases leave."""
    biases = fit_biases(ratings)
    residuals = ratings.values - np.repeat(biases.users.astype(np.float32), ratings.counts)
    residuals -= biases.items.astype(np.float32)[ratings.columns]
    left, right = _rough_directions(ratings.with_values(residuals), rank)
    return Posterior(_belief(biases.users, left), _belief(biases.items, right), START_NOISE)


def _rough_directions(matrix: SparseRows, rank: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """A few steps of subspace iteration. The sweeps move on from here, so a converged SVD would be waste."""
    right = np.random.default_rng(0).standard_normal((matrix.width, rank), np.float32)
    for _ in range(POWER_STEPS):
        right = np.linalg.qr(gram_times(matrix, right)).Q
    left = times(matrix, right)
    squares, rotation = np.linalg.eigh(left.T @ left)
    left = left @ rotation
    left /= np.sqrt(np.maximum(squares, 1e-6 * squares[-1] + 1e-12))
    return left, right @ rotation


def _belief(biases: NDArray[np.float64], directions: NDArray[np.float32]) -> Belief:
    """Columns beyond the rank only fill the last tile. They start at 0, and no solve moves them."""
    count, rank = directions.shape
    size = (rank // LANES + 1) * LANES
    means, variances = aligned(count, size), aligned(count, size)
    means[:, 0], means[:, 1 : rank + 1] = biases, directions * (START_SPREAD * count**0.5)
    variances[:, : rank + 1] = START_VARIANCE
    side = Side(means, variances, np.eye(size, dtype=np.float32), np.ones(count, np.float32))
    return Belief(side, np.diag(variances.sum(axis=0, dtype=np.float64)))
