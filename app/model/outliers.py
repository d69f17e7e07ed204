"""Finds the few ratings that lie far from all the others, such as a 99 or a timestamp among stars.

A dataset with no `scale` stores such strays, but nothing is learnt from them.
"""

import numpy as np
from numpy.typing import NDArray

from app.model.matrices.sparse import SparseRows

# At each end, strays may be this share of the ratings; in a small table, up to five in fifty.
MAX_SHARE = 0.01
FEW, FEW_AMONG = 5, 50
SAMPLE = 200_000
# With more distinct values than this, the ratings are not stars or marks.
MAX_LEVELS = 25


def fences(lowest: float, highest: float) -> tuple[float, float]:
    """The least and greatest value that is no stray beside ratings from `lowest` to `highest`."""
    span, size = highest - lowest, max(abs(lowest), abs(highest))
    # Where nearly all ratings are 4 or 5, a 1 is still no stray.
    reach = max(span, min(size, 10 * span)) if span else 10 * max(size, 1)
    return lowest - reach, highest + reach


def find_strays(values: NDArray[np.float32]) -> NDArray[np.intp]:
    """The positions of the values that a wide gap parts from the rest."""
    sample = np.sort(values[:: len(values) // SAMPLE + 1])
    spare = max(int(MAX_SHARE * len(sample)), min(FEW, len(sample) * FEW // FEW_AMONG))
    if not spare:
        return np.empty(0, np.intp)
    low, high = float(sample[spare]), float(sample[-1 - spare])
    outer = np.flatnonzero((values < low) | (values > high))
    tails = np.unique(values[outer]).astype(np.float64)
    reach = (fences(low, high)[1] - high) * _tail_weight(sample, high - low)
    top = _end_of_tail(tails[tails > high], low, high, reach)
    bottom = -_end_of_tail(-tails[tails < low][::-1], -high, -low, reach)
    return outer[(values[outer] < bottom) | (values[outer] > top)]


def without_strays(ratings: SparseRows) -> SparseRows:
    if not len(strays := find_strays(ratings.values)):
        return ratings
    columns, values = np.delete(ratings.columns, strays), np.delete(ratings.values, strays)
    return SparseRows(ratings.starts - strays.searchsorted(ratings.starts), columns, values, ratings.width)


def _tail_weight(sample: NDArray[np.float32], span: float) -> float:
    """About 1 for a bounded scale, and more for counts or prices, which spread far beyond their bulk."""
    bulk = float(sample[-1 - len(sample) // 5]) - float(sample[len(sample) // 5])
    return max(span / bulk / 2, 1) ** 2 if bulk and np.count_nonzero(np.diff(sample)) > MAX_LEVELS else 1.0


def _end_of_tail(tail: NDArray[np.float64], low: float, high: float, reach: float) -> float:
    """The last of the ascending `tail` before a gap. The longer a tail has grown, the wider its gaps."""
    steps = np.append(high, tail)
    grown = (steps[:-1] - low) / (high - low) if high > low else 1
    gaps = np.flatnonzero(np.diff(steps) > reach * grown)
    return float(steps[gaps[0] if len(gaps) else -1])
