"""Predicted ratings by either method, with their intervals and the chance of liking."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT, Histories, Type
from rankwise.data.scale import Scale
from rankwise.linalg.jit import Vector, kernel
from rankwise.linalg.shards import map_shards
from rankwise.linalg.sparse import SparseRows
from rankwise.models.ratings.bayesian.model import Bayesian, add_drift, fold_in_rows, moments
from rankwise.models.ratings.bayesian.solve import solve_shards
from rankwise.models.ratings.classic import Classic

COVERAGE = 0.8
_UPPER = (1 + COVERAGE) / 2
_NORMAL_UPPER = NormalDist().inv_cdf(_UPPER)
_STEEPNESS = float(np.log(_UPPER / (1 - _UPPER))) / _NORMAL_UPPER
# Keeps the chance defined where every held-out rating was predicted exactly.
MIN_WIDTH = 1e-6


@dataclass(frozen=True)
class Calibration:
    """How held-out errors fell, which turns a spread into an interval and a chance. The interval runs from
    `low` ≤ 0 to `high` ≥ 0 spreads away from the predicted rating. The median is `middle` spreads away,
    since errors on a bounded scale are skewed."""

    low: float
    middle: float
    high: float


@kernel
def chances_above(
    ratings: Vector[np.float64],
    spreads: Vector[np.float64],
    cut: float,
    step: float,
    low: float,
    middle: float,
    high: float,
) -> NDArray[np.float64]:
    """The chance that each rating, before it is rounded to a `step`, is above `cut`. On each side of the
    median, errors are taken as logistic, with the calibration's `low`, `middle` and `high`."""
    chances = np.empty(min(len(ratings), len(spreads)))
    for pair in range(len(chances)):
        gap = ratings[pair] + middle * spreads[pair] - cut
        variance = (
            max(middle - low if gap > 0 else high - middle, MIN_WIDTH) / _NORMAL_UPPER * spreads[pair]
        ) ** 2
        # Sheppard's correction: the interval includes the rounding, which the cut already allows for.
        unrounded = np.sqrt(max(variance - step**2 / 12, variance / 4))
        chances[pair] = 1 / (1 + np.exp(-gap / unrounded * _STEEPNESS))
    return chances


NORMAL = Calibration(-_NORMAL_UPPER, 0.0, _NORMAL_UPPER)


def calibrate(errors: NDArray[np.float64]) -> Calibration:
    """The calibration that held-out errors, in spreads, give. The k-th of n errors stands for the quantile
    k / (n + 1), so that a small sample does not give too narrow an interval."""
    low, middle, high = np.quantile(errors, [1 - _UPPER, 0.5, _UPPER], method="weibull")
    return Calibration(min(float(low), 0.0), float(middle), max(float(high), 0.0))


class Predicted(NamedTuple):
    """Ratings and their 80% intervals, which are None if there was no data to estimate them."""

    rating: NDArray[np.float64]
    low: NDArray[np.float64] | None
    high: NDArray[np.float64] | None


@dataclass(frozen=True)
class Imputer:
    """Predicts ratings by either method. Pairs are (`user_factors[users]`, `items`), and item -1 is an
    unseen item."""

    model: Bayesian | Classic
    scale: Scale
    calibration: Calibration | None

    @property
    def method(self) -> Literal["bayesian", "classic"]:
        """The method's name, as settings spell it."""
        return "bayesian" if isinstance(self.model, Bayesian) else "classic"

    @property
    def rank(self) -> int:
        """The number of factors."""
        return self.model.rank

    def fold_in(self, rows: SparseRows, times: NDArray[np.int64] | None = None) -> NDArray[np.float32]:
        """The factors of a user for each row of ratings. An empty row gives the unknown user's. With the
        `times` of the ratings, the factors follow each user's drift."""
        if isinstance(model := self.model, Classic):
            return model.fold_in(rows)
        factors = np.zeros((rows.height, model.factor_count), np.float32)

        def fold(first: int, stop: int) -> None:
            fold_in_rows(model.predictor, model.prior, rows.csr, factors, first, stop)
            if model.drift_weight and times is not None:
                add_drift(model.predictor, model.drift_weight, rows.csr, times, factors, first, stop)

        size = len(model.user_prior.precision)
        map_shards(fold, [0, 1] if rows.height == 1 else solve_shards(rows.starts, size))
        return factors

    def fold_in_histories(self, histories: Histories, rows: NDArray[np.int32]) -> NDArray[np.float32]:
        """The factors of some users, from those of their entries that are ratings of this model's items.
        `rows` gives the row of each item, or ABSENT."""
        entries = histories.entries
        starts, rated = histories.where((entries.types == Type.RATING) & (rows.take(entries.items) != ABSENT))
        return self.fold_in(SparseRows(starts, rated.items, rated.values, len(rows)), rated.times)

    def predict(
        self,
        user_factors: NDArray[np.float32],
        users: NDArray[np.int32],
        items: NDArray[np.int32],
        bounds: tuple[float, float] = (-np.inf, np.inf),
    ) -> Predicted:
        """Predicted ratings with their intervals, clipped to `bounds`."""
        ends = self.calibration or NORMAL
        bands = _bands(*self.moments(user_factors, users, items), ends.low, ends.high, *bounds)
        return Predicted(*bands) if self.calibration else Predicted(bands[0], None, None)

    def chance(
        self,
        user_factors: NDArray[np.float32],
        users: NDArray[np.int32],
        items: NDArray[np.int32],
        threshold: float,
    ) -> NDArray[np.float64]:
        """The probability of a rating of at least `threshold`."""
        ratings, spreads = self.moments(user_factors, users, items)
        ends = self.calibration or NORMAL
        return chances_above(ratings, spreads, *self.scale.cut(threshold), ends.low, ends.middle, ends.high)

    def moments(
        self, user_factors: NDArray[np.float32], users: NDArray[np.int32], items: NDArray[np.int32]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Predicted ratings and their spreads before calibration. Classic is equally unsure of every pair."""
        if isinstance(self.model, Bayesian):
            return moments(self.model.predictor, user_factors, users, items)
        return self.model.predict(user_factors, users, items), np.full(len(users), self.scale.unit)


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
