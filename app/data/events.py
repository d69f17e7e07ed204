"""What the types of events mean for learning: which events still stand, and which are the ones to foresee."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import History, Interactions, Type
from app.linalg.jit import Vector, kernel

_RATING, _PURCHASE, _VIEW, _CART, _DISLIKE, _RETURN = map(int, Type)
# With fewer stronger interactions than this, views are what there is to foresee.
MIN_GOALS = 1000


def is_taken(types: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Which entries take their item off the user's lists: all but views and carts."""
    return (types < _VIEW) | (types > _CART)


def is_feedback(types: NDArray[np.uint8], *, events: bool) -> NDArray[np.bool_]:
    """Which entries make a dataset's table: its ratings, or in an events dataset the signs of interest."""
    return types <= (_CART if events else _RATING)


def goals(log: Interactions) -> NDArray[np.bool_]:
    """Which entries a list should foresee: all but views, if that leaves enough."""
    stronger = log.all_types() != _VIEW
    return stronger if np.count_nonzero(stronger) >= MIN_GOALS else np.ones(len(stronger), bool)


def standing(history: History) -> History:
    """A history with its returns applied, and without the dislikes that the user has gone back on."""
    if history.types.max(initial=0) < _DISLIKE:
        return history
    values = _net(np.array([0, len(history.items)]), history.items, history.values, history.types)
    return history._replace(values=values).where((values > 0) | (history.types == _RATING))


def positive(log: Interactions) -> Interactions:
    """A log with its returns applied, and without dislikes."""
    if log.types is None or log.types.max(initial=0) < _DISLIKE:
        return log
    values = _net(log.starts, log.items, log.values, log.types)
    return replace(log, values=values).where(
        ((values > 0) & (log.types != _DISLIKE)) | (log.types == _RATING)
    )


def ratings_of(log: Interactions) -> Interactions:
    """The ratings alone, in a table that ends with the last user and the last item that have any."""
    if log.types is None:
        return log
    rated = log.where(log.types == _RATING)
    starts = rated.starts[: rated.starts.searchsorted(len(rated.items)) + 1]
    return Interactions(starts, rated.items, rated.values, int(rated.items.max(initial=-1)) + 1, rated.times)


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
