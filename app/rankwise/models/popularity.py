"""What everyone thinks of each item: the answers that need no model of the user."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT
from rankwise.data.scale import agreed_highest, fences, observed_scale
from rankwise.linalg.jit import Vector, also_in_kernels, kernel
from rankwise.linalg.shards import even_shards, sum_shards
from rankwise.linalg.sparse import SparseRows, Table, checked_indices

# An item's mean is pulled toward the overall mean with the weight of this many ratings.
PRIOR_RATINGS = 10
TRUSTED_SUPPORT = 5
FULL_LIST = 10


@dataclass(frozen=True)
class Popularity:
    """What everyone thinks of each item. Arrays have an entry for each item. For events there is no
    `like_threshold`: each one is a like."""

    like_threshold: float | None
    mean: float
    deviation: float
    support: NDArray[np.int64]
    likes: NDArray[np.int64]
    shrunk_means: NDArray[np.float64]
    lowest: float
    highest: float

    @cached_property
    def fences(self) -> tuple[float, float]:
        """The least and greatest value that is no stray."""
        return fences(self.lowest, self.highest)

    def means(self, rows: NDArray[np.int32]) -> NDArray[np.float64]:
        """The shrunk mean of each item, or the overall mean for row -1."""
        return np.append(self.shrunk_means, self.mean)[rows]

    def assured_means(self) -> NDArray[np.float64]:
        """Shrunk means less one standard error, so that a few raves do not beat many good ratings."""
        return self.shrunk_means - self.deviation / np.sqrt(self.support + PRIOR_RATINGS)


def default_like_threshold(ratings: Table) -> float:
    """The lowest rating in common use that is not below the mean: 4 on most five-star scales."""
    mean = _capped_mean(ratings)
    scale = observed_scale(ratings)
    highest = float(scale.levels[-1])
    if scale.discrete:
        return float(scale.levels.min(where=scale.levels >= np.float32(mean), initial=highest))
    return float(min(highest, *ratings.gather(_lowest_from, mean)))


def _capped_mean(ratings: Table) -> float:
    """The mean rating, in which the handful of busiest users weigh only as much as the next."""
    raters = ratings.counts > 0
    counts = ratings.counts[raters]
    weights = np.minimum(counts, agreed_highest(counts))
    return float(np.average(ratings.row_sums()[raters] / counts, weights=weights))


def _lowest_from(ratings: SparseRows, least: float) -> float:
    return _lowest(ratings.values, least)


@kernel
def _lowest(ratings: Vector[np.float32], least: float) -> float:
    lowest = np.inf
    for rating in ratings:
        lowest = min(lowest, rating if rating >= least else lowest)
    return lowest


def liked(ratings: NDArray[np.float32], like_threshold: float | None) -> NDArray[np.bool_]:
    """Which ratings count as likes. With no threshold, all do."""
    return ratings >= _lowest_liked(like_threshold)


def _lowest_liked(like_threshold: float | None) -> np.float32:
    return np.float32(-np.inf if like_threshold is None else like_threshold)


def measure_popularity(ratings: Table, like_threshold: float | None) -> Popularity:
    """Count and average the ratings of each item."""
    mean = ratings.mean()
    totals = ratings.sum(_item_totals, mean, _lowest_liked(like_threshold))
    (support, likes), excess, squares = totals[:2].astype(np.int64), totals[2], float(totals[3].sum())
    deviation, shrunk_means = (
        (squares / max(ratings.size, 1)) ** 0.5,
        mean + excess / (support + PRIOR_RATINGS),
    )
    ends = (float(str(end)) for end in ratings.ends())
    return Popularity(like_threshold, mean, deviation, support, likes, shrunk_means, *ends)


def _item_totals(ratings: SparseRows, mean: float, threshold: np.float32) -> NDArray[np.float64]:
    items = checked_indices(ratings.columns, ratings.width)

    def tally(first: int, stop: int) -> NDArray[np.float64]:
        return _tally(items[first:stop], ratings.values[first:stop], ratings.width, mean, threshold)

    return sum_shards(tally, even_shards(len(items), 2))


@kernel
def _tally(
    items: Vector[np.int32], ratings: Vector[np.float32], width: int, mean: float, threshold: np.float32
) -> NDArray[np.float64]:
    """For each item (4, width): its ratings, its likes, and the sums of departure from `mean` and its
    square."""
    totals = np.zeros((4, width))
    for entry in range(min(len(items), len(ratings))):
        item, departure = np.uint32(items[entry]), ratings[entry] - mean
        totals[0, item] += 1
        totals[1, item] += ratings[entry] >= threshold
        totals[2, item] += departure
        totals[3, item] += departure * departure
    return totals


@also_in_kernels
def stepped(counts: Any, step: int) -> Any:
    """A count of users, or an array of them, rounded down to a multiple of `step`. A step of 0 changes
    nothing."""
    return counts // step * step if step else counts


def rows_with_users(support: NDArray[np.int64], width: int) -> NDArray[np.int32]:
    """For each of `width` positions: its row in a model whose items have this `support`, or else ABSENT."""
    rows = np.full(width, ABSENT, np.int32)
    supported = np.flatnonzero(support)
    rows[supported] = supported
    return rows


def trust(support: NDArray[np.int64]) -> NDArray[np.float32]:
    """From 0 to 1 for each item. The direction of one with few users is mostly chance."""
    return (support / (support + TRUSTED_SUPPORT)).astype(np.float32)


def default_min_support(support: NDArray[np.int64]) -> int:
    """The ratings that a neighbour needs: TRUSTED_SUPPORT, or fewer if that would leave no full list."""
    return affordable_support(support, np.ones(len(support), bool), TRUSTED_SUPPORT, FULL_LIST)


@kernel
def affordable_support(
    support: Vector[np.int64], offered: Vector[np.bool_], wanted: int, full_list: int
) -> int:
    """The most support, up to `wanted`, that over `full_list` offered items have. Some is needed because
    items with one shared rater all tie at cosine 1."""
    tally = np.zeros(wanted + 1, np.int64)
    for row in range(len(support)):
        tally[min(support[row], wanted)] += offered[row]
        if tally[wanted] > full_list:
            return wanted
    least, remaining = wanted, tally[wanted]
    for level in range(wanted - 1, 0, -1):
        if tally[level] and remaining <= full_list:
            least, remaining = level, remaining + tally[level]
    return least
