"""Exact nearest neighbours by cosine. A scan of the rows' codes leaves a few to be compared in full."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.model.compute.blocks import map_blocks, scan_blocks
from app.model.compute.codes import MAX_CODE, dots, encode_query, step_of
from app.model.compute.kernels import Matrix, OutVector, Vector, kernel
from app.model.compute.leaders import admit, marked

Found = tuple[NDArray[np.int32], NDArray[np.float32]]


@dataclass(frozen=True)
class CosineSearch:
    """Among `vectors` (n, r), on their first `rank` columns.
    A zero vector has no neighbours and is nobody's."""

    vectors: NDArray[np.float32]
    codes: NDArray[np.int8]
    rank: int
    scales: NDArray[np.float32]
    """Each row's step over its length at this rank, or 0."""

    @classmethod
    def of(cls, vectors: NDArray[np.float32], codes: NDArray[np.int8], rank: int) -> Self:
        rank, scales = min(rank, vectors.shape[1]), np.zeros(len(vectors), np.float32)
        map_blocks(partial(_measure, vectors, rank, scales), scan_blocks(len(vectors)))
        return cls(vectors, codes, rank, scales)

    def nearest(self, query: NDArray[np.float32], eligible: NDArray[np.bool_], limit: int) -> Found:
        """Up to `limit` eligible rows and their cosines with `query`: best first, then lowest row first."""
        if len(eligible) != len(self.vectors) or len(query) < self.rank:
            raise ValueError("eligible needs an entry for each vector, and query one for each rank")
        search = partial(_search, self.vectors, self.codes, self.scales, query[: self.rank], eligible, limit)
        blocks = map_blocks(search, scan_blocks(len(eligible)))
        if len(blocks) == 1:
            return blocks[0]
        rows, cosines = map(np.concatenate, zip(*blocks, strict=True))
        best = np.argsort(-cosines, kind="stable")[:limit]
        return rows[best], cosines[best]


@kernel
def _length(vector: Vector[np.float32]) -> float:
    """Sums are float64, so that no unit overflows and parallel vectors tie once rounded to float32."""
    square = 0.0
    for k in range(len(vector)):
        square += np.float64(vector[k]) * vector[k]
    return float(np.sqrt(square))


@kernel
def _measure(
    vectors: Matrix[np.float32], rank: int, scales: OutVector[np.float32], first: int, stop: int
) -> None:
    for row in range(first, stop):
        length = _length(vectors[row, :rank])
        if length > 0:
            scales[row] = step_of(vectors[row], MAX_CODE) / length


@kernel
def _cosine(vectors: Matrix[np.float32], row: int, direction: Vector[np.float64]) -> float:
    dot = square = 0.0
    for k in range(len(direction)):
        value = np.float64(vectors[row, k])
        dot += value * direction[k]
        square += value * value
    return float(np.float32(dot / np.sqrt(square)))


@kernel
def _search(
    vectors: Matrix[np.float32],
    codes: Matrix[np.int8],
    scales: Vector[np.float32],
    query: Vector[np.float32],
    eligible: Vector[np.bool_],
    limit: int,
    first: int,
    stop: int,
) -> Found:
    length = _length(query)
    limit = max(0, min(limit, stop - first)) if length else 0
    rows, cosines = np.empty(limit, np.int32), np.full(limit, -np.inf, np.float32)
    if not limit:
        return rows, cosines
    query_codes, step = encode_query(query)
    # Every code, a row's or the query's, is off by half a step at most. The rest allows for float32.
    direction, slack = np.empty(len(query)), 0.0
    for k in range(len(query)):
        direction[k] = query[k] / length
        slack += 0.501 * (abs(query_codes[k]) + MAX_CODE + 1)
    candidates, found = marked(eligible[first:stop], first), 0
    products, floor = dots(codes, candidates, query_codes), cosines[-1]
    margin, unit = np.float32(slack), np.float32(step / length)
    for place in range(len(candidates)):
        row = np.uint32(candidates[place])
        if (products[place] + margin) * unit * scales[row] > floor and scales[row] > 0:
            cosine = _cosine(vectors, candidates[place], direction)
            if cosine > floor:
                found = min(found + 1, limit)
                admit(rows[:found], cosines[:found], candidates[place], cosine)
                floor = cosines[-1]
    return rows[:found], cosines[:found]
