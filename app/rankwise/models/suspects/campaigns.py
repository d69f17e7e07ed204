"""Items on which scripted-looking users pile up extreme ratings.

A campaign is an item and a direction. Campaign 2i sinks item i, and campaign 2i + 1 pushes it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankwise.data.scale import agreed_ends
from rankwise.linalg.jit import Vector, kernel
from rankwise.linalg.shards import entry_shards, sum_shards
from rankwise.linalg.sparse import Csr, SparseRows, Table

NO_CAMPAIGN = -1
# A rating is extreme within this share of the scale from either end.
EXTREME_SHARE = 0.11
# The ends are quantiles, so that a stray rating does not stretch the scale.
STRAY_SHARE = 0.001
# Odd but honest users share favourites too, so up to this many times the expected number is no evidence.
TOLERATED_EXCESS = 2.0
# A weaker campaign still counts toward the score, but its item is not named.
NOTABLE_STRENGTH = 5.0


@dataclass(frozen=True)
class Extremes:
    """Ratings up to `low` sink an item, and those from `high` push it."""

    low: float
    high: float


@dataclass(frozen=True)
class Campaigns:
    """The evidence for each possible campaign. Arrays are (2 × items,)."""

    raters: NDArray[np.float64]
    """Users who gave the extreme rating."""
    scripted: NDArray[np.float64]
    """The sum of their chances of being scripted."""
    strength: NDArray[np.float64]
    """The log likelihood ratio of that sum, against the same users spreading their ratings by chance."""


def find_extremes(ratings: Table, sample: NDArray[np.float32]) -> Extremes:
    """The two ends of the scale of these ratings, given a `sample` of them."""
    ends = np.quantile(sample, [STRAY_SHARE, 1 - STRAY_SHARE], method="nearest")
    lowest, highest = ends.clip(*agreed_ends(ratings)).tolist()
    margin = EXTREME_SHARE * (highest - lowest)
    return Extremes(lowest + margin, highest - margin) if margin else Extremes(-np.inf, np.inf)


def measure_campaigns(ratings: Table, extremes: Extremes, chances: NDArray[np.float64]) -> Campaigns:
    """Weigh every campaign. `chances` (users,) are those of each profile being scripted."""
    raters, scripted = ratings.sum(_extreme_raters, extremes, ratings.by_rows(chances))
    honest = raters - scripted
    # By chance, scripted ratings would land where the honest ones do, or else evenly.
    shares = np.maximum(honest / np.maximum(honest.sum(axis=0), 1), 1 / ratings.width)
    expected = 1 + TOLERATED_EXCESS * shares * scripted.sum(axis=0)
    observed = np.maximum(scripted, expected)
    poisson_log_ratio = observed * np.log(observed / expected) - (observed - expected)
    return Campaigns(raters.ravel(), scripted.ravel(), poisson_log_ratio.ravel())


def strongest_joined(
    ratings: SparseRows, extremes: Extremes, campaigns: Campaigns, limit: int
) -> NDArray[np.int32]:
    """Each user's campaigns (users, limit), strongest first and padded with NO_CAMPAIGN."""
    return _strongest(ratings.csr, extremes.low, extremes.high, campaigns.strength, limit)


def _extreme_raters(
    ratings: SparseRows, extremes: Extremes, chances: NDArray[np.float64]
) -> NDArray[np.float64]:
    def tally(first: int, stop: int) -> NDArray[np.float64]:
        shard = ratings.starts[first:], ratings.columns, ratings.values
        return _tally(shard, extremes.low, extremes.high, chances[first:stop], ratings.width)

    return sum_shards(tally, entry_shards(ratings.starts))


@kernel
def _tally(csr: Csr, low: float, high: float, chances: Vector[np.float64], width: int) -> NDArray[np.float64]:
    starts, columns, values = csr
    totals = np.zeros((2, width, 2))
    raters, scripted = totals[0], totals[1]
    for user in range(len(chances)):
        for entry in range(starts[user], starts[user + 1]):
            # Adding zeros is quicker than a branch that cannot be predicted.
            item, pushes = columns[entry], int(values[entry] >= high)
            extreme = pushes | int(values[entry] <= low)
            raters[item, pushes] += extreme
            scripted[item, pushes] += extreme * chances[user]
    return totals


@kernel
def _strongest(
    csr: Csr, low: float, high: float, strength: Vector[np.float64], limit: int
) -> NDArray[np.int32]:
    starts, columns, values = csr
    joined, best = np.full((len(starts) - 1, limit), NO_CAMPAIGN, np.int32), np.zeros(limit)
    for user in range(len(joined)):
        best[:] = 0
        for entry in range(starts[user], starts[user + 1]):
            campaign = 2 * columns[entry] + int(values[entry] >= high)
            if strength[campaign] > best[-1] and not low < values[entry] < high:
                slot = limit - 1
                while slot and strength[campaign] > best[slot - 1]:
                    best[slot], joined[user, slot] = best[slot - 1], joined[user, slot - 1]
                    slot -= 1
                best[slot], joined[user, slot] = strength[campaign], campaign
    return joined
