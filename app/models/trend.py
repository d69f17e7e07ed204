"""What is being taken up lately.

An entry's *age* is the share of the log that is newer than it. So there is no unit of time to choose, an old
log has trends too, and one stray date moves nothing.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import Interactions
from app.data.timeline import SAMPLE, visit_gaps
from app.linalg.jit import Matrix, Vector, kernel, read_only
from app.linalg.shards import entry_shards, map_shards
from app.timestamps import UNDATED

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
    usual_gap: float
    """The median time between a user's visits."""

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
    0.0,
)


def fit_trend(log: Interactions) -> Trend:
    """The trend as of the newest entry. A user counts once for an item, at their latest time."""
    latest = log if log.types is None else log.where(log.last_of_pairs())
    weights = np.minimum(FULL_WEIGHT_ITEMS / np.maximum(np.diff(latest.starts), 1), 1)
    sampled = np.arange(0, len(latest.items), len(latest.items) // SAMPLE + 1)
    sampled = sampled[latest.all_times()[sampled] != UNDATED]
    users = latest.starts.searchsorted(sampled, side="right") - 1
    times = np.zeros(len(AGES), np.int64)
    if len(sampled):
        times[:] = np.quantile(
            latest.all_times()[sampled], 1 - AGES, weights=weights[users], method="inverted_cdf"
        )
    decays = 0.5 ** (AGES[:, None] / HALF_LIVES)
    task = partial(
        _decayed_counts, latest.starts, latest.items, latest.all_times(), weights, times, decays, log.width
    )
    parts = np.array(map_shards(task, entry_shards(latest.starts)))
    counts, first_ages = parts[:, :, :-1].sum(axis=0).T, parts[:, :, -1].max(axis=0)
    gaps = visit_gaps(log)[0]
    return Trend(
        read_only(counts.astype(np.float32)),
        read_only(first_ages.astype(np.float32)),
        read_only(times),
        float(np.median(gaps)) if len(gaps) else 1.0,
    )


@kernel
def age_step(times: Vector[np.int64], moment: int) -> int:
    """The index in AGES of the age of an entry from `moment`."""
    step, half = 0, len(AGES) // 2
    while half:
        step += half * (times[step + half] <= moment)
        half //= 2
    return step


@kernel
def _decayed_counts(
    starts: Vector[np.int64],
    items: Vector[np.int32],
    moments: Vector[np.int64],
    weights: Vector[np.float64],
    times: Vector[np.int64],
    decays: Matrix[np.float64],
    width: int,
    first: int,
    stop: int,
) -> NDArray[np.float64]:
    """For each item: its count under each half-life, and then its greatest age."""
    totals = np.zeros((width, len(HALF_LIVES) + 1))
    for user in range(first, stop):
        for entry in range(starts[user], starts[user + 1]):
            item, step = items[entry], age_step(times, moments[entry])
            totals[item, -1] = max(totals[item, -1], AGES[step])
            for life in range(len(HALF_LIVES) if moments[entry] != UNDATED else 0):
                totals[item, life] += weights[user] * decays[step, life]
    return totals
