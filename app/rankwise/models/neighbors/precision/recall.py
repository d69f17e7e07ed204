"""Neighbour recall: the share of a row's true nearest neighbours that each rank still finds."""

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import Matrix, OutMatrix, kernel
from rankwise.linalg.products import columns_at_once, times
from rankwise.linalg.shards import even_shards, map_shards
from rankwise.linalg.sparse import Table
from rankwise.linalg.svd import reciprocals
from rankwise.linalg.topk import insert

NEIGHBORS = 10
ANCHORS = 128
TIE = 1e-6  # true cosines are float32 here


def neighbor_recall(rows: Table, vectors: NDArray[np.float32], seed: int = 0) -> NDArray[np.float64] | None:
    """Recall (r,) for a sample of `rows`, each searched among all `vectors` (m, r).

    A true neighbour has a positive cosine, and one that ties with the last is as good as the last.
    None when no sampled row has a neighbour.
    """
    scales = reciprocals(rows.row_norms())
    candidates = np.flatnonzero(scales)
    if len(candidates) < 2:
        return None
    anchors = np.random.default_rng(seed).choice(candidates, min(ANCHORS, len(candidates)), replace=False)
    count = min(NEIGHBORS, rows.height - 1)
    shards = map_shards(
        lambda first, stop: _nearest_by_rank(vectors, anchors[first:stop], count),
        even_shards(len(anchors), vectors.size // 4),
    )
    found = np.concatenate(shards)
    hits, wanted = np.zeros(vectors.shape[1]), 0
    step = columns_at_once(max(rows.height, rows.width))
    for first in range(0, len(anchors), step):
        batch = anchors[first : first + step]
        dots = times(rows, rows.take(batch).to_dense().T * scales[batch].astype(np.float32))
        for position, anchor in enumerate(batch):
            cosines = np.append(dots[:, position] * scales, 0)  # the 0 answers for row -1, an empty position
            cosines[anchor] = 0
            positive = cosines[cosines > TIE]
            if true_count := min(count, len(positive)):
                last = np.partition(positive, -true_count)[-true_count]
                hits += np.minimum((cosines[found[first + position]] >= last - TIE).sum(axis=1), true_count)
                wanted += true_count
    return hits / wanted if wanted else None


def _nearest_by_rank(
    vectors: NDArray[np.float32], anchors: NDArray[np.int64], count: int
) -> NDArray[np.int32]:
    """Each anchor's nearest other rows at each rank, shape (anchors, r, count); -1 where there are none."""
    ranks = vectors.shape[1]
    lengths = np.sqrt(np.cumsum(vectors[anchors].astype(np.float64) ** 2, axis=1))
    queries = np.ascontiguousarray((vectors[anchors] * reciprocals(lengths[:, -1:])).T, np.float32)
    # An anchor finds itself too, so search for one more and drop either it or the last.
    found = np.full((ranks * len(anchors), count + 1), -1, np.int32)
    _search(
        vectors,
        queries,
        np.full(queries.shape, -np.inf, np.float32),
        np.full(found.shape, -np.inf, np.float32),
        found,
    )
    nearest = found.reshape(ranks, len(anchors), count + 1).transpose(1, 0, 2)
    nearest[lengths == 0] = -1
    order = np.argsort(nearest == anchors[:, None, None], axis=2, kind="stable")
    return np.take_along_axis(nearest, order[:, :, :count], axis=2)


@kernel
def _search(
    vectors: Matrix[np.float32],
    queries: Matrix[np.float32],
    bars: OutMatrix[np.float32],
    scores: OutMatrix[np.float32],
    found: OutMatrix[np.int32],
) -> None:
    """One pass over `vectors` for all ranks and `queries` (r, q). `scores` and `found` (r q, k) are
    sorted lists, and `bars` (r, q) holds the score that a row must beat to enter each."""
    ranks, size = queries.shape
    dots = np.zeros(size, np.float32)
    for row in range(len(vectors)):
        dots[:] = 0
        square = 0.0
        for rank in range(ranks):
            value = vectors[row, rank]
            square += np.float64(value) * value
            if square == 0:
                continue
            scale = np.float32(1 / np.sqrt(square))
            enters = False
            for query in range(size):
                dots[query] += value * queries[rank, query]
                enters |= dots[query] * scale > bars[rank, query]
            for query in range(size if enters else 0):
                score = dots[query] * scale
                if score > bars[rank, query]:
                    line = rank * size + query
                    insert(found[line], scores[line], row, score)
                    bars[rank, query] = scores[line, -1]
