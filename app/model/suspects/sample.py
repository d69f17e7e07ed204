"""A bounded sample of users, so that what is learnt from it costs the same on any large table."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.compute.kernels import Vector, kernel
from app.model.matrices.sparse import SparseRows

SAMPLED_RATINGS = 500_000
_TICKETS = 2**32


@dataclass(frozen=True)
class Sample:
    halves: NDArray[np.int64]
    """The half, 0 or 1, that each user of the table falls in."""
    ratings: tuple[SparseRows, ...]
    """The rows drawn from each half."""

    @property
    def values(self) -> NDArray[np.float32]:
        return np.concatenate([half.values for half in self.ratings])


def sample_users(ratings: SparseRows) -> Sample:
    """Users are drawn by a hash of the items they rated, so the order of rows does not matter."""
    item_tickets = np.random.default_rng(0).integers(_TICKETS, size=ratings.width)
    tickets = _row_totals(ratings.starts, ratings.columns, item_tickets) % _TICKETS
    queue = np.argsort(tickets, kind="stable")
    drawn = queue[: np.searchsorted(np.cumsum(ratings.counts[queue]), SAMPLED_RATINGS) + 1]
    halves = tickets % 2
    return Sample(halves, tuple(ratings.take(drawn[halves[drawn] == half]) for half in (0, 1)))


@kernel
def _row_totals(
    starts: Vector[np.int64], columns: Vector[np.int32], by_column: Vector[np.int64]
) -> NDArray[np.int64]:
    totals = np.zeros(len(starts) - 1, np.int64)
    for row in range(len(totals)):
        for column in columns[starts[row] : starts[row + 1]]:
            totals[row] += by_column[column]
    return totals
