"""Where training starts: from biases and a rough SVD, or from the previous model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import ABSENT
from app.linalg.products import gram_times, times
from app.linalg.simd import LANES, aligned
from app.linalg.sparse import SparseRows
from app.models.bayesian.model import Bayesian
from app.models.bayesian.solve import Factors
from app.models.biases import fit_biases

POWER_STEPS = 3
# In standardised ratings: generous, since sweeps shrink a factor far sooner than they grow one.
START_SPREAD, START_VARIANCE, START_NOISE = 0.3, 0.05, 0.7


@dataclass(frozen=True)
class SidePosterior:
    """One side's posteriors, and the sum of their covariances (d, d), which its prior is learnt from."""

    side: Factors
    covariance: NDArray[np.float64]


@dataclass(frozen=True)
class Posterior:
    """What training carries from sweep to sweep."""

    users: SidePosterior
    items: SidePosterior
    noise: float


def cold_start(ratings: SparseRows, rank: int) -> Posterior:
    """Plain biases, and factors along the leading singular directions of what the biases leave."""
    biases = fit_biases(ratings)
    residuals = ratings.values - np.repeat(biases.users.astype(np.float32), ratings.counts)
    residuals -= biases.items.astype(np.float32)[ratings.columns]
    left, right = _rough_directions(ratings.with_values(residuals), rank)
    return Posterior(_starting_side(biases.users, left), _starting_side(biases.items, right), START_NOISE)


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


def _starting_side(biases: NDArray[np.float64], directions: NDArray[np.float32]) -> SidePosterior:
    """Columns beyond the rank only fill the last tile. They start at 0, and no solve moves them."""
    count, rank = directions.shape
    size = (rank // LANES + 1) * LANES
    means, variances = aligned(count, size), aligned(count, size)
    means[:, 0], means[:, 1 : rank + 1] = biases, directions * (START_SPREAD * count**0.5)
    variances[:, : rank + 1] = START_VARIANCE
    side = Factors(means, variances, np.eye(size, dtype=np.float32), np.ones(count, np.float32))
    return SidePosterior(side, np.diag(variances.sum(axis=0, dtype=np.float64)))


def warm_start(
    model: Bayesian, user_factors: NDArray[np.float32], users: NDArray[np.int32], items: NDArray[np.int32]
) -> Posterior:
    """The posterior that a fitted model implies for a table with a few more ratings. `users` and `items`
    give the model's row for each of the table's, or ABSENT for a newcomer."""
    size = model.items.means.shape[1]
    # A model does not keep the users' correlation. The first sweep learns it again.
    uncorrelated, confidence = np.eye(size, dtype=np.float32), (user_factors[:, -1] / model.noise) ** -0.5
    user_side = Factors(user_factors[:, :size], user_factors[:, size : 2 * size], uncorrelated, confidence)
    return Posterior(_rearranged(user_side, users), _rearranged(model.items, items), model.noise)


def _rearranged(side: Factors, rows: NDArray[np.int32]) -> SidePosterior:
    """A newcomer starts as the average row, and is as uncertain as the rows are various."""
    size, new = side.means.shape[1], rows == ABSENT
    means, variances, confidence = aligned(len(rows), size), aligned(len(rows), size), side.confidence[rows]
    means[:], variances[:] = side.means[rows], side.variances[rows]
    means[new], confidence[new] = side.means.mean(axis=0), 1
    variances[new] = side.variances.mean(axis=0) + side.means.var(axis=0)
    spreads = np.sqrt(variances.sum(axis=0, dtype=np.float64))
    covariance = side.correlation * np.outer(spreads, spreads)
    return SidePosterior(Factors(means, variances, side.correlation.copy(), confidence), covariance)
