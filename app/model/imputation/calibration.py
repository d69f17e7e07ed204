"""Turns a predicted rating and its spread into an interval and a chance, by how held-out ratings fell."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtri

COVERAGE = 0.8
_UPPER = (1 + COVERAGE) / 2
_NORMAL_UPPER = float(ndtri(_UPPER))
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
        self, margins: NDArray[np.float64], spreads: NDArray[np.float64], step: float
    ) -> NDArray[np.float64]:
        """The chance that a rating, before it is rounded to a `step`, beats its prediction by `margins`.
        On each side of the median, errors are taken as logistic, with this interval's end."""
        gaps = self.middle * spreads - margins
        widths = np.where(gaps > 0, self.middle - self.low, self.high - self.middle)
        variances = (np.maximum(widths, MIN_WIDTH) / _NORMAL_UPPER * spreads) ** 2
        # Sheppard's correction: the interval includes the rounding, which the cut already allows for.
        unrounded = np.sqrt(np.maximum(variances - step**2 / 12, variances / 4))
        return np.asarray(expit(gaps / unrounded * (logit(_UPPER) / _NORMAL_UPPER)))


NORMAL = Calibration(-_NORMAL_UPPER, 0.0, _NORMAL_UPPER)


def calibrate(errors: NDArray[np.float64]) -> Calibration:
    """From held-out errors in spreads. The k-th of n errors stands for the quantile k / (n + 1), so
    that a small sample does not give too narrow an interval."""
    low, middle, high = np.quantile(errors, [1 - _UPPER, 0.5, _UPPER], method="weibull")
    return Calibration(min(float(low), 0.0), float(middle), max(float(high), 0.0))
