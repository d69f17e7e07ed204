"""What everyone is taking up lately, for the trending list."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.data.events import positive
from app.data.interactions import Interactions, Type
from app.models.trend import fit_trend
from app.models.worth import Worth
from app.timestamps import SECOND, UNDATED

DAY = 86_400 * SECOND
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
        recent = positive(log.where(log.all_times() > max(self.clock - int(days * DAY), UNDATED)))
        return _counted(recent, purchases_only=self.purchases_only).matrix().column_counts()


def fit_chart(log: Interactions) -> Chart | None:
    """The chart of a log with no returns or dislikes, or None if nothing is dated."""
    if log.times is None or not (dated := log.times != UNDATED).any():
        return None
    purchases_only = log.types is None or bool(log.types.min(where=dated, initial=Type.VIEW) < Type.VIEW)
    counts = fit_trend(_counted(log, purchases_only=purchases_only), Worth(1.0, 1.0, 1.0, 1.0)).counts
    # The long trend keeps a small log, whose newest few rows are all that the other sees, from being noise.
    return Chart(counts[1] + counts[2] / 20, _clock(log.times[dated]), purchases_only)


def _counted(log: Interactions, *, purchases_only: bool) -> Interactions:
    return log.where(log.types < Type.VIEW) if purchases_only and log.types is not None else log


def _clock(times: NDArray[np.int64]) -> int:
    """Reorders `times`."""
    ahead = min(max(int(AHEAD_SHARE * len(times)), 1), len(times) - 1)
    fifth = max(len(times) - 1 - ahead - max(len(times) // 5, 1), 0)
    times.partition([fifth, len(times) - 1 - ahead])
    newest = np.sort(times[-1 - ahead :])
    gaps = np.flatnonzero(np.diff(newest) > max(AHEAD_GAP, newest[0] - times[fifth]))
    return int(newest[gaps[0] if len(gaps) else -1])
