"""What is being taken up lately.

An entry's *age* is the share of the log that is newer than it. So there is no unit of time to choose, an old
log has trends too, and one stray date moves nothing.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import InteractionLog, Interactions
from rankwise.data.timeline import SAMPLE
from rankwise.linalg.jit import Matrix, OutVector, Vector, inner_kernel, kernel, read_only
from rankwise.linalg.partitions import joined
from rankwise.linalg.shards import entry_shards, even_shards, map_shards
from rankwise.models.lists.type_weights import TypeWeights, by_type
from rankwise.timestamps import SENT_AT, UNDATED

HALF_LIVES = (0.005, 0.03, 0.2)
# What a row counts for under each half-life, on average over a log.
MEAN_FADES = np.array([life / np.log(2) * (1 - 0.5 ** (1 / life)) for life in HALF_LIVES])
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


def fit_trend(log: InteractionLog, type_weights: TypeWeights, until: int = SENT_AT) -> Trend:
    """The trend just before `until`. A user counts once for an item, by their best and latest entry."""
    weighed, times = log.map(_weighed, type_weights, until), np.zeros(len(AGES), np.int64)
    moments, weights = map(joined, zip(*weighed.gather(_sample, log.size // SAMPLE + 1), strict=True))
    if len(moments):
        times[:] = np.quantile(moments, 1 - AGES, weights=weights.astype(float), method="inverted_cdf")
    parts = joined(weighed.gather(_count, times))
    counts, first_ages = parts[:, :, :-1].sum(axis=0).T, parts[:, :, -1].max(axis=0)
    counts, first_ages = read_only(counts.astype(np.float32)), read_only(first_ages.astype(np.float32))
    return Trend(counts, first_ages, read_only(times))


def _weighed(log: Interactions, type_weights: TypeWeights, until: int) -> Interactions:
    weights = np.zeros(log.size, np.float32)
    columns = log.starts, log.items, log.all_times(), log.all_types()
    map_shards(
        partial(_weigh_entries, *columns, by_type(type_weights), until, weights), entry_shards(log.starts)
    )
    return replace(log, values=weights)


def _sample(weighed: Interactions, stride: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    moments, weights = weighed.all_times()[::stride], weighed.values[::stride]
    counted = (weights > 0) & (moments != UNDATED)
    return moments[counted], weights[counted]


def _count(weighed: Interactions, times: NDArray[np.int64]) -> NDArray[np.float64]:
    columns, decays = (
        (weighed.items, weighed.all_times(), weighed.values),
        0.5 ** (AGES[:, None] / HALF_LIVES),
    )
    task = partial(_decayed_counts, *columns, times, decays, weighed.width)
    return np.array(map_shards(task, even_shards(weighed.size, 8)))


@inner_kernel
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
    weight_of_type: Vector[np.float32],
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
            elif weight_of_type[types[entry]] >= weights[best]:
                weights[best] = 0
            else:
                continue
            best, weights[entry] = entry, weight_of_type[types[entry]]
        if distinct > FULL_WEIGHT_ITEMS:
            own = weights[starts[user] : starts[user + 1]]
            own *= np.float32(FULL_WEIGHT_ITEMS / distinct)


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
