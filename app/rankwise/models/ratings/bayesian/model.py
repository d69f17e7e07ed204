"""The fitted Bayesian model: folding a user in, and predicting their ratings.

A user's factors are one row: the posterior means (d,), their variances (d,), the residual profile (≤ 32,)
and the noise variance. The residual profile is an item-neighbour correction in low-rank form: a user who
beat the prediction on some items tends to beat it on items that draw the same audience.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.scale import Scale
from rankwise.data.timeline import steps_back
from rankwise.linalg.jit import Matrix, OutMatrix, OutVector, Vector, inner_kernel, kernel, read_only
from rankwise.linalg.simd import aligned, prefetch
from rankwise.linalg.sparse import Csr
from rankwise.linalg.svd import reciprocals
from rankwise.models.interaction_svd import InteractionSvd
from rankwise.models.ratings.bayesian.solve import CHUNK, NOISE_SHRINKAGE, Factors, solve_row
from rankwise.timestamps import UNDATED

EMBEDDING_RANK = 32
# A residual profile is shrunk as if by this many more ratings that were predicted exactly.
PROFILE_SHRINKAGE = 50
# Far above what real ratings ask for. It stops corrections that are mere rounding from being magnified.
MAX_RESIDUAL_WEIGHT = 20
# A user's drift is the mean of their latest residuals, which fade over this many steps, shrunk as if by
# DRIFT_SHRINKAGE more.
DRIFT_STEPS, DRIFT_SHRINKAGE = 8, 5


@dataclass(frozen=True)
class Prior:
    """A row's factors are normal around its features times `weights` (f, d), with `precision` (d, d)."""

    weights: NDArray[np.float32]
    precision: NDArray[np.float32]


class Predictor(NamedTuple):
    """The part of a model that turns a user's factors into ratings, in a form that kernels take."""

    means: Matrix[np.float32]
    variances: Matrix[np.float32]
    confidence: Vector[np.float32]
    embeddings: Matrix[np.float32]
    residual_weight: float
    centre: float
    unit: float


class UserPrior(NamedTuple):
    """What folding a user in needs besides the Predictor, in a form that kernels take."""

    item_features: Matrix[np.float32]
    least_count: int
    weights: Matrix[np.float32]
    precision: Matrix[np.float32]
    correlation: Matrix[np.float32]
    noise: float


@dataclass(frozen=True)
class Bayesian:
    """A model of ratings standardised by `scale`. The last row of `items` is the unseen item."""

    rank: int
    scale: Scale
    items: Factors
    item_features: NDArray[np.float32]
    user_prior: Prior
    noise: float
    item_embeddings: NDArray[np.float32]
    least_count: int
    """How many ratings the least active users have. The prior's trend in the count stops there."""
    residual_weight: float = 0.0
    drift_weight: float = 0.0
    """How much of a user's drift is added to their bias."""

    @cached_property
    def predictor(self) -> Predictor:
        """The arrays that `moments` reads."""
        by_item = self.items.means, self.items.variances, self.items.confidence, self.item_embeddings
        means, variances, confidence, embeddings = map(read_only, by_item)
        standard = self.scale.centre, self.scale.unit
        return Predictor(means, variances, confidence, embeddings, self.residual_weight, *standard)

    @cached_property
    def prior(self) -> UserPrior:
        """The arrays that `fold_in_rows` reads."""
        matrices = self.user_prior.weights, self.user_prior.precision, self.items.correlation
        weights, precision, correlation = map(read_only, matrices)
        features = read_only(self.item_features)
        return UserPrior(features, self.least_count, weights, precision, correlation, self.noise)

    @property
    def tastes(self) -> NDArray[np.float32]:
        """Each item's factors without its bias."""
        return self.items.means[:-1, 1:]

    @cached_property
    def factor_count(self) -> int:
        """The length of a user's factors."""
        return 2 * len(self.user_prior.precision) + int(self.item_embeddings.shape[1]) + 1


def item_embeddings(svd: InteractionSvd) -> NDArray[np.float32]:
    """Unit vectors (items + 1, ≤ 32) whose products are similarities; 0 for the last, unseen item.

    The first singular direction is only popularity, and is left out.
    """
    kept = slice(1, 1 + EMBEDDING_RANK)
    vectors = svd.item_vectors[:, kept] * np.sqrt(svd.values[kept])
    embeddings = np.zeros((len(vectors) + 1, vectors.shape[1]), np.float32)
    lengths = np.linalg.norm(vectors, axis=1)
    # An item outside the span of these directions has only rounding for a vector.
    real = np.where(lengths > 1e-4 * lengths.max(initial=0), lengths, 0)
    embeddings[:-1] = vectors * reciprocals(real)[:, None]
    return embeddings


def residual_weight(errors: NDArray[np.float64], corrections: NDArray[np.float64]) -> float:
    """The least-squares weight of held-out `corrections`, less its standard error, and never negative."""
    length = float(np.linalg.norm(corrections))
    if length == 0:
        return 0.0
    return float(np.clip((errors @ corrections / length - errors.std()) / length, 0, MAX_RESIDUAL_WEIGHT))


@inner_kernel
def prior_features(
    columns: Vector[np.int32], vectors: Matrix[np.float32], least_count: int, out: OutVector[np.float32]
) -> None:
    """What a row's prior depends on (f,): the `vectors` of its columns over √count, its log count, and 1."""
    out[:] = 0
    for column in columns:
        for k in range(vectors.shape[1]):
            out[k] += vectors[np.uint32(column), k]
    count = max(len(columns), 1)
    out /= np.float32(np.sqrt(count))
    out[-2], out[-1] = np.log(max(count, least_count)), 1


@inner_kernel
def _add_residuals(
    predictor: Predictor,
    items: Vector[np.int32],
    values: Vector[np.float32],
    user: Vector[np.float32],
    profile: OutVector[np.float32],
) -> None:
    """Add the shrunk mean of residual × embedding to `profile`, given the `user`'s posterior means."""
    means, embeddings = predictor.means, predictor.embeddings
    share = np.float32(1 / (len(items) + PROFILE_SHRINKAGE))
    for entry in range(len(items)):
        item = np.uint32(items[entry])
        # The loop runs over whole tiles, so the product of the two biases is put back first.
        residual = values[entry] - user[0] - means[item, 0] + user[0] * means[item, 0]
        for j in range(len(user)):
            residual -= user[j] * means[item, j]
        for j in range(len(profile)):
            profile[j] += share * residual * embeddings[item, j]


@kernel
def fold_in_rows(
    predictor: Predictor, prior: UserPrior, csr: Csr, factors: OutMatrix[np.float32], first: int, stop: int
) -> None:
    """Solve for the `factors`, which start as zeros, of the users from `first` to `stop`."""
    starts, columns, ratings = csr
    size, weights, noise = len(prior.precision), prior.weights, prior.noise
    scratch, covariance = aligned(size + CHUNK + 2, size), np.zeros((size, size))
    features = np.empty(len(weights), np.float32)
    other = predictor.means, predictor.variances, prior.correlation, predictor.confidence
    for row in range(first, stop):
        items, own = columns[starts[row] : starts[row + 1]], factors[row]
        if len(items) and (items.min() < 0 or items.max() >= len(prior.item_features)):
            raise IndexError("no such item")
        values = (ratings[starts[row] : starts[row + 1]] - np.float32(predictor.centre)) / np.float32(
            predictor.unit
        )
        prior_features(items, prior.item_features, prior.least_count, features)
        for feature in range(len(features)):
            for j in range(size):
                own[j] += features[feature] * weights[feature, j]
        means, variances = own[:size], own[size : 2 * size]
        error = solve_row(items, values, other, prior.precision, noise, means, variances, covariance, scratch)
        _add_residuals(predictor, items, values, means, own[2 * size : -1])
        own[-1] = (error + noise * NOISE_SHRINKAGE) / (len(items) + NOISE_SHRINKAGE)


@kernel
def moments(
    predictor: Predictor, factors: Matrix[np.float32], users: Vector[np.int32], items: Vector[np.int32]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The predictive means and standard deviations of the pairs (`factors[users]`, `items`).

    It checks the caller's arrays, which costs far less here than in Python.
    """
    item_means, item_variances, confidence, embeddings, residual_weight, centre, unit = predictor
    size = item_means.shape[1]
    if len(users) != len(items) or factors.shape[1] != 2 * size + embeddings.shape[1] + 1:
        raise ValueError("expected as many users as items, and factors from this model")
    means, spreads = np.empty(len(users)), np.empty(len(users))
    for pair in range(len(users)):
        if not (0 <= users[pair] < len(factors) and -1 <= items[pair] < len(item_means) - 1):
            raise IndexError("no such user or item")
        later = min(pair + 4, len(users) - 1)
        for line in range(2):
            prefetch(item_means, items[later], line)
            prefetch(item_variances, items[later], line)
            prefetch(embeddings, items[later], line)
        for line in range(7):
            prefetch(factors, users[later], line)
        user = np.uint32(users[pair])
        item = np.uint32(items[pair] if items[pair] >= 0 else len(item_means) - 1)
        mean = variance = correction = np.float32(0)
        for j in range(size):
            p, p_variance = factors[user, j], factors[user, np.uint32(size + j)]
            q, q_variance = item_means[item, j], item_variances[item, j]
            # Biases add and factors multiply. Choosing here lets the loop run over whole tiles.
            mean += p * q if j else p + q
            variance += (
                p_variance * (q * q + q_variance) + q_variance * p * p if j else p_variance + q_variance
            )
        variance += factors[user, -1] / confidence[item] ** 2
        for j in range(embeddings.shape[1]):
            correction += factors[user, np.uint32(2 * size + j)] * embeddings[item, j]
        means[pair] = centre + unit * (mean + residual_weight * correction)
        spreads[pair] = unit * np.sqrt(np.float64(variance))
    return means, spreads


@kernel
def add_drift(
    predictor: Predictor,
    weight: float,
    csr: Csr,
    times: Vector[np.int64],
    factors: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
    """Add `weight` times their drift to the biases of the users from `first` to `stop`."""
    starts, columns, ratings = csr
    for row in range(first, stop):
        own = slice(starts[row], starts[row + 1])
        steps = steps_back(times[own], np.ones_like(ratings[own]))[0]
        latest = (steps < 4 * DRIFT_STEPS) & (times[own] != UNDATED)
        items, recency = columns[own][latest], np.exp(-steps[latest] / DRIFT_STEPS)
        predicted = moments(predictor, factors, np.full(len(items), row, np.int32), items)[0]
        drift = np.sum(recency * (ratings[own][latest] - predicted)) / (recency.sum() + DRIFT_SHRINKAGE)
        factors[row, 0] += weight * drift / predictor.unit
