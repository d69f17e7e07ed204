"""Turns a predicted rating and its spread into an interval and a chance, by how held-out ratings fell."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit, ndtri

COVERAGE = 0.8
_UPPER = (1 + COVERAGE) / 2
# Keeps the chance defined where every held-out rating was predicted exactly.
MIN_WIDTH = 1e-6


@dataclass(frozen=True)
class Calibration:
    """The interval runs from `low` ≤ 0 to `high` ≥ 0 spreads away from the predicted rating."""

    low: float
    high: float

    def chance_above(self, errors: NDArray[np.float64]) -> NDArray[np.float64]:
        """The tail, beyond `errors` in spreads, of the logistic distribution that has this interval."""
        scale = max(self.high - self.low, MIN_WIDTH) / (2 * logit(_UPPER))
        return np.asarray(expit(((self.low + self.high) / 2 - errors) / scale))


NORMAL = Calibration(-float(ndtri(_UPPER)), float(ndtri(_UPPER)))


def calibrate(errors: NDArray[np.float64]) -> Calibration:
    """From held-out errors in spreads. The k-th of n errors stands for the quantile k / (n + 1), so
    that a small sample does not give too narrow an interval."""
    low, high = np.quantile(errors, [1 - _UPPER, _UPPER], method="weibull")
    return Calibration(min(float(low), 0.0), max(float(high), 0.0))
