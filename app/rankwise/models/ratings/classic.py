"""Classic imputation: fill the gaps, standardise each user's row, truncate the SVD, and undo the scaling.

A filled row is a level, plus a profile shared by all users, plus sparse departures at the rated items.
So the standardised matrix is sparse plus rank two, and is never built.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import Matrix, Vector, kernel
from rankwise.linalg.products import LinearMap, times
from rankwise.linalg.sparse import SparseRows, Table, checked_indices
from rankwise.linalg.svd import reciprocals, truncated_svd

Fill = Literal["user_mean", "item_mean"] | float

MAX_AUTOMATIC_RANK = 16
# A row whose spread is below this share of its mean is constant, as far as float32 can tell.
CONSTANT = 1e-6


@dataclass(frozen=True)
class Filling:
    """What stands in the gaps. A gap at item i holds `level` + `profile[i]`. The profile sums to 0; no
    level means the user's mean."""

    level: float | None
    profile: NDArray[np.float64]

    def split(self, rows: SparseRows) -> tuple[NDArray[np.float64], SparseRows]:
        """Each row's level (k,), and how far each rating departs from what would have filled its cell."""
        if self.level is None:
            levels = rows.row_sums() / np.maximum(rows.counts, 1)
        else:
            levels = np.full(rows.height, self.level)
        fills = np.repeat(levels, rows.counts) + self.profile[rows.columns]
        return levels, rows.with_values(rows.values - fills)


@dataclass(frozen=True)
class Classic:
    """The fitted classic model. `directions` is V (items, rank). A user's factors (1 + rank,) are their
    filled row's mean, then the centred row times V: the standard deviation that shaped V cancels on the
    way back."""

    filling: Filling
    directions: NDArray[np.float32]
    direction_sums: NDArray[np.float64]
    profile_factors: NDArray[np.float64]
    average_factors: NDArray[np.float32]

    @property
    def rank(self) -> int:
        """The number of directions kept."""
        return int(self.directions.shape[1])

    def fold_in(self, rows: SparseRows) -> NDArray[np.float32]:
        """The factors (k, 1 + rank) of users with these ratings. One with none gets the average factors."""
        levels, departures = self.filling.split(rows)
        shifts = departures.row_sums() / max(len(self.directions), 1)
        user_factors = np.empty((rows.height, 1 + self.rank), np.float32)
        user_factors[:, 0] = levels + shifts
        user_factors[:, 1:] = (
            self._projected(departures) + self.profile_factors - np.outer(shifts, self.direction_sums)
        )
        user_factors[rows.counts == 0] = self.average_factors
        return user_factors

    def predict(
        self, user_factors: NDArray[np.float32], users: NDArray[np.int32], items: NDArray[np.int32]
    ) -> NDArray[np.float64]:
        """Unclipped ratings of the pairs (`user_factors[users]`, `items`). Item -1, unseen, gets the row's
        mean."""
        if len(users) != len(items) or user_factors.shape[1] != 1 + self.rank:
            raise ValueError("expected as many users as items, and user_factors from this model")
        users = checked_indices(users, len(user_factors))
        items = checked_indices(items, len(self.directions), lowest=-1)
        return _predict(np.ascontiguousarray(user_factors, np.float32), self.directions, users, items)

    def _projected(self, rows: SparseRows) -> NDArray[np.float32]:
        if len(rows.columns) >= len(self.directions):
            return times(replace(rows, width=len(self.directions)), self.directions)
        # A few users should not pay for a copy of the whole catalogue's directions.
        entries = np.arange(len(rows.columns), dtype=np.int32)
        return times(replace(rows, columns=entries, width=len(entries)), self.directions[rows.columns])


def fit_classic(ratings: Table, rank: int | None, fill: Fill) -> Classic:
    """Fill, standardise and truncate. With no `rank`, half the numerical rank is kept."""
    filling = _filling(ratings, fill)
    svd = truncated_svd(_standardised(ratings, filling), 2 * MAX_AUTOMATIC_RANK if rank is None else rank)
    if rank is None:
        # At the numerical rank the method only echoes the fill, so keep half of the directions.
        rank = max(1, (int(np.count_nonzero(svd.values)) + 1) // 2)
    directions = np.ascontiguousarray(svd.right[:, :rank])
    model = Classic(
        filling,
        directions,
        direction_sums=directions.sum(axis=0, dtype=np.float64),
        profile_factors=filling.profile @ directions,
        average_factors=np.zeros(1 + directions.shape[1], np.float32),
    )
    total = ratings.sum(_factor_sums, model)
    return replace(
        model, average_factors=(total / max(int(np.count_nonzero(ratings.counts)), 1)).astype(np.float32)
    )


def _factor_sums(ratings: SparseRows, model: Classic) -> NDArray[np.float64]:
    return np.asarray(model.fold_in(ratings).sum(axis=0, dtype=np.float64))


def _filling(ratings: Table, fill: Fill) -> Filling:
    if fill == "user_mean":
        return Filling(None, np.zeros(ratings.width))
    if fill != "item_mean":
        return Filling(float(fill), np.zeros(ratings.width))
    counts, sums = ratings.column_counts(), ratings.column_sums()
    means = np.where(counts > 0, sums / np.maximum(counts, 1), sums.sum() / max(counts.sum(), 1))
    level = float(means.sum() / max(ratings.width, 1))
    return Filling(level, means - level)


def _standardised(ratings: Table, filling: Filling) -> LinearMap:
    """Rows (departures − their mean + profile) / standard deviation; 0 for a constant or empty row."""
    left = ratings.stack(_shifts_and_weights, filling)
    departures = ratings.map(_weighted_departures, filling, ratings.by_rows(left[:, 1]))
    return LinearMap(departures, left, np.column_stack([np.ones(ratings.width), filling.profile]))


def _weighted_departures(ratings: SparseRows, filling: Filling, weights: NDArray[np.float64]) -> SparseRows:
    return ratings.with_values(filling.split(ratings)[1].values * np.repeat(weights, ratings.counts))


def _shifts_and_weights(ratings: SparseRows, filling: Filling) -> NDArray[np.float64]:
    width, profile = max(ratings.width, 1), filling.profile
    levels, departures = filling.split(ratings)
    shifts = departures.row_sums() / width
    overlaps = times(departures, profile[:, None])[:, 0]
    variances = (departures.row_norms() ** 2 + 2 * overlaps + profile @ profile) / width - shifts**2
    spreads = np.sqrt(np.maximum(variances, 0))
    # Where departures cancel the profile, the variance is left with the rounding of their squares.
    floor = CONSTANT * np.abs(levels + shifts) + np.sqrt(CONSTANT * (profile @ profile) / width)
    weights = reciprocals(np.where((spreads > floor) & (ratings.counts > 0), spreads, 0))
    return np.column_stack([-shifts * weights, weights])


@kernel
def _predict(
    user_factors: Matrix[np.float32],
    directions: Matrix[np.float32],
    users: Vector[np.int32],
    items: Vector[np.int32],
) -> NDArray[np.float64]:
    ratings = np.zeros(len(users))
    for pair in range(len(users)):
        user, item = users[pair], items[pair]
        rating = np.float64(user_factors[user, 0])
        if item >= 0:
            for column in range(directions.shape[1]):
                rating += np.float64(user_factors[user, 1 + column]) * directions[item, column]
        ratings[pair] = rating
    return ratings
