"""What the types of events mean for learning: which events still stand, and which are the ones to foresee."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import (
    ABSENT,
    History,
    Index,
    InteractionLog,
    Interactions,
    SameLog,
    TrainingData,
    Type,
)
from rankwise.linalg.jit import OutVector, Vector, also_in_kernels, inner_kernel, kernel
from rankwise.linalg.partitions import joined
from rankwise.timestamps import DAY, SENT_AT, UNDATED

_RATING, _PURCHASE, _VIEW, _CART, _DISLIKE, _RETURN = map(int, Type)
# With fewer stronger interactions than MIN_GOALS, views are what there is to foresee. One user gives at most
# GOALS_PER_USER of them.
MIN_GOALS = 1000
GOALS_PER_USER = 100
# Once this many users have bought or rated something, a visitor who only viewed one item counts for nothing.
MIN_BUYERS = 50


@also_in_kernels
def is_bought_or_rated(types: Any) -> Any:
    """Whether a Type, or each of an array of them, is a purchase or a rating."""
    return types <= _PURCHASE


@also_in_kernels
def is_hated(values: Any, types: Any, hated_below: float) -> Any:
    """Whether an entry, or each of an array of them, is a dislike or a rating below `hated_below`."""
    return (types == _DISLIKE) | ((types == _RATING) & (values < hated_below))


@kernel
def is_taken(types: Vector[np.uint8]) -> NDArray[np.bool_]:
    """Which entries take their item off the user's lists: all but views and carts."""
    return (types < _VIEW) | (types > _CART)


@kernel
def strike_taken(eligible: OutVector[np.bool_], items: Vector[np.int32], types: Vector[np.uint8]) -> None:
    """Clear the marks of the items that a user's entries have taken."""
    for entry, taken in enumerate(is_taken(types)):
        if not 0 <= items[entry] < len(eligible):
            raise IndexError("no such item")
        eligible[items[entry]] &= not taken


def is_feedback(types: NDArray[np.uint8], *, events: bool) -> NDArray[np.bool_]:
    """Which entries make a dataset's table: its ratings, or in an events dataset the signs of interest."""
    return types <= (_CART if events else _RATING)


def foresees_views(log: InteractionLog) -> bool:
    """Whether lists should foresee views too, as they should if there is too little else."""
    return log.sum(_count_stronger) < MIN_GOALS


def skips_lone_views(log: InteractionLog) -> bool:
    """Whether to pass over each user whose whole history is one view. Anyone can make up thousands of those,
    and they say nothing of what goes with what. A site of views has little else to count, though."""
    return "types" in log.optional_columns and log.sum(_count_buyers) >= MIN_BUYERS


def without_lone_views(data: TrainingData[SameLog]) -> TrainingData[SameLog]:
    """The data without the users that `skips_lone_views` passes over."""
    log = data.interactions
    if not skips_lone_views(log):
        return data
    kept = np.flatnonzero(~joined(log.gather(_are_lone_views)))
    if len(kept) == log.height:
        return data
    users = Index.of(data.users.keys[kept])
    guests = None if data.guests is None else users.rows(data.users.keys[data.guests])
    guests = None if guests is None else guests[guests != ABSENT]
    return replace(data, users=users, interactions=log.select(kept), guests=guests)


def _count_stronger(log: Interactions) -> int:
    return int(np.minimum(log.count_by_user(log.all_types() != _VIEW), GOALS_PER_USER).sum())


def _count_buyers(log: Interactions) -> int:
    return int(np.count_nonzero(log.count_by_user(is_bought_or_rated(log.all_types()))))


def _are_lone_views(log: Interactions) -> NDArray[np.bool_]:
    lone: NDArray[np.bool_] = (log.counts == 1) & (log.count_by_user(log.all_types() == _VIEW) == 1)
    return lone


def net_of_returns(history: History) -> History:
    """A history with its returns applied, and without the dislikes that the user has gone back on."""
    if _DISLIKE not in (types := history.types.tobytes()) and _RETURN not in types:
        return history
    starts = np.array([0, len(history.items)])
    values = _net(starts, history.items, history.values, history.times, history.types)
    return history._replace(values=values).where((values > 0) | (history.types == _RATING))


def positive(log: SameLog) -> SameLog:
    """A log with its returns applied, and without dislikes."""
    return log.map(_positive) if "types" in log.optional_columns else log


def _positive(log: Interactions) -> Interactions:
    if log.types is None or log.types.max(initial=0) < _DISLIKE:
        return log
    values = _net(log.starts, log.items, log.values, log.all_times(), log.types)
    return replace(log, values=values).where(
        ((values > 0) & (log.types != _DISLIKE)) | (log.types == _RATING)
    )


def ratings_of(log: SameLog) -> SameLog:
    """The ratings alone, in a table that ends with the last user and the last item that have any."""
    if "types" not in log.optional_columns:
        return log
    rated = log.map(only_ratings, log.width)
    height, width = (
        int(np.flatnonzero(counts).max(initial=-1)) + 1
        for counts in (rated.counts, rated.matrix().column_counts())
    )
    return log.map(only_ratings, width, width=width).select(np.arange(height))


def only_ratings(log: Interactions, width: int) -> Interactions:
    """The ratings of the first `width` items."""
    if log.types is not None or width < log.width:
        log = log.where((log.all_types() == _RATING) & (log.items < width))
    return Interactions(log.starts, log.items, log.values, width, log.times)


@kernel
def end_of(time: int) -> int:
    """The end of the span in which something dated `time` may have happened. A day with no time is stored as
    its midnight, in UTC."""
    if time == UNDATED:
        return SENT_AT
    return time + DAY if time % DAY == 0 else time


@inner_kernel
def _cancel(net: OutVector[np.float32], purchase: int, returned: float) -> float:
    """Take a returned quantity off a purchase, and give what is left of that quantity."""
    bought = float(net[purchase])
    left = bought - returned
    net[purchase] = left if left > 1e-6 * bought else 0
    return max(-left, 0.0)


@inner_kernel
def _apply_returns(net: OutVector[np.float32], times: Vector[np.int64], types: Vector[np.uint8]) -> None:
    """Apply the returns among one user's entries on one item. A return cancels the latest purchases before
    it. If its time is not exact, the rest of it cancels the later purchases that may have come first."""
    purchases = np.empty(len(net), np.int64)  # a stack of those that still stand
    height = 0
    unmatched = 0.0
    unmatched_until = UNDATED
    for entry in range(len(net)):
        if times[entry] >= unmatched_until:
            unmatched = 0.0
        if types[entry] == _PURCHASE:
            unmatched = _cancel(net, entry, unmatched)
            purchases[height] = entry
            height += 1
        elif types[entry] == _RETURN:
            returned = float(net[entry])
            net[entry] = 0
            while returned and height:
                returned = _cancel(net, purchases[height - 1], returned)
                if net[purchases[height - 1]] == 0:
                    height -= 1
            if returned and end_of(times[entry]) > times[entry]:
                unmatched += returned
                unmatched_until = max(unmatched_until, end_of(times[entry]))


@inner_kernel
def _drop_outdated_dislikes(net: OutVector[np.float32], types: Vector[np.uint8]) -> None:
    """Clear one user's dislikes of one item, if anything but a view that came later still stands."""
    superseded = False
    for entry in range(len(net) - 1, -1, -1):
        if types[entry] == _DISLIKE and superseded:
            net[entry] = 0
        superseded |= net[entry] != 0 and types[entry] != _VIEW


@kernel
def _net(
    starts: Vector[np.int64],
    items: Vector[np.int32],
    values: Vector[np.float32],
    times: Vector[np.int64],
    types: Vector[np.uint8],
) -> NDArray[np.float32]:
    """The values, with 0 for what no longer stands."""
    net = values.copy()
    for user in range(len(starts) - 1):
        first = starts[user]
        negative = False
        for entry in range(starts[user], starts[user + 1]):
            negative |= types[entry] >= _DISLIKE
            stop = entry + 1
            if stop == starts[user + 1] or items[stop] != items[entry]:
                if negative:
                    _apply_returns(net[first:stop], times[first:stop], types[first:stop])
                    _drop_outdated_dislikes(net[first:stop], types[first:stop])
                first = stop
                negative = False
    return net
