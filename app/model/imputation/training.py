"""Variational Bayes: alternate the solve over items and users, learning the priors on the way."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.compute.blocks import single_threaded_blas
from app.model.imputation.bayesian import Bayesian
from app.model.imputation.leanings import item_bearings
from app.model.imputation.posterior import Belief, Posterior, cold_start
from app.model.imputation.priors import Prior, PriorRegression, place_rank, row_features
from app.model.imputation.scale import observed_scale
from app.model.imputation.solve import Side, relative_noise, solve
from app.model.imputation.tiles import aligned
from app.model.matrices.sparse import SparseRows
from app.model.pattern import Pattern


@dataclass(frozen=True)
class Effort:
    rank: int
    cold_sweeps: int
    warm_sweeps: int


# A sparse table supports fewer factors, and its priors, which then matter most, settle slowly.
# With the bias, each rank fills whole tiles.
SPARSE, DENSE = Effort(15, 12, 4), Effort(31, 6, 3)
# In ratings per row of users and items together.
DENSE_FROM = 12
# A solve's cost grows with the cube of the rank.
MAX_RANK = 63
# Alternating solves creep along a valley, so each step is carried this much further.
MOMENTUM = 0.5
ROWS_PER_STEP = 10_000  # or this step's temporaries would be the peak of a fit's memory
USER_RIDGE, ITEM_RIDGE = 10.0, 1.0
# Keeps the systems well conditioned in float32 when the ratings can be fitted exactly.
MIN_NOISE = 1e-3


def fit_bayesian(
    ratings: SparseRows,
    pattern: Pattern,
    rank: int | None,
    start: Posterior | None = None,
    sweeps: int | None = None,
) -> tuple[Bayesian, Posterior]:
    """The model, and the posterior that a fit of the same shape and rank can `start` from."""
    effort = DENSE if len(ratings.values) >= DENSE_FROM * (ratings.height + ratings.width) else SPARSE
    rank = min(rank or effort.rank, MAX_RANK, ratings.height, ratings.width)
    scale = observed_scale(ratings.values)
    by_user = ratings.with_values(scale.standardised(ratings.values))
    item_places = np.ascontiguousarray(pattern.directions[:, : place_rank(ratings.height)])
    user_places = pattern.user_places[:, : place_rank(ratings.width)]
    with single_threaded_blas():
        posterior = start or cold_start(by_user, rank)
        users, items, noise = posterior.users, posterior.items, posterior.noise
        del posterior  # Lets the first sweep free a cold start.
        user_priors = PriorRegression(row_features(by_user, item_places), USER_RIDGE)
        by_item = by_user.transposed()
        item_priors = PriorRegression(row_features(by_item, user_places), ITEM_RIDGE)
        sweeps = sweeps or (effort.warm_sweeps if start else effort.cold_sweeps)
        for sweep in range(sweeps):
            momentum = MOMENTUM if (start or sweep > 0) and sweep < sweeps - 1 else 0
            items, noise = _updated(items, by_item, users.side, item_priors, noise, momentum)
            users, noise = _updated(users, by_user, items.side, user_priors, noise, momentum)
        user_prior = user_priors.fit(users.side.means, users.covariance)
        served_items = _with_unseen(items.side, item_priors.fit(items.side.means, items.covariance))
    least = int(ratings.counts.min(where=ratings.counts > 0, initial=max(ratings.width, 1)))
    model = Bayesian(rank, scale, served_items, item_places, user_prior, noise, item_bearings(pattern), least)
    return model, Posterior(users, items, noise)


def _updated(
    belief: Belief, rows: SparseRows, other: Side, priors: PriorRegression, noise: float, momentum: float
) -> tuple[Belief, float]:
    """Half a sweep: one side's prior, its posteriors, and then the common noise."""
    prior = priors.fit(belief.side.means, belief.covariance)
    solution = solve(rows, other, prior.means(priors.features), prior.precision, noise)
    means, counts, entries = solution.means, rows.counts, len(rows.values)
    for first in range(0, len(means) if momentum else 0, ROWS_PER_STEP):
        block = slice(first, first + ROWS_PER_STEP)
        means[block] += momentum * (means[block] - belief.side.means[block])
    noise = max(float(solution.errors.sum(dtype=np.float64)) / max(entries, 1), MIN_NOISE)
    trust = relative_noise(solution.errors, counts, noise) ** -0.5
    trust /= float(trust @ counts) / entries if entries else 1
    spreads = np.sqrt(solution.covariance.diagonal())
    correlation = (solution.covariance / np.outer(spreads, spreads)).astype(np.float32)
    return Belief(Side(means, solution.variances, correlation, trust), solution.covariance), noise


def _with_unseen(items: Side, prior: Prior) -> Side:
    """Append the item that nobody has rated. Its only feature is the constant, and it keeps its prior."""

    def appended(rows: NDArray[np.float32], last: NDArray[np.floating]) -> NDArray[np.float32]:
        return np.concatenate([rows, last[None]], out=aligned(len(rows) + 1, len(last)))

    return Side(
        appended(items.means, prior.weights[-1]),
        appended(items.variances, np.linalg.inv(prior.precision).diagonal()),
        items.correlation,
        np.append(items.trust, np.float32(1)),
    )
