"""Splits interactions into those to train on and those held out, to tune on or to grade by."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import foresees_views
from rankwise.data.interactions import InteractionLog, Interactions, Type
from rankwise.data.timeline import (
    FULL_WEIGHT_ENTRIES,
    before,
    between,
    entry_votes,
    is_ordered,
    most_per_user,
    sample_of_users,
)
from rankwise.linalg.partitions import PerPartition
from rankwise.timestamps import SENT_AT, UNDATED

SplitKind = Literal["random", "time"]

SHARE = 0.1
MAX_HELD = 200_000
# With fewer held-out ratings than this, a choice made on them is a coin toss.
MIN_HELD = 30
# Each visit brings a copy of its user's history, so those are bounded too.
MAX_VISITS, MAX_VISITS_PER_USER, MAX_KNOWN = 12_000, 100, 2_200_000


@dataclass(frozen=True)
class Split:
    """Interactions to train on, and *cases* to be foreseen: what was known of a user, and what they did.

    Row c of `known` and of `held` is one case, of the user `users[c]`. A random split has a case for each
    user, and `known` is `train`. A split by time has one for each of a sample of visits.
    """

    kind: SplitKind
    train: InteractionLog
    known: InteractionLog
    held: Interactions
    users: NDArray[np.int32]
    with_views: bool
    """Whether views are to be foreseen too."""
    later: Interactions | None = None
    """In a split by time: all that happened in the held-out time."""
    histories: Interactions | None = None
    """In a split by time: `known`, with the items too that `train` lacks."""

    def wanted(self) -> Interactions:
        """The held-out entries that a list should foresee."""
        return _goals(self.held, self.with_views)


def hold_out(log: InteractionLog, *, seed: int = 0) -> Split | None:
    """Hold out the newest entries, or a uniform sample if they have no order. None if there are too few."""
    if is_ordered(log):
        for with_views in (True,) if foresees_views(log) else (False, True):
            start = period_starts(log, 1, with_views=with_views)[0]
            split = split_by_time(log, start, SENT_AT, seed, with_views=with_views)
            if split.held.size >= MIN_HELD and _has_enough_to_train_on(split, log):
                return split
    pairs = log.sum(_pair_count)
    if (count := min(round(SHARE * pairs), MAX_HELD)) < MIN_HELD:
        return None
    return _split_pairs(log, np.random.default_rng(seed).choice(pairs, count, replace=False, shuffle=False))


def _has_enough_to_train_on(split: Split, log: InteractionLog) -> bool:
    """Whether a third of the log is left. One user's flood at its end does not count against that."""
    most = most_per_user(log.counts, FULL_WEIGHT_ENTRIES)
    return bool(np.minimum(split.train.counts, most).sum() >= np.minimum(log.counts, most).sum() / 3)


def random_folds(log: InteractionLog, folds: int, seed: int) -> Iterator[Split]:
    """The splits of a cross-validation. Every pair of user and item is held out exactly once, and folds
    differ in size by one at most."""
    fold_of = np.random.default_rng(seed).permutation(log.sum(_pair_count)) % folds
    return (_split_pairs(log, np.flatnonzero(fold_of == fold)) for fold in range(folds))


def time_folds(log: InteractionLog, folds: int, seed: int) -> Iterator[Split]:
    """A split for each of up to `folds` periods of the newest entries, which trains on all before it."""
    with_views = foresees_views(log)
    bounds = [*period_starts(log, folds, with_views=with_views), SENT_AT]
    return (split_by_time(log, start, stop, seed, with_views=with_views) for start, stop in pairwise(bounds))


def period_starts(log: InteractionLog, count: int, *, with_views: bool) -> list[int]:
    """When each of up to `count` periods begins, which share the newest entries to be foreseen about equally.
    No one user fills a period."""
    goals = _goals(sample_of_users(log), with_views)
    dated = goals.all_times() != UNDATED
    if not dated.any():
        return [SENT_AT]
    votes = entry_votes(goals)
    held = min(SHARE, MAX_HELD / log.size) * votes.sum() / votes[dated].sum()
    quantiles = 1 - min(held, 0.5) * np.arange(count, 0, -1) / count
    starts = np.quantile(goals.all_times()[dated], quantiles, weights=votes[dated], method="inverted_cdf")
    return sorted(set(map(int, starts)))


def split_by_time(
    log: InteractionLog, start: int, stop: int, seed: int, *, with_views: bool = False
) -> Split:
    """Train on all before `start`, and hold out visits from then until `stop`. As in service, a case knows
    all that its user did before."""
    train = before(log, start)
    later = between(log, start, stop).whole()
    users, moments = _sample_visits(_goals(later, with_views), log.counts, seed)

    theirs = log.take(users)
    now = np.repeat(moments, np.diff(theirs.starts))
    histories = theirs.where(theirs.all_times() < now)
    fitted = train.matrix().column_counts() > 0
    known = histories.where(fitted[histories.items])
    return Split(
        "time", train, known, theirs.where(theirs.all_times() == now), users, with_views, later, histories
    )


def _sample_visits(
    later: Interactions, lengths: NDArray[np.int64], seed: int
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The users and times of some visits, in random order. `lengths` are those of the users' histories."""
    users, times = later.entry_users(), later.all_times()
    order = np.lexsort((times, users))
    first = (np.diff(users, prepend=-1) != 0) | (np.diff(times[order], prepend=UNDATED) != 0)
    users, times = users[first], times[order[first]]
    random = np.random.default_rng(seed)
    drawn = random.permutation(len(users))
    visits = np.bincount(users)
    most = most_per_user(visits, MAX_VISITS_PER_USER)
    drawn = drawn[random.random(len(users)) * visits[users[drawn]] < most]
    drawn = drawn[lengths[users[drawn]] <= MAX_KNOWN // MAX_VISITS_PER_USER]
    drawn = drawn[np.cumsum(lengths[users[drawn]]) <= MAX_KNOWN][:MAX_VISITS]
    return users[drawn], times[drawn]


def _goals(part: Interactions, with_views: bool) -> Interactions:
    """What of a part of a log a list should foresee."""
    if part.types is None or with_views:
        return part
    return part.where(part.types != Type.VIEW)


def _split_pairs(log: InteractionLog, held: NDArray[np.int64]) -> Split:
    """`held` numbers pairs of user and item."""
    bounds = np.cumsum([0, *log.gather(_pair_count)])
    own = PerPartition([held[(held >= first) & (held < stop)] - first for first, stop in pairwise(bounds)])
    train, users = log.map(_side, own, False), np.arange(log.height, dtype=np.int32)
    return Split("random", train, train, log.map(_side, own, True).whole(), users, foresees_views(train))


def _pair_count(log: Interactions) -> int:
    return int(np.count_nonzero(log.last_of_pairs()))


def _side(log: Interactions, pairs: NDArray[np.int64], listed: bool) -> Interactions:
    """The entries of the `pairs`, or the others. Times go, since a model could not use them fairly."""
    kept = np.full(log.size, not listed)
    kept[pairs[pairs < log.size]] = listed  # A partition that was read again may have shrunk.
    if log.types is not None:
        last = log.last_of_pairs()
        kept = kept[np.cumsum(last) - last]
    return replace(log, times=None, sessions=None).where(kept)
