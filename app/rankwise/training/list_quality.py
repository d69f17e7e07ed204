"""Grades lists against what their users went on to like."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.sparse import SparseRows
from rankwise.linalg.topk import discounts

LENGTH = 10
DISCOUNTS = discounts(LENGTH)


@dataclass(frozen=True)
class ListQuality:
    """How good lists of ten are: means over the lists graded, whose number is `users`. `coverage` is the
    share of rated items on any of them."""

    ndcg: float
    recall: float
    coverage: float
    users: int


def hits(relevant: SparseRows, lists: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Which items of the `lists` (n, k) are in their row of `relevant`. Item −1 never is."""
    stride = relevant.width + 1
    cells = relevant.entry_rows() * np.int64(stride) + relevant.columns
    asked = np.arange(len(lists))[:, None] * stride + lists
    found: NDArray[np.bool_] = cells.take(np.searchsorted(cells, asked), mode="clip") == asked
    return found


def grade(relevant: SparseRows, lists: NDArray[np.int32], rated_items: int) -> ListQuality:
    """Grade each of the `lists` against its row of `relevant`, which must not be empty."""
    found = hits(relevant, lists)
    ideal = np.cumsum(DISCOUNTS)[np.minimum(relevant.counts, LENGTH) - 1]
    return ListQuality(
        ndcg=float(np.mean(found @ DISCOUNTS[: lists.shape[1]] / ideal)),
        recall=float(np.mean(found.sum(axis=1) / relevant.counts)),
        coverage=len(np.unique(lists[lists >= 0])) / rated_items,
        users=len(lists),
    )
