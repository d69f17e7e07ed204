"""The plain baseline: a rating is the overall mean, plus a user's bias, plus an item's bias."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.products import times, transposed_times
from rankwise.linalg.sparse import SparseRows, Table

SWEEPS = 4
# Each bias is shrunk as if by this many more ratings at the mean.
USER_SHRINKAGE, ITEM_SHRINKAGE = 5, 5


@dataclass(frozen=True)
class Biases:
    """The overall mean, and each user's and item's departure from it."""

    mean: float
    users: NDArray[np.float64]
    items: NDArray[np.float64]


def fit_biases(ratings: Table) -> Biases:
    """Fit shrunk biases by alternating means."""
    mean = ratings.mean()
    centred, rated = ratings.map(_less, mean), ratings.map(_ones)
    user_sums, item_sums = centred.row_sums(), transposed_times(centred, np.ones((ratings.height, 1)))[:, 0]
    user_counts, item_counts = ratings.counts + USER_SHRINKAGE, ratings.column_counts() + ITEM_SHRINKAGE
    users = np.zeros(ratings.height)
    for _ in range(SWEEPS):
        items = (item_sums - transposed_times(rated, users[:, None])[:, 0]) / item_counts
        users = (user_sums - times(rated, items[:, None])[:, 0]) / user_counts
    return Biases(mean, users, items)


def predict_by_biases(
    train: Table, known: Table, users: NDArray[np.int32], items: NDArray[np.int32]
) -> NDArray[np.float64]:
    """Unclipped ratings of the pairs. Items' biases come from `train`, and users' from `known`."""
    biases = fit_biases(train)
    excess = known.map(_less, biases.mean, biases.items)
    user_biases = excess.row_sums() / (known.counts + USER_SHRINKAGE)
    return np.asarray(biases.mean + user_biases[users] + biases.items[items])


def _less(ratings: SparseRows, mean: float, item_biases: NDArray[np.float64] | None = None) -> SparseRows:
    centred = ratings.values - mean
    return ratings.with_values(centred if item_biases is None else centred - item_biases[ratings.columns])


def _ones(ratings: SparseRows) -> SparseRows:
    return ratings.with_values(np.ones_like(ratings.values))
