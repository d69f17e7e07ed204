"""Turns a predicted rating and its spread into an interval and a chance, by how held-out ratings fell."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit, ndtri

from app.model.compute.kernels import Vector, kernel

COVERAGE = 0.8
_UPPER = (1 + COVERAGE) / 2
_NORMAL_UPPER = float(ndtri(_UPPER))
_STEEPNESS = float(logit(_UPPER)) / _NORMAL_UPPER
# Keeps the chance defined where every held-out rating was predicted exactly.
MIN_WIDTH = 1e-6


@dataclass(frozen=True)
class Calibration:
    """The interval runs from `low` ≤ 0 to `high` ≥ 0 spreads away from the predicted rating. The median
    is `middle` spreads away, since errors on a bounded scale are skewed."""

    low: float
    middle: float
    high: float

    def chance_above(
        self, ratings: NDArray[np.float64], spreads: NDArray[np.float64], cut: float, step: float
    ) -> NDArray[np.float64]:
        """The chance that a rating, before it is rounded to a `step`, is above `cut`.
        On each side of the median, errors are taken as logistic, with this interval's end."""
        return chances_above(ratings, spreads, cut, step, self.low, self.middle, self.high)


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
    """From held-out errors in spreads. The k-th of n errors stands for the quantile k / (n + 1), so
    that a small sample does not give too narrow an interval."""
    low, middle, high = np.quantile(errors, [1 - _UPPER, 0.5, _UPPER], method="weibull")
    return Calibration(min(float(low), 0.0), float(middle), max(float(high), 0.0))
