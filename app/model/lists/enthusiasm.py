"""How far each of a user's ratings stands above their own mean, whatever the unit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.model.compute.kernels import Vector, kernel
from app.model.matrices.sparse import SparseRows

LIMIT = 3.0
SAMPLE = 100_000


class Yardstick(NamedTuple):
    """Events are first taken to log(1 + weight / `event_unit`). For ratings `event_unit` is 0."""

    event_unit: float
    spread: float


def fit_yardstick(ratings: SparseRows, *, events: bool) -> Yardstick:
    values, event_unit = ratings.values[:: len(ratings.values) // SAMPLE + 1].astype(np.float64), 0.0
    if events:
        positive = values[values > 0]
        event_unit = float(positive.min()) if len(positive) else 1.0
        values = np.log1p(np.maximum(values, 0) / event_unit)
    return Yardstick(event_unit, float(values.std()) if len(values) and np.ptp(values) else 1.0)


@kernel
def enthusiasm(ratings: Vector[np.float32], event_unit: float, spread: float) -> NDArray[np.float32]:
    """Of one user's ratings, in spreads, within ±LIMIT."""
    levels, mean = np.zeros(len(ratings)), 0.0
    for place, rating in enumerate(ratings):
        levels[place] = np.log1p(max(rating, 0.0) / event_unit) if event_unit else rating
        mean += levels[place] / len(ratings)
    out = np.zeros(len(ratings), np.float32)
    for place, level in enumerate(levels):
        out[place] = min(max((level - mean) / spread, -LIMIT), LIMIT)
    return out
