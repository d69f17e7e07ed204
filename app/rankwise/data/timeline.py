"""The order of interactions in time.

A *visit* is all that one user did at one timestamp, in no order. Undated entries are the oldest visit.
"""

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import InteractionLog, Interactions, SameLog
from rankwise.linalg.jit import Vector, inner_kernel, kernel
from rankwise.timestamps import SECOND, SENT_AT, UNDATED

SAMPLE = 200_000
ALL_UP_TO, NEWEST_SHARE, MAX_NEWEST = 2_000_000, 0.2, 8_000_000
# People leave at least this long between visits. A program that loads a table does not.
HUMAN_GAP = SECOND // 10
# A user *comes back* if this share of the gaps between their visits are as long.
HUMAN_SHARE = 0.2
# A log has an order if those who come back are this share of the users with any gap, and that share of the
# users with two entries or more; and if they have MIN_GAPS such gaps, of which one user may give
# GAPS_PER_USER.
SHARE_OF_RETURNING = 0.3
SHARE_OF_ACTIVE = 0.05
MIN_GAPS = 50
GAPS_PER_USER = 10
# A user with more entries than this counts for less on each, where a figure is taken over the entries.
FULL_WEIGHT_ENTRIES = 500
# In a small log, so does a user with more than this share of what is counted.
MAX_USER_SHARE = 0.02


@inner_kernel
def time_order(times: Vector[np.int64]) -> NDArray[np.int64]:
    """The positions of the times, oldest first. Kernels share it, since each sort is slow to compile."""
    return np.argsort(times)


@kernel
def steps_back(
    times: Vector[np.int64], sizes: Vector[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """For each of one user's entries: how many entries came later, and in how many visits. An entry counts as
    its size, and a visit as its largest entry."""
    steps, visits = np.zeros(len(times), np.float32), np.zeros(len(times), np.float32)
    moment, step, visit, total, largest = SENT_AT - 1, 0.0, 0.0, 0.0, 0.0
    for entry in time_order(times)[::-1]:
        if times[entry] != moment:
            moment, step, visit, total, largest = times[entry], step + total, visit + largest, 0.0, 0.0
        steps[entry], visits[entry] = step, visit
        total, largest = total + sizes[entry], max(largest, sizes[entry])
    return steps, visits


def sample_of_users(log: InteractionLog) -> Interactions:
    """Evenly chosen users, with about SAMPLE entries or all that there are."""
    return log.take(np.arange(0, log.height, log.size // SAMPLE + 1))


def most_per_user(counts: NDArray[np.integer], limit: float) -> float:
    """How much of any one user's count is heard, given each user's: at most `limit`, and a small share of the
    whole. A typical user is heard in full, up to that limit."""
    heard = np.minimum(counts[counts > 0], limit)
    return max(min(MAX_USER_SHARE * heard.sum(), limit), float(np.median(heard))) if len(heard) else limit


def entry_votes(log: Interactions) -> NDArray[np.float64]:
    """A weight for each entry, so that no user outweighs many others."""
    counts = np.maximum(log.counts, 1)
    most = most_per_user(log.counts, FULL_WEIGHT_ENTRIES)
    return np.repeat(np.minimum(most / counts, 1), log.counts)


def start_of_newest(log: Interactions, share: float) -> int:
    """The time from which a log has this share of its dated entries' votes, or SENT_AT if it has no date."""
    dated = log.all_times() != UNDATED
    if not dated.any():
        return SENT_AT
    votes = entry_votes(log)[dated]
    return int(np.quantile(log.all_times()[dated], 1 - share, weights=votes, method="inverted_cdf"))


def visit_gaps(log: Interactions) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """The times between each visit and its user's next, and the user of each."""
    dated = log.where(log.all_times() != UNDATED)
    users = dated.entry_users()
    times = dated.all_times()
    gaps = np.diff(times[np.lexsort((times, users))])
    is_gap = (np.diff(users) == 0) & (gaps > 0)
    return gaps[is_gap], users[1:][is_gap]


def usual_gap(log: InteractionLog) -> float:
    """The median time between a user's visits."""
    gaps, users = visit_gaps(sample_of_users(log))
    if not len(gaps):
        return 1.0
    counts = np.bincount(users)
    votes = np.minimum(most_per_user(counts, FULL_WEIGHT_ENTRIES) / counts[users], 1)
    return float(np.quantile(gaps, 0.5, weights=votes, method="inverted_cdf"))


def is_ordered(log: InteractionLog) -> bool:
    """Whether the timestamps say in what order people did things. Those of one bulk load do not. Each user
    has one vote, and one with a single entry has none."""
    if "times" not in log.optional_columns:
        return False
    sample = sample_of_users(log)
    gaps, users = visit_gaps(sample)
    all_gaps = np.bincount(users, minlength=sample.height)
    human_gaps = np.bincount(users[gaps >= HUMAN_GAP], minlength=sample.height)
    comes_back = (human_gaps > 0) & (human_gaps >= HUMAN_SHARE * all_gaps)
    return bool(
        comes_back.sum() >= SHARE_OF_RETURNING * np.count_nonzero(all_gaps)
        and comes_back.sum() >= SHARE_OF_ACTIVE * np.count_nonzero(sample.counts > 1)
        and np.minimum(human_gaps[comes_back], GAPS_PER_USER).sum() >= MIN_GAPS
    )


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
