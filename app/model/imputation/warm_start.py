"""The posterior that a served Bayesian model implies for a table with a few more ratings."""

import numpy as np
from numpy.typing import NDArray

from app.model.imputation.bayesian import Bayesian
from app.model.imputation.posterior import Belief, Posterior
from app.model.imputation.solve import Side
from app.model.imputation.tiles import aligned
from app.model.index import ABSENT


def warm_start(
    model: Bayesian, tastes: NDArray[np.float32], users: NDArray[np.int32], items: NDArray[np.int32]
) -> Posterior:
    """`users` and `items` give the model's row for each of the table's, or ABSENT for a newcomer."""
    size = model.items.means.shape[1]
    # A model does not keep the users' correlation. The first sweep learns it again.
    uncorrelated, trust = np.eye(size, dtype=np.float32), (tastes[:, -1] / model.noise) ** -0.5
    user_side = Side(tastes[:, :size], tastes[:, size : 2 * size], uncorrelated, trust)
    return Posterior(_rearranged(user_side, users), _rearranged(model.items, items), model.noise)


def _rearranged(side: Side, rows: NDArray[np.int32]) -> Belief:
    """A newcomer starts as the average row, and is as uncertain as the rows are various."""
    size, new = side.means.shape[1], rows == ABSENT
    means, variances, trust = aligned(len(rows), size), aligned(len(rows), size), side.trust[rows]
    means[:], variances[:] = side.means[rows], side.variances[rows]
    means[new], trust[new] = side.means.mean(axis=0), 1
    variances[new] = side.variances.mean(axis=0) + side.means.var(axis=0)
    spreads = np.sqrt(variances.sum(axis=0, dtype=np.float64))
    covariance = side.correlation * np.outer(spreads, spreads)
    return Belief(Side(means, variances, side.correlation.copy(), trust), covariance)
