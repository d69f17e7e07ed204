"""The order of interactions in time.

A *visit* is all that one user did at one timestamp, in no order. Undated entries are the oldest visit.
"""

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import InteractionLog, Interactions, SameLog
from rankwise.linalg.jit import Vector, kernel
from rankwise.timestamps import SECOND, SENT_AT, UNDATED

SAMPLE = 200_000
ALL_UP_TO, NEWEST_SHARE, MAX_NEWEST = 2_000_000, 0.2, 8_000_000
# People leave at least this long between visits. A program that loads a table does not.
HUMAN_GAP = SECOND // 10
# Order is learnt from such gaps, so they must be a fair share of all gaps, and enough for the users.
HUMAN_SHARE, GAPS_PER_USER, MIN_GAPS = 0.2, 0.05, 50


@kernel
def steps_back(
    times: Vector[np.int64], sizes: Vector[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """For each of one user's entries: how many entries came later, and in how many visits. An entry counts as
    its size, and a visit as its largest entry."""
    steps, visits = np.zeros(len(times), np.float32), np.zeros(len(times), np.float32)
    moment, step, visit, total, largest = SENT_AT - 1, 0.0, 0.0, 0.0, 0.0
    for entry in np.argsort(times)[::-1]:
        if times[entry] != moment:
            moment, step, visit, total, largest = times[entry], step + total, visit + largest, 0.0, 0.0
        steps[entry], visits[entry] = step, visit
        total, largest = total + sizes[entry], max(largest, sizes[entry])
    return steps, visits


def visit_gaps(log: InteractionLog) -> tuple[NDArray[np.int64], int]:
    """The times between one visit and the next for a sample of the users, and the size of that sample."""
    sample = log.take(np.arange(0, log.height, log.size // SAMPLE + 1))
    sample = sample.where(sample.all_times() != UNDATED)
    users, times = sample.entry_users(), sample.all_times()
    gaps = np.diff(times[np.lexsort((times, users))])
    return gaps[(np.diff(users) == 0) & (gaps > 0)], sample.height


def is_ordered(log: InteractionLog) -> bool:
    """Whether the timestamps say in what order people did things. Those of one bulk load do not."""
    if "times" not in log.optional_columns:
        return False
    gaps, users = visit_gaps(log)
    needed = max(HUMAN_SHARE * len(gaps), GAPS_PER_USER * users, MIN_GAPS)
    return int(np.count_nonzero(gaps >= HUMAN_GAP)) >= needed


def time_of_newest(log: InteractionLog, count: float) -> int:
    """The time from which about `count` dated entries are as new or newer."""
    stride = log.size // (10 * SAMPLE) + 1
    times = log.every(stride, Interactions.all_times)
    if not len(times := times[times != UNDATED]):
        return SENT_AT
    place = int(np.clip(len(times) - round(count / stride), 0, len(times) - 1))
    return int(np.partition(times, place)[place])


def newest_part(log: InteractionLog) -> Interactions:
    """A log, or of a large one the newest entries, which cost less and say the most about what comes next."""
    if log.size > ALL_UP_TO and "times" in log.optional_columns:
        count = min(max(ALL_UP_TO, NEWEST_SHARE * log.size), MAX_NEWEST)
        log = between(log, time_of_newest(log, count), SENT_AT)
    # Where times cannot tell the newest apart, some of the users must do.
    stride = log.size // (MAX_NEWEST * 5 // 4) + 1
    return log.whole() if stride == 1 else log.take(np.arange(0, log.height, stride))


def between(log: SameLog, start: int, stop: int) -> SameLog:
    """The entries from `start` until just before `stop`."""
    return log.map(_between, start, stop)


def before(log: SameLog, moment: int) -> SameLog:
    """The log as it stood just before `moment`."""
    return between(log, UNDATED, moment)


def dated_count(log: InteractionLog) -> int:
    """The number of entries that have a time."""
    return log.sum(_dated_count)


def _between(log: Interactions, start: int, stop: int) -> Interactions:
    times = log.all_times()
    return log.where((times < stop) & (times >= start) if start > UNDATED else times < stop)


def _dated_count(log: Interactions) -> int:
    return 0 if log.times is None else int(np.count_nonzero(log.times != UNDATED))
