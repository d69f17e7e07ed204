"""What a rank is worth: how well the neighbours that it finds foretell held-out ratings.

A tenth of the ratings are held out of a rough SVD. A neighbour's gain is the cosine of its remaining ratings
with the held-out ones of the user or item asked about, and the ten nearest are graded by NDCG.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.products import times
from rankwise.linalg.randomized import rough_projections
from rankwise.linalg.shards import even_shards, map_shards
from rankwise.linalg.simd import LANES
from rankwise.linalg.sparse import SparseRows, Table
from rankwise.linalg.svd import reciprocals
from rankwise.linalg.topk import discounts, top_k_by_row
from rankwise.models.popularity import default_min_support

HELD_SHARE, NEIGHBORS = 0.1, 10
MIN_ANCHORS, MAX_ANCHORS = 30, 512
# A larger table is measured on a sample of its users.
MAX_RATINGS, MAX_USERS = 1_100_000, 50_000
# Stricter than usual, since the best of several ranks is partly lucky.
Z_99 = 2.58
NEGLIGIBLE_LOSS = 0.01
_DISCOUNTS = discounts(NEIGHBORS)


@dataclass(frozen=True)
class NeighborQuality:
    """NDCG@10 at a few ascending `ranks`. `margins` are the 99% margins of each one's gap to the best."""

    ranks: NDArray[np.int64]
    ndcg: NDArray[np.float64]
    margins: NDArray[np.float64]

    def at(self, rank: int) -> float | None:
        """The NDCG of a rank, if it was measured."""
        return next(iter(self.ndcg[self.ranks == rank].tolist()), None)

    def better_below(self, rank: int) -> int | None:
        """The best rank, if it is below `rank` and clearly beats the measured rank nearest to that."""
        best, nearest = self.ndcg.argmax(), np.abs(self.ranks - rank).argmin()
        clear = self.ndcg[best] - self.ndcg[nearest] > self.margins[nearest]
        return int(self.ranks[best]) if clear and best < nearest else None

    @property
    def enough(self) -> int:
        """The lowest rank that is about as good as the best."""
        return int(self.ranks[np.argmax(self.ndcg >= (1 - NEGLIGIBLE_LOSS) * self.ndcg.max())])


def measure_neighbor_quality(
    table: Table, user_ranks: list[int], item_ranks: list[int]
) -> tuple[NeighborQuality | None, NeighborQuality | None]:
    """For users and for items, at some ascending ranks of each. None where there is too little to grade."""
    random = np.random.default_rng(0)
    share = min(MAX_RATINGS / table.size, MAX_USERS / table.height)
    design = table.take(np.flatnonzero(random.random(table.height) < share)) if share < 1 else table.whole()
    is_held = random.random(design.size) < HELD_SHARE
    if np.count_nonzero(is_held) < MIN_ANCHORS:
        return None, None
    train, held = design.where(~is_held), design.where(is_held)
    users, items = rough_projections(train, max(user_ranks[-1], item_ranks[-1]) + LANES)
    return (
        _grade(train, held, users, user_ranks),
        _grade(train.transposed(), held.transposed(), items, item_ranks),
    )


def _grade(
    train: SparseRows, held: SparseRows, vectors: NDArray[np.float32], ranks: list[int]
) -> NeighborQuality | None:
    eligible = np.flatnonzero(train.counts >= default_min_support(train.counts))
    train, held = train.take(eligible), held.take(eligible)
    anchors = np.random.default_rng(0).permutation(np.flatnonzero(held.row_norms()))[:MAX_ANCHORS]
    if len(eligible) <= 2 * NEIGHBORS or len(anchors) < MIN_ANCHORS:
        return None
    vectors = vectors[eligible] / (np.abs(vectors).max() or 1)
    batches = np.split(anchors, range(4 * LANES, len(anchors), 4 * LANES))

    def grade(first: int, stop: int) -> NDArray[np.float64]:
        return np.concatenate(
            [_grade_batch(train, held, vectors, ranks, each) for each in batches[first:stop]]
        )

    grades = np.concatenate(map_shards(grade, even_shards(len(batches), vectors.size)))
    if len(grades) < MIN_ANCHORS:
        return None
    ndcg = grades.mean(axis=0)
    gaps = grades - grades[:, [ndcg.argmax()]]
    return NeighborQuality(np.array(ranks), ndcg, Z_99 * gaps.std(axis=0) / np.sqrt(len(grades)))


def _grade_batch(
    train: SparseRows,
    held: SparseRows,
    vectors: NDArray[np.float32],
    ranks: list[int],
    anchors: NDArray[np.intp],
) -> NDArray[np.float64]:
    """NDCG (anchors, ranks), without the anchors whose held-out ratings no neighbour could foretell."""
    wanted, own = held.take(anchors), (np.arange(len(anchors)), anchors)
    gains = times(train, wanted.to_dense().T * reciprocals(wanted.row_norms()).astype(np.float32))
    gains = np.ascontiguousarray(np.maximum(gains.T * reciprocals(train.row_norms()), 0), np.float32)
    gains[own] = 0
    dots, squares, found = np.zeros_like(gains), np.zeros(len(vectors)), []
    for first, stop in zip([0, *ranks], ranks, strict=False):
        added = vectors[:, first:stop]
        dots += added[anchors] @ added.T
        squares += np.einsum("ij,ij->i", added, added)
        cosines = dots * reciprocals(np.sqrt(squares)).astype(np.float32)
        cosines[own] = -np.inf
        found.append(_discounted_gains(cosines, gains))
    ideal = _discounted_gains(gains, gains)
    return np.asarray(np.column_stack(found)[ideal > 0] / ideal[ideal > 0, None])


def _discounted_gains(scores: NDArray[np.float32], gains: NDArray[np.float32]) -> NDArray[np.float64]:
    return np.asarray(np.take_along_axis(gains, top_k_by_row(scores, NEIGHBORS)[0], axis=1) @ _DISCOUNTS)
