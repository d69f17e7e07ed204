"""What everyone thinks of each item: the answers that need no model of the user."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

# An item's mean is pulled toward the overall mean with the weight of this many ratings.
PRIOR_RATINGS = 10
_ENTRIES_PER_PASS = 2**22


@dataclass(frozen=True)
class Popularity:
    """Arrays have an entry for each item. For events there is no `like_threshold`: each one is a like."""

    like_threshold: float | None
    mean: float
    deviation: float
    support: NDArray[np.int64]
    likes: NDArray[np.int64]
    shrunk_means: NDArray[np.float64]

    def assured_means(self) -> NDArray[np.float64]:
        """Shrunk means less one standard error, so that a few raves do not beat many good ratings."""
        return self.shrunk_means - self.deviation / np.sqrt(self.support + PRIOR_RATINGS)


def default_like_threshold(ratings: NDArray[np.float32]) -> float:
    """The lowest rating given that is not below the mean: 4 on most five-star scales."""
    mean = min(ratings.mean(dtype=np.float64), ratings.max())
    return float(ratings.min(where=ratings >= mean, initial=np.inf))


def liked(ratings: NDArray[np.float32], like_threshold: float | None) -> NDArray[np.bool_]:
    return ratings >= np.float32(-np.inf if like_threshold is None else like_threshold)


def measure_popularity(
    items: NDArray[np.int32], ratings: NDArray[np.float32], width: int, like_threshold: float | None
) -> Popularity:
    mean = float(ratings.sum(dtype=np.float64)) / max(len(ratings), 1)
    support, likes, excess, squares = (
        np.zeros(width, np.int64),
        np.zeros(width, np.int64),
        np.zeros(width),
        0.0,
    )
    for start in range(0, len(ratings), _ENTRIES_PER_PASS):
        columns, values = items[start : start + _ENTRIES_PER_PASS], ratings[start : start + _ENTRIES_PER_PASS]
        departures = values - np.float64(mean)
        support += np.bincount(columns, minlength=width)
        likes += np.bincount(columns[liked(values, like_threshold)], minlength=width)
        excess += np.bincount(columns, departures, width)
        squares += float(departures @ departures)
    deviation = (squares / max(len(ratings), 1)) ** 0.5
    return Popularity(
        like_threshold, mean, deviation, support, likes, mean + excess / (support + PRIOR_RATINGS)
    )
