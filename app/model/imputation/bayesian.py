"""The fitted Bayesian model: what folding a user in and predicting need."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.imputation.priors import Prior, row_features
from app.model.imputation.scale import Scale
from app.model.imputation.solve import Side, relative_noise, solve
from app.model.kernels import Matrix, Vector, kernel
from app.model.sparse import SparseRows, checked_indices


@dataclass(frozen=True)
class Bayesian:
    """It models ratings standardised by `scale`. The last row of `items` is the unseen item.
    A taste (2d + 1,) is a user's posterior means, their variances, and the user's noise."""

    rank: int
    scale: Scale
    items: Side
    item_places: NDArray[np.float32]
    user_prior: Prior
    noise: float

    def fold_in(self, rows: SparseRows) -> NDArray[np.float32]:
        checked_indices(rows.columns, len(self.item_places))
        standardised = rows.with_values(self.scale.standardised(rows.values))
        means = self.user_prior.means(row_features(rows, self.item_places))
        users = solve(standardised, self.items, means, self.user_prior.precision, self.noise)
        noise = self.noise * relative_noise(users.errors, rows.counts, self.noise)
        return np.column_stack([users.means, users.variances, noise])

    def predict(
        self, tastes: NDArray[np.float32], users: NDArray[np.int32], items: NDArray[np.int32]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Predictive means and standard deviations of the pairs (`tastes[users]`, `items`)."""
        if len(users) != len(items) or tastes.shape[1] != 2 * self.items.means.shape[1] + 1:
            raise ValueError("expected as many users as items, and tastes from this model")
        means, variances = _moments(
            np.ascontiguousarray(tastes, np.float32),
            *(self.items.means, self.items.variances, self.items.trust),
            checked_indices(users, len(tastes)),
            checked_indices(items, len(self.item_places), lowest=-1),
        )
        return self.scale.centre + self.scale.unit * means, self.scale.unit * np.sqrt(variances)


@kernel
def _moments(
    tastes: Matrix[np.float32],
    item_means: Matrix[np.float32],
    item_variances: Matrix[np.float32],
    item_trust: Vector[np.float32],
    users: Vector[np.int32],
    items: Vector[np.int32],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    size = item_means.shape[1]
    means, variances = np.empty(len(users)), np.empty(len(users))
    for pair in range(len(users)):
        p, p_variance = tastes[users[pair]], tastes[users[pair], size:]
        q, q_variance = item_means[items[pair]], item_variances[items[pair]]
        mean, variance = p[0] + q[0], p_variance[0] + q_variance[0] + p[-1] / item_trust[items[pair]] ** 2
        for j in range(1, size):
            mean += p[j] * q[j]
            variance += p_variance[j] * (q[j] * q[j] + q_variance[j]) + q_variance[j] * p[j] * p[j]
        means[pair], variances[pair] = mean, variance
    return means, variances
