"""What the ratings themselves say about the scale they were given on."""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MAX_SAMPLE = 200_000
MAX_LEVELS = 128


@dataclass(frozen=True)
class Scale:
    """`unit` is the standard deviation, and never 0. `levels` are the values in use, ascending, or
    only the two ends if the scale is continuous."""

    centre: float
    unit: float
    levels: NDArray[np.float32]
    discrete: bool

    def standardised(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        return (values - np.float32(self.centre)) / np.float32(self.unit)

    def clip(self, ratings: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(np.clip(ratings, self.levels[0], self.levels[-1]))

    def cut(self, threshold: float) -> tuple[float, float]:
        """Where reaching `threshold` begins, and the step between the levels there. Four stars or more
        is anything that rounds to them: from 3.5, with a step of 1."""
        levels = self.levels.tolist()
        above = bisect_left(levels, float(np.float32(threshold)))
        if self.discrete and 0 < above < len(levels):
            lower, upper = levels[above - 1 : above + 1]
            return (lower + upper) / 2, upper - lower
        # Everyone reaches the lowest level, though half of what is predicted there falls below it.
        return threshold if above else -np.inf, 0.0


def observed_scale(values: NDArray[np.float32]) -> Scale:
    if len(values) == 0:
        return Scale(0.0, 1.0, np.zeros(1, np.float32), discrete=True)
    sample = values[:: len(values) // MAX_SAMPLE + 1]
    ends = np.array([values.min(), values.max()])
    levels = np.union1d(sample, ends)
    discrete = len(levels) <= MAX_LEVELS
    unit = float(sample.std(dtype=np.float64)) or float(ends[1]) - float(ends[0]) or 1.0
    return Scale(float(sample.mean(dtype=np.float64)), unit, levels if discrete else ends, discrete)
