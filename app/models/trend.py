"""What is being taken up lately.

An entry's *age* is the share of the log that is newer than it. So there is no unit of time to choose, an old
log has trends too, and one stray date moves nothing.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import Interactions
from app.data.timeline import SAMPLE
from app.linalg.jit import Matrix, OutVector, Vector, kernel, read_only
from app.linalg.shards import entry_shards, even_shards, map_shards
from app.models.worth import Worth, by_type
from app.timestamps import SENT_AT, UNDATED

HALF_LIVES = (0.005, 0.03, 0.2)
AGES = np.append(np.geomspace(1, 1e-4, 255), 0)
# A user with more items than this counts for less on each, so that none can set the trend or age it alone.
FULL_WEIGHT_ITEMS = 500


class Trend(NamedTuple):
    """Each item's users, decayed with each of the HALF_LIVES (3, n_items), and the age of its first one.

    An entry older than `times[k]` has at least the age `AGES[k]`. A log with no order has empty arrays.
    """

    counts: Matrix[np.float32]
    first_ages: Vector[np.float32]
    times: Vector[np.int64]

    @property
    def ordered(self) -> bool:
        """Whether the log had an order in time."""
        return len(self.times) > 0

    def current(self) -> NDArray[np.float32]:
        """One figure for each item: the mean of the two shorter trends, each relative to its total."""
        short = self.counts[:2] / np.maximum(self.counts[:2].sum(axis=1, keepdims=True), 1)
        return np.asarray(short.mean(axis=0))


NO_TREND = Trend(
    read_only(np.empty((0, 0), np.float32)),
    read_only(np.empty(0, np.float32)),
    read_only(np.empty(0, np.int64)),
)


def fit_trend(log: Interactions, worth: Worth, until: int = SENT_AT) -> Trend:
    """The trend just before `until`. A user counts once for an item, by their best and latest entry."""
    moments, weights = log.all_times(), np.zeros(len(log.items), np.float32)
    weigh = partial(
        _weigh_entries, log.starts, log.items, moments, log.all_types(), by_type(worth), until, weights
    )
    map_shards(weigh, entry_shards(log.starts))
    sample = np.arange(0, len(weights), len(weights) // SAMPLE + 1)
    sample = sample[(weights[sample] > 0) & (moments[sample] != UNDATED)]
    times = np.zeros(len(AGES), np.int64)
    if len(sample):
        times[:] = np.quantile(
            moments[sample], 1 - AGES, weights=weights[sample].astype(float), method="inverted_cdf"
        )
    decays = 0.5 ** (AGES[:, None] / HALF_LIVES)
    task = partial(_decayed_counts, log.items, moments, weights, times, decays, log.width)
    parts = np.array(map_shards(task, even_shards(len(weights), 8)))
    counts, first_ages = parts[:, :, :-1].sum(axis=0).T, parts[:, :, -1].max(axis=0)
    counts, first_ages = read_only(counts.astype(np.float32)), read_only(first_ages.astype(np.float32))
    return Trend(counts, first_ages, read_only(times))


@kernel
def age_step(times: Vector[np.int64], moment: int) -> int:
    """The index in AGES of the age of an entry from `moment`."""
    step, half = 0, len(AGES) // 2
    while half:
        step += half * (times[step + half] <= moment)
        half //= 2
    return step


@kernel
def _weigh_entries(
    starts: Vector[np.int64],
    items: Vector[np.int32],
    moments: Vector[np.int64],
    types: Vector[np.uint8],
    worths: Vector[np.float32],
    until: int,
    weights: OutVector[np.float32],
    first: int,
    stop: int,
) -> None:
    """Give the one entry that counts for each user and item its weight."""
    for user in range(first, stop):
        best, distinct = -1, 0
        for entry in range(starts[user], starts[user + 1]):
            if moments[entry] >= until:
                continue
            if best < 0 or items[best] != items[entry]:
                distinct += 1
            elif worths[types[entry]] >= weights[best]:
                weights[best] = 0
            else:
                continue
            best, weights[entry] = entry, worths[types[entry]]
        if distinct > FULL_WEIGHT_ITEMS:
            weights[starts[user] : starts[user + 1]] *= np.float32(FULL_WEIGHT_ITEMS / distinct)


@kernel
def _decayed_counts(
    items: Vector[np.int32],
    moments: Vector[np.int64],
    weights: Vector[np.float32],
    times: Vector[np.int64],
    decays: Matrix[np.float64],
    width: int,
    first: int,
    stop: int,
) -> NDArray[np.float64]:
    """For each item: its count under each half-life, and then its greatest age."""
    totals = np.zeros((width, len(HALF_LIVES) + 1))
    for entry in range(first, stop):
        if weights[entry]:
            item, step = np.uint32(items[entry]), age_step(times, moments[entry])
            totals[item, -1] = max(totals[item, -1], AGES[step])
            for life in range(len(HALF_LIVES)):
                totals[item, life] += weights[entry] * (moments[entry] != UNDATED) * decays[step, life]
    return totals
