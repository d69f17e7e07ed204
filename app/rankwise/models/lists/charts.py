"""What everyone is taking up lately, for the trending list."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import is_bought_or_rated, positive
from rankwise.data.interactions import InteractionLog, Interactions
from rankwise.data.timeline import between, dated_count, time_of_newest
from rankwise.linalg.partitions import joined
from rankwise.models.lists.trend import fit_trend
from rankwise.models.lists.type_weights import TypeWeights
from rankwise.timestamps import DAY, SENT_AT, UNDATED

# A few rows that lie far ahead of all the rest do not set the clock. They are at most this share, and follow
# a gap that is this long, and longer than the span of the fifth of the log before them.
AHEAD_SHARE, AHEAD_GAP = 0.001, 30 * DAY


@dataclass(frozen=True)
class Chart:
    """The trending list of a dated log: each item's users, fading with age. `clock` is the log's own now."""

    scores: NDArray[np.float32]
    clock: int
    purchases_only: bool
    """Whether views and carts are left out, as they are if anything was taken up."""

    def users_within(self, log: Interactions, days: float) -> NDArray[np.int64]:
        """Each item's users over exactly the last `days`. `log` is the whole one, with its returns."""
        start = max(self.clock - int(days * DAY), UNDATED) + 1
        recent = (positive(between(block, start, SENT_AT)) for block in log.blocks())
        return np.asarray(
            sum(_counted(part, self.purchases_only).matrix().column_counts() for part in recent)
        )


def fit_chart(log: InteractionLog) -> Chart | None:
    """The chart of a log with no returns or dislikes, or None if nothing is dated."""
    if not (dated := dated_count(log)):
        return None
    purchases_only = any(log.gather(_has_dated_purchases))
    counts = fit_trend(log.map(_counted, purchases_only), TypeWeights(1.0, 1.0, 1.0, 1.0)).counts
    # The long trend keeps a small log, whose newest few rows are all that the other sees, from being noise.
    return Chart(counts[1] + counts[2] / 20, _clock(log, dated), purchases_only)


def _has_dated_purchases(log: Interactions) -> bool:
    return bool(np.any(is_bought_or_rated(log.all_types()) & (log.all_times() != UNDATED)))


def _counted(log: Interactions, purchases_only: bool) -> Interactions:
    return log.where(is_bought_or_rated(log.types)) if purchases_only and log.types is not None else log


def _clock(log: InteractionLog, dated: int) -> int:
    ahead = min(max(int(AHEAD_SHARE * dated), 1), dated - 1)
    newest = np.sort(joined(log.gather(_newest_times, ahead + 1)))[-1 - ahead :]
    fifth = time_of_newest(log, 1 + ahead + max(dated // 5, 1))
    gaps = np.flatnonzero(np.diff(newest) > max(AHEAD_GAP, newest[0] - fifth))
    return int(newest[gaps[0] if len(gaps) else -1])


def _newest_times(log: Interactions, count: int) -> NDArray[np.int64]:
    times = log.all_times()
    return np.partition(times, -count)[-count:].copy() if len(times) > count else times
