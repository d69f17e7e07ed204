"""Variational Bayes: from a cold or a warm start, alternate the solve over items and users, learning the
priors."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rankwise.data.scale import Scale, observed_scale
from rankwise.linalg.jit import Matrix, OutMatrix, Vector, kernel
from rankwise.linalg.products import gram_times, times
from rankwise.linalg.shards import entry_shards, map_shards, single_threaded_blas
from rankwise.linalg.simd import LANES, aligned
from rankwise.linalg.sparse import SparseRows, Table
from rankwise.models.interaction_svd import FEATURE_RANK, InteractionSvd
from rankwise.models.ratings.bayesian.model import Bayesian, Prior, item_embeddings, prior_features
from rankwise.models.ratings.bayesian.solve import Factors, relative_noise, solve
from rankwise.models.ratings.biases import fit_biases

POWER_STEPS = 3
# In standardised ratings: generous, since sweeps shrink a factor far sooner than they grow one.
START_SPREAD, START_VARIANCE, START_NOISE = 0.3, 0.05, 0.7
# In ratings per row of users and items together.
DENSE_FROM = 12
# A solve's cost grows with the cube of the rank.
MAX_RANK = 63
# Alternating solves creep along a valley, so each step is carried this much further.
MOMENTUM = 0.5
ROWS_PER_STEP = 10_000  # or this step's temporaries would be the peak of a fit's memory
USER_RIDGE, ITEM_RIDGE = 10.0, 1.0
# Keeps the systems well conditioned in float32 when the ratings can be fitted exactly.
MIN_NOISE, MIN_VARIANCE = 1e-3, 1e-5
ROWS_PER_FEATURE = 16
# The least active users are this share of all, and no fewer than this many.
LEAST_ACTIVE_SHARE, MIN_LEAST_ACTIVE = 0.1, 20
# Of the users whose one rating is of the same item, so many count among those.
MAX_ALIKE = 5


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


def cold_start(ratings: Table, rank: int) -> Posterior:
    """Plain biases, and factors along the leading singular directions of what the biases leave."""
    biases = fit_biases(ratings)
    left, right = _rough_directions(
        ratings.map(_residuals, ratings.by_rows(biases.users), biases.items), rank
    )
    return Posterior(_starting_side(biases.users, left), _starting_side(biases.items, right), START_NOISE)


def _residuals(ratings: SparseRows, users: NDArray[np.float64], items: NDArray[np.float64]) -> SparseRows:
    residuals = ratings.values - np.repeat(users.astype(np.float32), ratings.counts)
    residuals -= items.astype(np.float32)[ratings.columns]
    return ratings.with_values(residuals)


def _rough_directions(matrix: Table, rank: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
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


@dataclass(frozen=True)
class Schedule:
    """How large a model to fit, and for how long."""

    rank: int
    cold_sweeps: int
    warm_sweeps: int


# A sparse table supports fewer factors, and its priors, which then matter most, settle slowly.
# With the bias, each rank fills whole tiles.
SPARSE, DENSE = Schedule(15, 12, 4), Schedule(31, 6, 3)
# With millions of ratings the priors hardly matter, and the sweeps settle sooner.
LARGE, LARGE_FROM = Schedule(31, 5, 2), 5_000_000


def fit_bayesian(
    ratings: Table,
    svd: InteractionSvd,
    rank: int | None,
    start: Posterior | None = None,
    sweeps: int | None = None,
) -> tuple[Bayesian, Posterior]:
    """The model, and the posterior that a fit of the same shape and rank can `start` from."""
    schedule = _schedule_for(ratings)
    rank = min(rank or schedule.rank, MAX_RANK, ratings.height, ratings.width)
    scale = observed_scale(ratings)
    by_user = ratings.map(_standardised, scale)
    item_features = np.ascontiguousarray(svd.item_vectors[:, : _feature_rank(ratings.height)])
    user_vectors = svd.user_vectors[:, : _feature_rank(ratings.width)]
    least = _least_count(ratings)
    with single_threaded_blas():
        posterior = start or cold_start(by_user, rank)
        users, items, noise = posterior.users, posterior.items, posterior.noise
        del posterior  # Lets the first sweep free a cold start.
        user_priors = _PriorRegression(by_user, item_features, USER_RIDGE, least)
        by_item = by_user.transposed()
        item_priors = _PriorRegression(by_item, user_vectors, ITEM_RIDGE, least_count=1)
        sweeps = sweeps or (schedule.warm_sweeps if start else schedule.cold_sweeps)
        for sweep in range(sweeps):
            momentum = MOMENTUM if (start or sweep > 0) and sweep < sweeps - 1 else 0
            items, noise = _updated(items, by_item, users.side, item_priors, noise, momentum)
            users, noise = _updated(users, by_user, items.side, user_priors, noise, momentum)
        user_prior = user_priors.fit(users.side.means, users.covariance)
        served_items = _with_unseen(items.side, item_priors.fit(items.side.means, items.covariance))
    model = Bayesian(rank, scale, served_items, item_features, user_prior, noise, item_embeddings(svd), least)
    return model, Posterior(users, items, noise)


def _schedule_for(ratings: Table) -> Schedule:
    """Items with one rater are left out, since they show no taste, and one user can add any number."""
    support = ratings.column_counts()
    shared = support[support > 1]
    if shared.sum() < DENSE_FROM * (ratings.height + len(shared)):
        return SPARSE
    return LARGE if ratings.size >= LARGE_FROM else DENSE


def _least_count(ratings: Table) -> int:
    """The geometric mean of the least active users' counts. Below it, too few users show what a count says
    of a user. It is a mean, since a minimum would let one user change what every newcomer is told. A crowd
    that rated one item alone, as a tracking bug makes, tells of that item and not of newcomers."""
    sole_raters = np.minimum(ratings.sum(_sole_raters), MAX_ALIKE).sum()
    counts = np.append(np.ones(sole_raters, np.int64), np.sort(ratings.counts[ratings.counts > 1]))
    least_active = counts[: max(int(LEAST_ACTIVE_SHARE * len(counts)), MIN_LEAST_ACTIVE)]
    return round(float(np.exp(np.log(least_active).mean()))) if len(counts) else 1


def _sole_raters(ratings: SparseRows) -> NDArray[np.int64]:
    """For each item: the users who rated it and no other."""
    return np.bincount(ratings.columns[ratings.starts[:-1][ratings.counts == 1]], minlength=ratings.width)


def _standardised(ratings: SparseRows, scale: Scale) -> SparseRows:
    return ratings.with_values(scale.standardised(ratings.values))


def _feature_rank(rows: int) -> int:
    """How many directions of the interaction SVD a regression over this many rows can afford."""
    return min(FEATURE_RANK, rows // ROWS_PER_FEATURE)


class _PriorRegression:
    """Learns a prior by ridge regression of the rows' posteriors on their features, so that it knows whom
    an item drew, or what a user chose to rate."""

    def __init__(self, rows: Table, vectors: NDArray[np.float32], ridge: float, least_count: int) -> None:
        self.features = features = rows.stack(_features, np.ascontiguousarray(vectors), least_count)
        gram = (features.T @ features).astype(np.float64)
        # The vectors are as long as the table makes them, so their penalty follows their mean square.
        penalties = np.ones(len(gram))
        penalties[:-2] = ridge * gram.diagonal()[:-2].sum() / len(features) or 1
        self._inverse = np.linalg.inv(gram + np.diag(penalties))

    def fit(self, means: NDArray[np.float32], covariance_sum: NDArray[np.float64]) -> Prior:
        """From posterior `means` (n, d) and the sum of the posterior covariances (d, d)."""
        weights = (self._inverse @ (self.features.T @ means)).astype(np.float32)
        misses = self.features @ weights
        misses -= means
        covariance = (misses.T @ misses + covariance_sum) / len(means)
        precision = np.linalg.inv(covariance + MIN_VARIANCE * np.eye(len(covariance)))
        return Prior(weights, precision.astype(np.float32))


def _features(rows: SparseRows, vectors: NDArray[np.float32], least_count: int) -> NDArray[np.float32]:
    features = np.empty((rows.height, vectors.shape[1] + 2), np.float32)
    map_shards(
        partial(_fill_features, rows.starts, rows.columns, vectors, least_count, features),
        entry_shards(rows.starts),
    )
    return features


@kernel
def _fill_features(
    starts: Vector[np.int64],
    columns: Vector[np.int32],
    vectors: Matrix[np.float32],
    least_count: int,
    features: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
    for row in range(first, stop):
        prior_features(columns[starts[row] : starts[row + 1]], vectors, least_count, features[row])


def _updated(
    posterior: SidePosterior,
    rows: Table,
    other: Factors,
    priors: _PriorRegression,
    noise: float,
    momentum: float,
) -> tuple[SidePosterior, float]:
    """Half a sweep: one side's prior, its posteriors, and then the common noise."""
    prior = priors.fit(posterior.side.means, posterior.covariance)
    expected = np.matmul(priors.features, prior.weights, out=aligned(rows.height, len(prior.precision)))
    solution = solve(rows, other, expected, prior.precision, noise)
    means, counts, entries = solution.means, rows.counts, rows.size
    for first in range(0, len(means) if momentum else 0, ROWS_PER_STEP):
        block = slice(first, first + ROWS_PER_STEP)
        means[block] += momentum * (means[block] - posterior.side.means[block])
    noise = max(float(solution.errors.sum(dtype=np.float64)) / max(entries, 1), MIN_NOISE)
    confidence = relative_noise(solution.errors, counts, noise) ** -0.5
    confidence /= float(confidence @ counts) / entries if entries else 1
    spreads = np.sqrt(solution.covariance.diagonal())
    correlation = (solution.covariance / np.outer(spreads, spreads)).astype(np.float32)
    return SidePosterior(
        Factors(means, solution.variances, correlation, confidence), solution.covariance
    ), noise


def _with_unseen(items: Factors, prior: Prior) -> Factors:
    """Append the item that nobody has rated. Its only feature is the constant, and it keeps its prior."""

    def appended(rows: NDArray[np.float32], last: NDArray[np.floating]) -> NDArray[np.float32]:
        return np.concatenate([rows, last[None]], out=aligned(len(rows) + 1, len(last)))

    return Factors(
        appended(items.means, prior.weights[-1]),
        appended(items.variances, np.linalg.inv(prior.precision).diagonal()),
        items.correlation,
        np.append(items.confidence, np.float32(1)),
    )
