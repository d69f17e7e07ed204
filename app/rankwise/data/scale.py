"""What ratings say about the scale they were given on, and which few lie far outside it.

Such a *stray*, like a 99 or a timestamp among stars, is stored, but nothing is learnt from it. What
holds for the whole dataset, such as the ends of its scale, takes more than a handful of users.
"""

from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import only_ratings
from rankwise.data.interactions import Interactions, SameLog, Type
from rankwise.linalg.partitions import joined
from rankwise.linalg.sparse import SparseRows, Table

MAX_SAMPLE = 200_000
MAX_LEVELS = 128
# At each end, strays may be this share of the ratings; in a small table, up to five in fifty.
MAX_SHARE = 0.01
FEW, FEW_AMONG = 5, 50
# With more distinct values than this, the ratings are not stars or marks.
MAX_MARKS = 25
# This many users decide nothing for the others, unless they are over a tenth of all users.
HANDFUL = 5


@dataclass(frozen=True)
class Scale:
    """The scale of some ratings. `unit` is the standard deviation, and never 0. `levels` are the values in
    common use, ascending, or only the two ends if the scale is continuous."""

    centre: float
    unit: float
    levels: NDArray[np.float32]
    discrete: bool

    @cached_property
    def ends(self) -> tuple[float, float]:
        """The lowest and the highest level, as they were written and not as float32 rounds them."""
        return float(str(self.levels[0])), float(str(self.levels[-1]))

    def standardised(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Ratings with mean 0 and standard deviation 1."""
        return (values - np.float32(self.centre)) / np.float32(self.unit)

    def clip(self, ratings: NDArray[np.float64]) -> NDArray[np.float64]:
        """Ratings brought within the range in use."""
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


def handful(users: int) -> int:
    """How many of so many users are too few to decide anything."""
    return min(HANDFUL, users // 10)


def agreed_highest(by_user: NDArray[Any]) -> float:
    """The highest value that more than a handful of users reach, given one value for each."""
    place = len(by_user) - 1 - handful(len(by_user))
    return float(np.partition(by_user, place)[place])


def agreed_ends(ratings: Table) -> tuple[float, float]:
    """The lowest and the highest rating that more than a handful of users reach. There must be a rating."""
    lows, highs = joined(ratings.gather(_ends_by_user)).T
    return -agreed_highest(-lows), agreed_highest(highs)


def _ends_by_user(ratings: SparseRows) -> NDArray[np.float32]:
    starts = ratings.starts[:-1][ratings.counts > 0]
    return np.column_stack([end.reduceat(ratings.values, starts) for end in (np.minimum, np.maximum)])


def observed_scale(ratings: Table) -> Scale:
    """The scale that a sample of these ratings shows."""
    if not ratings.size:
        return Scale(0.0, 1.0, np.zeros(1, np.float32), discrete=True)
    sample = ratings.sample(MAX_SAMPLE)
    ends = np.array(agreed_ends(ratings), np.float32)
    common = _common_levels(ratings)
    levels = ends if common is None else np.union1d(common, ends)
    unit = float(sample.std(dtype=np.float64)) or float(ends[1]) - float(ends[0]) or 1.0
    return Scale(float(sample.mean(dtype=np.float64)), unit, levels, discrete=common is not None)


def _common_levels(ratings: Table) -> NDArray[np.float32] | None:
    """The values that more than a handful of users give. None if the scale is continuous: they are many, or
    most users give others too."""
    sample = ratings.take(np.flatnonzero(ratings.counts)[:: ratings.size // MAX_SAMPLE + 1])
    values, positions = np.unique(sample.values, return_inverse=True)
    pairs = np.unique(positions * sample.height + sample.entry_rows())
    positions, users = np.divmod(pairs, sample.height)
    common = np.bincount(positions) > handful(sample.height)
    dissenters = len(np.unique(users[~common[positions]]))
    if np.count_nonzero(common) > MAX_LEVELS or 2 * dissenters > sample.height:
        return None
    return values[common]


def fences(lowest: float, highest: float) -> tuple[float, float]:
    """The least and greatest value that is no stray beside ratings from `lowest` to `highest`."""
    span, size = highest - lowest, max(abs(lowest), abs(highest))
    # Where nearly all ratings are 4 or 5, a 1 is still no stray.
    reach = max(span, min(size, 10 * span)) if span else 10 * max(size, 1)
    return lowest - reach, highest + reach


def find_strays(users: NDArray[np.int32], values: NDArray[np.float32]) -> NDArray[np.intp]:
    """The positions of the ratings that a wide gap parts from the rest. `users` gave them."""
    order = np.argsort(users, kind="stable")
    starts = np.append(np.unique(users[order], return_index=True)[1], len(users))
    bottom, top = _proper_range(SparseRows(starts, np.zeros(len(values), np.int32), values[order], 1))
    return np.flatnonzero((values < bottom) | (values > top))


def without_strays(log: SameLog) -> SameLog:
    """All but the ratings that are strays, in a table of the same shape."""
    bottom, top = _proper_range(log.map(only_ratings, log.width).matrix())
    return log if top - bottom == np.inf else log.map(_within, bottom, top)


def _proper_range(ratings: Table) -> tuple[float, float]:
    """The lowest and the highest rating that is no stray, or infinities if none is."""
    sample = np.sort(ratings.sample(MAX_SAMPLE))
    spare = max(int(MAX_SHARE * len(sample)), min(FEW, len(sample) * FEW // FEW_AMONG))
    if not spare:
        return -np.inf, np.inf
    lowest, highest = agreed_ends(ratings)
    sample = sample.clip(lowest, highest)
    low, high = float(sample[spare]), float(sample[-1 - spare])
    tails = np.unique(joined(ratings.gather(_outside, low, high))).astype(np.float64)
    reach = (fences(low, high)[1] - high) * _tail_weight(sample, high - low)
    top = _end_of_tail(tails[tails > high], low, high, reach, highest)
    bottom = -_end_of_tail(-tails[tails < low][::-1], -high, -low, reach, -lowest)
    return (bottom, top) if np.any((tails < bottom) | (tails > top)) else (-np.inf, np.inf)


def _outside(ratings: SparseRows, low: float, high: float) -> NDArray[np.float32]:
    return np.unique(ratings.values[(ratings.values < low) | (ratings.values > high)])


def _within(log: Interactions, bottom: float, top: float) -> Interactions:
    return log.where(((log.values >= bottom) & (log.values <= top)) | (log.all_types() != Type.RATING))


def _tail_weight(sample: NDArray[np.float32], span: float) -> float:
    """About 1 for a bounded scale, and more for counts or prices, which spread far beyond their bulk."""
    bulk = float(sample[-1 - len(sample) // 5]) - float(sample[len(sample) // 5])
    return max(span / bulk / 2, 1) ** 2 if bulk and np.count_nonzero(np.diff(sample)) > MAX_MARKS else 1.0


def _end_of_tail(tail: NDArray[np.float64], low: float, high: float, reach: float, agreed: float) -> float:
    """The last of the ascending `tail` before a gap. The longer a tail has grown, the wider its gaps.

    Past the `agreed` end, gaps are measured from that end, or one user could climb to any height in steps.
    """
    steps = np.append(high, tail)
    footholds = np.minimum(steps[:-1], agreed)
    grown = (footholds - low) / (high - low) if high > low else 1
    gaps = np.flatnonzero(tail - footholds > reach * grown)
    return float(steps[gaps[0] if len(gaps) else -1])
