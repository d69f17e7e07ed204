"""What the types of events mean for learning: which events still stand, and which are the ones to foresee."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import History, Interactions, Log, SameLog, Type
from app.linalg.jit import OutVector, Vector, kernel

_RATING, _PURCHASE, _VIEW, _CART, _DISLIKE, _RETURN = map(int, Type)
# With fewer stronger interactions than this, views are what there is to foresee.
MIN_GOALS = 1000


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


def foresees_views(log: Log) -> bool:
    """Whether lists should foresee views too, as they should if there is too little else."""
    return log.sum(_count_stronger) < MIN_GOALS


def _count_stronger(log: Interactions) -> int:
    return int(np.count_nonzero(log.all_types() != _VIEW))


def standing(history: History) -> History:
    """A history with its returns applied, and without the dislikes that the user has gone back on."""
    if _DISLIKE not in (types := history.types.tobytes()) and _RETURN not in types:
        return history
    values = _net(np.array([0, len(history.items)]), history.items, history.values, history.types)
    return history._replace(values=values).where((values > 0) | (history.types == _RATING))


def positive(log: SameLog) -> SameLog:
    """A log with its returns applied, and without dislikes."""
    return log.map(_positive) if "types" in log.optional_columns else log


def _positive(log: Interactions) -> Interactions:
    if log.types is None or log.types.max(initial=0) < _DISLIKE:
        return log
    values = _net(log.starts, log.items, log.values, log.types)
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
def _net(
    starts: Vector[np.int64], items: Vector[np.int32], values: Vector[np.float32], types: Vector[np.uint8]
) -> NDArray[np.float32]:
    """The values, with 0 for what no longer stands. A return cancels the latest purchases before it."""
    net = values.copy()
    for user in range(len(starts) - 1):
        item, returned, wanted = -1, 0.0, False
        for entry in range(starts[user + 1] - 1, starts[user] - 1, -1):
            if items[entry] != item:
                item, returned, wanted = items[entry], 0.0, False
            if types[entry] == _RETURN:
                returned += values[entry]
                net[entry] = 0
            elif types[entry] == _PURCHASE and returned:
                left = values[entry] - returned
                net[entry], returned = left if left > 1e-6 * values[entry] else 0, max(-left, 0)
            elif types[entry] == _DISLIKE and wanted:
                net[entry] = 0
            wanted |= net[entry] != 0 and types[entry] != _VIEW
    return net
