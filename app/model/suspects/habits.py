"""What each user rates and how, beside everyone else. Ratings are in units of their deviation."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.compute.kernels import Vector, kernel
from app.model.matrices.sparse import SparseRows
from app.model.popularity import PRIOR_RATINGS, Popularity

# The obscure items are the least rated ones, which together have this share of the ratings.
OBSCURE_SHARE = 0.25
_MIN_CONTRAST = 1e-3


@dataclass(frozen=True)
class Habits:
    """Arrays are (users,). An item's quality is its shrunk mean without the user's own rating."""

    counts: NDArray[np.int64]
    """At least 1, to divide by."""
    obscurity: NDArray[np.float64]
    """The share of the user's items that are obscure."""
    catalogue_obscurity: float
    """The share of all rated items that are obscure."""
    generosity: NDArray[np.float64]
    """The mean of rating less quality."""
    agreement: NDArray[np.float64]
    """The slope of rating on quality."""
    contrast: NDArray[np.float64]
    """The sum of squares of quality about its mean, which is the precision of `agreement`."""


def measure_habits(ratings: SparseRows, popularity: Popularity) -> Habits:
    unit = popularity.deviation or 1.0
    support = popularity.support
    obscure = support < np.quantile(support, OBSCURE_SHARE, weights=support, method="inverted_cdf")
    weights = support + PRIOR_RATINGS
    obscurity, rating, quality, squares, products = _sums(
        ratings.starts,
        ratings.columns,
        ratings.values,
        popularity.mean,
        1 / unit,
        obscure.astype(np.float64),
        (popularity.shrunk_means - popularity.mean) / unit * weights,
        1 / (weights - 1),
    )
    counts = np.maximum(ratings.counts, 1)
    contrast = np.maximum(squares - quality**2 / counts, _MIN_CONTRAST)
    agreement = (products - rating * quality / counts) / contrast
    return Habits(
        counts,
        obscurity / counts,
        float(obscure[support > 0].mean()),
        (rating - quality) / counts,
        agreement,
        contrast,
    )


@kernel
def _sums(
    starts: Vector[np.int64],
    columns: Vector[np.int32],
    values: Vector[np.float32],
    mean: float,
    per_unit: float,
    obscure: Vector[np.float64],
    item_totals: Vector[np.float64],
    per_other_rating: Vector[np.float64],
) -> NDArray[np.float64]:
    """Each user's sums of obscurity, rating, quality, quality² and rating × quality: (5, users)."""
    sums = np.zeros((5, len(starts) - 1))
    for user in range(len(starts) - 1):
        obscurity = ratings = qualities = squares = products = 0.0
        for entry in range(starts[user], starts[user + 1]):
            item, rating = columns[entry], (values[entry] - mean) * per_unit
            quality = (item_totals[item] - rating) * per_other_rating[item]
            obscurity += obscure[item]
            ratings += rating
            qualities += quality
            squares += quality * quality
            products += rating * quality
        sums[:, user] = obscurity, ratings, qualities, squares, products
    return sums
