"""The fitted Bayesian model: what folding a user in and predicting need."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.model.compute.kernels import Matrix, Vector, kernel, read_only
from app.model.compute.prefetch import prefetch
from app.model.imputation.leanings import user_leanings
from app.model.imputation.priors import Prior, row_features
from app.model.imputation.scale import Scale
from app.model.imputation.solve import Side, relative_noise, solve
from app.model.matrices.sparse import SparseRows, checked_indices


class Predictor(NamedTuple):
    """The part of a model that turns a taste into ratings."""

    means: Matrix[np.float32]
    variances: Matrix[np.float32]
    trust: Vector[np.float32]
    bearings: Matrix[np.float32]
    leaning_weight: float
    centre: float
    unit: float


@dataclass(frozen=True)
class Bayesian:
    """It models ratings standardised by `scale`. The last row of `items` is the unseen item.
    A taste is a user's posterior means (d,), their variances (d,), leaning (≤ 32,) and noise variance."""

    rank: int
    scale: Scale
    items: Side
    item_places: NDArray[np.float32]
    user_prior: Prior
    noise: float
    item_bearings: NDArray[np.float32]
    least_count: int
    """The fewest ratings of any fitted user. The prior's trend in the count is not followed below it."""
    leaning_weight: float = 0.0

    def fold_in(self, rows: SparseRows) -> NDArray[np.float32]:
        checked_indices(rows.columns, len(self.item_places))
        standardised = rows.with_values(self.scale.standardised(rows.values))
        means = self.user_prior.means(row_features(rows, self.item_places, self.least_count))
        users = solve(standardised, self.items, means, self.user_prior.precision, self.noise)
        noise = self.noise * relative_noise(users.errors, rows.counts, self.noise)
        leanings = user_leanings(standardised, users.means, self.items.means, self.item_bearings)
        return np.column_stack([users.means, users.variances, leanings, noise])

    def predict(
        self, tastes: NDArray[np.float32], users: NDArray[np.int32], items: NDArray[np.int32]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Predictive means and standard deviations of the pairs (`tastes[users]`, `items`)."""
        return moments(self.predictor, tastes, users, items)

    @cached_property
    def predictor(self) -> Predictor:
        by_item = self.items.means, self.items.variances, self.items.trust, self.item_bearings
        means, variances, trust, bearings = map(read_only, by_item)
        return Predictor(
            means, variances, trust, bearings, self.leaning_weight, self.scale.centre, self.scale.unit
        )


@kernel
def moments(
    predictor: Predictor, tastes: Matrix[np.float32], users: Vector[np.int32], items: Vector[np.int32]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Also checks the caller's arrays, which costs far less here than in Python."""
    item_means, item_variances, item_trust, bearings, leaning_weight, centre, unit = predictor
    size = item_means.shape[1]
    if len(users) != len(items) or tastes.shape[1] != 2 * size + bearings.shape[1] + 1:
        raise ValueError("expected as many users as items, and tastes from this model")
    means, spreads = np.empty(len(users)), np.empty(len(users))
    for pair in range(len(users)):
        if not (0 <= users[pair] < len(tastes) and -1 <= items[pair] < len(item_means) - 1):
            raise IndexError("no such user or item")
        later = min(pair + 4, len(users) - 1)
        for line in range(2):
            prefetch(item_means, items[later], line)
            prefetch(item_variances, items[later], line)
            prefetch(bearings, items[later], line)
        for line in range(7):
            prefetch(tastes, users[later], line)
        user = np.uint32(users[pair])
        item = np.uint32(items[pair] if items[pair] >= 0 else len(item_means) - 1)
        mean = variance = correction = np.float32(0)
        for j in range(size):
            p, p_variance = tastes[user, j], tastes[user, np.uint32(size + j)]
            q, q_variance = item_means[item, j], item_variances[item, j]
            # Biases add and factors multiply. Choosing here lets the loop run over whole tiles.
            mean += p * q if j else p + q
            variance += (
                p_variance * (q * q + q_variance) + q_variance * p * p if j else p_variance + q_variance
            )
        variance += tastes[user, -1] / item_trust[item] ** 2
        for j in range(bearings.shape[1]):
            correction += tastes[user, np.uint32(2 * size + j)] * bearings[item, j]
        means[pair] = centre + unit * (mean + leaning_weight * correction)
        spreads[pair] = unit * np.sqrt(np.float64(variance))
    return means, spreads
