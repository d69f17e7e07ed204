"""The ratings that a fit sets aside, to make its automatic choices on and to grade itself by."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.matrices.sparse import SparseRows

SHARE = 0.1
MAX_HELD = 200_000
# With fewer held-out ratings than this, a choice made on them is a coin toss.
MIN_HELD = 30


@dataclass(frozen=True)
class Holdout:
    """Both parts have the whole table's shape, so a row or column of either may be empty."""

    train: SparseRows
    held: SparseRows


def hold_out(ratings: SparseRows, *, seed: int = 0) -> Holdout | None:
    """A uniform sample of the ratings, or None if the table is too small to spare one."""
    total = len(ratings.values)
    count = min(round(SHARE * total), MAX_HELD)
    if count < MIN_HELD:
        return None
    held = np.zeros(total, bool)
    held[np.random.default_rng(seed).choice(total, count, replace=False, shuffle=False)] = True
    held_starts = np.searchsorted(np.flatnonzero(held), ratings.starts)
    return Holdout(_part(ratings, ~held, ratings.starts - held_starts), _part(ratings, held, held_starts))


def _part(ratings: SparseRows, chosen: NDArray[np.bool_], starts: NDArray[np.int64]) -> SparseRows:
    return SparseRows(starts, ratings.columns[chosen], ratings.values[chosen], ratings.width)
