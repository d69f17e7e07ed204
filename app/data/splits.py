"""Splits ratings into those to train on and those held out, to tune on or to grade by."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.linalg.sparse import SparseRows

SHARE = 0.1
MAX_HELD = 200_000
# With fewer held-out ratings than this, a choice made on them is a coin toss.
MIN_HELD = 30


@dataclass(frozen=True)
class Split:
    """Ratings to train on, and ratings held out. Both parts have the whole table's shape, so a row or
    column of either may be empty."""

    train: SparseRows
    held: SparseRows


def hold_out(ratings: SparseRows, *, seed: int = 0) -> Split | None:
    """Hold out a uniform sample of the ratings. None if the table is too small to spare one."""
    total = len(ratings.values)
    count = min(round(SHARE * total), MAX_HELD)
    if count < MIN_HELD:
        return None
    held = np.zeros(total, bool)
    held[np.random.default_rng(seed).choice(total, count, replace=False, shuffle=False)] = True
    held_starts = np.searchsorted(np.flatnonzero(held), ratings.starts)
    return Split(_part(ratings, ~held, ratings.starts - held_starts), _part(ratings, held, held_starts))


def _part(ratings: SparseRows, chosen: NDArray[np.bool_], starts: NDArray[np.int64]) -> SparseRows:
    return SparseRows(starts, ratings.columns[chosen], ratings.values[chosen], ratings.width)


def split_into_folds(ratings: SparseRows, folds: int, seed: int) -> Iterator[Split]:
    """The splits of a cross-validation. Every rating is held out exactly once, and folds differ in size by
    one at most."""
    fold_of = np.random.default_rng(seed).permutation(len(ratings.values)) % folds
    rows, shape = ratings.entry_rows(), (ratings.height, ratings.width)

    def part(chosen: NDArray[np.bool_]) -> SparseRows:
        return SparseRows.from_entries(rows[chosen], ratings.columns[chosen], ratings.values[chosen], shape)

    return (Split(part(fold_of != fold), part(fold_of == fold)) for fold in range(folds))
