"""Either method of imputation behind one interface."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from app.model.compute.kernels import Vector, kernel
from app.model.imputation.bayesian import Bayesian
from app.model.imputation.calibration import NORMAL, Calibration
from app.model.imputation.classic import Classic
from app.model.imputation.scale import Scale
from app.model.matrices.sparse import SparseRows


@dataclass(slots=True)
class Forecast:
    """Ratings and their 80% intervals, which are None if there was no data to estimate them."""

    rating: NDArray[np.float64]
    low: NDArray[np.float64] | None
    high: NDArray[np.float64] | None


@dataclass(frozen=True)
class Imputer:
    """Pairs are (`tastes[users]`, `items`), and item -1 is an unseen item."""

    model: Bayesian | Classic
    scale: Scale
    calibration: Calibration | None

    @property
    def method(self) -> Literal["bayesian", "classic"]:
        return "bayesian" if isinstance(self.model, Bayesian) else "classic"

    @property
    def rank(self) -> int:
        return self.model.rank

    def fold_in(self, rows: SparseRows) -> NDArray[np.float32]:
        """A taste for each row of ratings. An empty row gives the unknown user's."""
        return self.model.fold_in(rows)

    def forecast(
        self,
        tastes: NDArray[np.float32],
        users: NDArray[np.int32],
        items: NDArray[np.int32],
        bounds: tuple[float, float] = (-np.inf, np.inf),
    ) -> Forecast:
        ends = self.calibration or NORMAL
        bands = _bands(*self.moments(tastes, users, items), ends.low, ends.high, *bounds)
        return Forecast(*bands) if self.calibration else Forecast(bands[0], None, None)

    def chance(
        self,
        tastes: NDArray[np.float32],
        users: NDArray[np.int32],
        items: NDArray[np.int32],
        threshold: float,
    ) -> NDArray[np.float64]:
        """The probability of a rating of at least `threshold`."""
        return self.chance_from(*self.moments(tastes, users, items), threshold)

    def chance_from(
        self, ratings: NDArray[np.float64], spreads: NDArray[np.float64], threshold: float
    ) -> NDArray[np.float64]:
        return (self.calibration or NORMAL).chance_above(ratings, spreads, *self.scale.cut(threshold))

    def moments(
        self, tastes: NDArray[np.float32], users: NDArray[np.int32], items: NDArray[np.int32]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Predicted ratings and their spreads before calibration. Classic is equally unsure of every pair."""
        if isinstance(self.model, Bayesian):
            return self.model.predict(tastes, users, items)
        return self.model.predict(tastes, users, items), np.full(len(users), self.scale.unit)


@kernel
def _bands(
    ratings: Vector[np.float64],
    spreads: Vector[np.float64],
    low: float,
    high: float,
    lowest: float,
    highest: float,
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Ratings, and the ends of their intervals, all clipped."""
    middles, lows, highs = np.empty(len(ratings)), np.empty(len(ratings)), np.empty(len(ratings))
    for pair, rating in enumerate(ratings):
        middles[pair] = min(max(rating, lowest), highest)
        lows[pair] = min(max(rating + low * spreads[pair], lowest), highest)
        highs[pair] = min(max(rating + high * spreads[pair], lowest), highest)
    return middles, lows, highs
