"""What puts the ratings, event weights and times of any dataset on one scale, for lists."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import Vector, kernel
from rankwise.linalg.mapped import pieces
from rankwise.linalg.sparse import SparseRows, Table
from rankwise.models.lists.type_weights import TypeWeights

# A rating counts as at most this many spreads from its user's mean.
LIMIT = 3.0
SAMPLE = 100_000
# The unit of events is a low total, but not the very lowest, which one row could set.
UNIT_QUANTILE = 0.02


class Normalizer(NamedTuple):
    """A dataset's units. Events are first taken to log(1 + weight / `event_unit`); for ratings that is 0."""

    event_unit: float
    spread: float
    hated_below: float
    """A lower rating means that the user hates the item."""
    usual_gap: float = 1.0
    """The median time between a user's visits."""
    type_weights: TypeWeights = TypeWeights()


def fit_normalizer(ratings: Table, *, events: bool) -> Normalizer:
    """The normaliser for a sample of these ratings."""
    values = ratings.sample(SAMPLE).astype(np.float64)
    event_unit = 0.0
    if events:
        positive = values[values > 0]
        event_unit = float(np.quantile(positive, UNIT_QUANTILE, method="lower")) if len(positive) else 1.0
        values = np.log1p(np.maximum(values, 0) / event_unit)
    spread = float(values.std()) if len(values) and np.ptp(values) else 1.0
    if events or not len(values):
        return Normalizer(event_unit, spread, 0.0)

    mean = ratings.mean()
    deviation = (ratings.sum(_squared_departures, mean) / ratings.size) ** 0.5
    return Normalizer(0.0, spread, float(np.float32(mean - deviation)))


def _squared_departures(ratings: SparseRows, mean: float) -> float:
    return sum(float(np.sum((piece - np.float64(mean)) ** 2)) for piece in pieces(ratings.values))


@kernel
def centred_rating(ratings: Vector[np.float32], event_unit: float, spread: float) -> NDArray[np.float32]:
    """How far each of one user's ratings stands above their own mean: in spreads, within ±LIMIT."""
    levels = np.zeros(len(ratings))
    mean = 0.0
    for position, rating in enumerate(ratings):
        levels[position] = np.log1p(max(rating, 0.0) / event_unit) if event_unit else rating
        mean += levels[position] / len(ratings)

    centred = np.zeros(len(ratings), np.float32)
    for position, level in enumerate(levels):
        centred[position] = min(max((level - mean) / spread, -LIMIT), LIMIT)
    return centred
