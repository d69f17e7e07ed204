"""The order of interactions in time.

A *visit* is all that one user did at one timestamp, in no order. Undated entries are the oldest visit.
"""

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import Interactions
from app.linalg.jit import Vector, kernel
from app.timestamps import SECOND, SENT_AT, UNDATED

SAMPLE = 200_000
ALL_UP_TO, NEWEST_SHARE = 2_000_000, 0.2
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


def visit_gaps(log: Interactions) -> tuple[NDArray[np.int64], int]:
    """The times between one visit and the next for a sample of the users, and the size of that sample."""
    sample = log.take(np.arange(0, log.height, len(log.items) // SAMPLE + 1))
    sample = sample.where(sample.all_times() != UNDATED)
    users, times = sample.entry_users(), sample.all_times()
    gaps = np.diff(times[np.lexsort((times, users))])
    return gaps[(np.diff(users) == 0) & (gaps > 0)], sample.height


def is_ordered(log: Interactions) -> bool:
    """Whether the timestamps say in what order people did things. Those of one bulk load do not."""
    if log.times is None:
        return False
    gaps, users = visit_gaps(log)
    needed = max(HUMAN_SHARE * len(gaps), GAPS_PER_USER * users, MIN_GAPS)
    return int(np.count_nonzero(gaps >= HUMAN_GAP)) >= needed


def time_of_newest(log: Interactions, count: float) -> int:
    """The time from which about `count` dated entries are as new or newer."""
    stride = len(log.items) // (10 * SAMPLE) + 1
    times = log.all_times()[::stride]
    if not len(times := times[times != UNDATED]):
        return SENT_AT
    place = int(np.clip(len(times) - round(count / stride), 0, len(times) - 1))
    return int(np.partition(times, place)[place])


def newest_part(log: Interactions) -> Interactions:
    """A log, or of a large one the newest entries, which cost less and say the most about what comes next."""
    if len(log.items) <= ALL_UP_TO or log.times is None:
        return log
    return log.where(log.times >= time_of_newest(log, max(ALL_UP_TO, NEWEST_SHARE * len(log.items))))


def before(log: Interactions, moment: int) -> Interactions:
    """The log as it stood just before `moment`."""
    return log.where(log.all_times() < moment)
