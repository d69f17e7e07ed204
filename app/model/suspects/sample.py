"""A bounded sample of users, so that what is learnt from it costs the same on any large table."""

import numpy as np
from numpy.typing import NDArray

from app.model.kernels import Vector, kernel
from app.model.sparse import SparseRows

SAMPLED_RATINGS = 500_000
_TICKETS = 2**32


def sample_users(ratings: SparseRows) -> SparseRows:
    """Users are drawn by a hash of the items they rated, so the order of rows does not matter."""
    if len(ratings.values) <= SAMPLED_RATINGS:
        return ratings
    item_tickets = np.random.default_rng(0).integers(_TICKETS, size=ratings.width)
    tickets = _row_totals(ratings.starts, ratings.columns, item_tickets) % _TICKETS
    queue = np.argsort(tickets, kind="stable")
    last = np.searchsorted(np.cumsum(ratings.counts[queue]), SAMPLED_RATINGS)
    return ratings.take(queue[: last + 1])


@kernel
def _row_totals(
    starts: Vector[np.int64], columns: Vector[np.int32], by_column: Vector[np.int64]
) -> NDArray[np.int64]:
    totals = np.zeros(len(starts) - 1, np.int64)
    for row in range(len(totals)):
        for column in columns[starts[row] : starts[row + 1]]:
            totals[row] += by_column[column]
    return totals
