"""Variational Bayes: alternate the solve over items and users, learning the priors on the way."""

from dataclasses import dataclass

import numpy as np

from app.model.blocks import single_threaded_blas
from app.model.imputation.bayesian import Bayesian
from app.model.imputation.biases import fit_biases
from app.model.imputation.priors import PLACE_RANK, fit_prior, row_features
from app.model.imputation.solve import Side, solve
from app.model.lanes import LANES
from app.model.pattern import Pattern
from app.model.sparse import SparseRows
from app.model.svd import truncated_svd

DEFAULT_RANK = 31
MAX_RANK = 63
COLD_SWEEPS, WARM_SWEEPS = 12, 4
MIN_NOISE = 1e-2


@dataclass(frozen=True)
class Posterior:
    users: Side
    items: Side


def fit_bayesian(
    ratings: SparseRows, pattern: Pattern, rank: int | None, start: Posterior | None = None
) -> tuple[Bayesian, Posterior]:
    rank = max(1, min(rank or DEFAULT_RANK, MAX_RANK, ratings.height, ratings.width))
    centre, unit = float(ratings.values.mean(dtype=np.float64)), float(ratings.values.std()) or 1.0
    by_user = ratings.with_values((ratings.values - centre) / unit)
    by_item = by_user.transposed()
    places = np.ascontiguousarray(pattern.svd.right[:, :PLACE_RANK])
    user_features = row_features(by_user, places)
    item_features = row_features(by_item, pattern.svd.left[:, :PLACE_RANK])
    sweeps = WARM_SWEEPS if start else COLD_SWEEPS
    start = start or _cold_start(by_user, rank)
    users, items = start.users, start.items
    with single_threaded_blas():
        for _ in range(sweeps):
            item_prior, user_prior = fit_prior(item_features, items), fit_prior(user_features, users)
            noise = max(float(np.average(users.noise, weights=ratings.counts)), MIN_NOISE)
            items = solve(
                by_item, users, item_prior.means(item_features), item_prior.variances, items.noise, 1
            )
            users = solve(
                by_user, items, user_prior.means(user_features), user_prior.variances, users.noise, noise
            )
    served = Side(
        np.vstack([items.means, item_prior.weights[-1]]),
        np.vstack([items.variances, item_prior.variances]),
        np.append(items.noise, np.float32(1)),
    )
    return Bayesian(rank, centre, unit, served, places, user_prior, noise), Posterior(users, items)


def _cold_start(ratings: SparseRows, rank: int) -> Posterior:
    biases = fit_biases(ratings)
    residuals = ratings.values - np.repeat(biases.users, ratings.counts) - biases.items[ratings.columns]
    svd = truncated_svd(ratings.with_values(residuals), rank)
    sides = []
    for bias, vectors, noise in (biases.users, svd.left, 0.7), (biases.items, svd.right, 1):
        means = np.zeros((len(bias), (rank // LANES + 1) * LANES), np.float32)
        means[:, 0], means[:, 1 : rank + 1] = bias, vectors * 0.2 * np.sqrt(len(bias))
        sides.append(Side(means, np.full_like(means, 0.02), np.full(len(bias), noise, np.float32)))
    return Posterior(*sides)
