"""The reduced space of users and items, and exact nearest neighbours by cosine in it.

A scan of the quantised vectors leaves only a few to be compared in full.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import Matrix, OutMatrix, OutVector, Vector, inner_kernel, kernel
from rankwise.linalg.mapped import release
from rankwise.linalg.products import times, transposed_times
from rankwise.linalg.quantized import MAX_LEVEL, dots, quantize_query, quantize_rows, scale_of
from rankwise.linalg.shards import map_shards, scan_shards
from rankwise.linalg.sparse import SparseRows, Table
from rankwise.linalg.svd import reciprocals, truncated_svd
from rankwise.linalg.topk import bar_for, reaching, top_k

# A projection shorter than this share of the row it came from is float32 rounding.
NOISE = 1e-6
# A smaller value counts as 0, since float32 cannot hold its reciprocal for long.
SMALLEST = 1e-30
Axis = Literal["users", "items"]
AXES: tuple[Axis, Axis] = "users", "items"
Found = tuple[NDArray[np.int32], NDArray[np.float32]]


@dataclass(frozen=True)
class NeighborSvd:
    """The reduced space. For A ≈ U Σ Vᵀ: `values` Σ (r,), `user_vectors` A V (users, r), `item_vectors` Aᵀ
    U (items, r).

    The first k columns are the space of rank k. A vector that is only noise at some rank is exactly 0 at
    that rank. Searches scan the quantised copies.
    """

    values: NDArray[np.float64]
    user_vectors: NDArray[np.float32]
    item_vectors: NDArray[np.float32]
    user_quantized: NDArray[np.int8]
    item_quantized: NDArray[np.int8]

    def search(self, axis: Axis, rank: int) -> "CosineSearch":
        """Prepare a search of one axis at one rank, which reads every vector."""
        if axis == "users":
            return CosineSearch.of(self.user_vectors, self.user_quantized, rank)
        return CosineSearch.of(self.item_vectors, self.item_quantized, rank)

    def project_user(self, items: NDArray[np.int32], values: NDArray[np.float32]) -> NDArray[np.float32]:
        """a V, shape (r,), of a user with `values` at `items`."""
        return self._project(self.item_vectors[items], values)

    def project_item(self, users: NDArray[np.int32], values: NDArray[np.float32]) -> NDArray[np.float32]:
        """aᵀ U, shape (r,), of an item with `values` from `users`."""
        return self._project(self.user_vectors[users], values)

    def _project(self, vectors: NDArray[np.float32], values: NDArray[np.float32]) -> NDArray[np.float32]:
        weights = np.asarray(values, np.float64)
        projection: NDArray[np.float32] = (weights @ vectors * reciprocals(self.values)).astype(np.float32)
        _clear_noise(projection[None], np.array([np.linalg.norm(weights)]))
        return projection


def design_values(values: NDArray[np.float32], *, events: bool) -> NDArray[np.float32]:
    """The entries of the design matrix A: ratings as they are, and events as log(1 + total weight)."""
    if (tiny := (values != 0) & (values > -SMALLEST) & (values < SMALLEST)).any():
        values = np.where(tiny, np.float32(0), values)
    return np.log1p(values) if events else values


def design_of(ratings: SparseRows, events: bool) -> SparseRows:
    """The design matrix of some ratings, or of summed events."""
    return ratings.with_values(design_values(ratings.values, events=events))


def fit_space(design: Table, max_rank: int) -> NeighborSvd:
    """Reduce the design matrix to `max_rank` directions."""
    svd = truncated_svd(design, max_rank)
    values, item_vectors = svd.values, transposed_times(design, svd.left)
    del svd  # U is as large as the user vectors
    _clear_noise(item_vectors, np.sqrt(design.sum(_column_squares)))
    # V comes from the stored item vectors, so that `project_user` reproduces a fitted user.
    user_vectors = times(design, item_vectors * reciprocals(values).astype(np.float32))
    _clear_noise(user_vectors, design.row_norms())
    return NeighborSvd(
        values, user_vectors, item_vectors, quantize_rows(user_vectors)[0], quantize_rows(item_vectors)[0]
    )


@kernel
def _clear_noise(vectors: OutMatrix[np.float32], row_norms: Vector[np.float64]) -> None:
    """Zero each vector's longest prefix that is shorter than NOISE times its row."""
    for row in range(len(vectors)):
        square = 0.0
        for column in range(vectors.shape[1]):
            square += np.float64(vectors[row, column]) * vectors[row, column]
            if np.sqrt(square) > NOISE * row_norms[row]:
                break
            vectors[row, column] = 0


def _column_squares(design: SparseRows) -> NDArray[np.float64]:
    return _sum_squares(design.columns, design.values, design.width)


@kernel
def _sum_squares(columns: Vector[np.int32], values: Vector[np.float32], width: int) -> NDArray[np.float64]:
    squares = np.zeros(width)
    for entry in range(len(columns)):
        squares[columns[entry]] += np.float64(values[entry]) * values[entry]
    return squares


@dataclass(frozen=True, eq=False)
class CosineSearch:
    """Finds nearest neighbours among `vectors` (n, r), on their first `rank` columns. A zero vector has no
    neighbours and is nobody's."""

    vectors: NDArray[np.float32]
    quantized: NDArray[np.int8]
    rank: int
    scales: NDArray[np.float32]
    """Each row's scale over its length at this rank, or 0."""

    @classmethod
    def of(cls, vectors: NDArray[np.float32], quantized: NDArray[np.int8], rank: int) -> Self:
        """Prepare a search at one rank, which reads every vector."""
        rank, scales = min(rank, vectors.shape[1]), np.zeros(len(vectors), np.float32)
        map_shards(partial(_measure, vectors, rank, scales), scan_shards(len(vectors)))
        release(vectors)  # A search reads only a few of them.
        return cls(vectors, quantized, rank, scales)

    def nearest(self, queries: NDArray[np.float32], eligible: NDArray[np.bool_], limit: int) -> Found:
        """For each query, a row of `limit` eligible rows and one of their cosines with it: best first, then
        lowest row first. Where they run out, the cosine is −∞."""
        if eligible.shape != (len(queries), len(self.vectors)) or queries.shape[1] < self.rank:
            raise ValueError("each query needs an entry for each rank, and one of eligible for each vector")
        queries = np.ascontiguousarray(queries[:, : self.rank])
        limit = min(limit, len(self.vectors))
        search = partial(_search_each, self.vectors, self.quantized, self.scales, queries, eligible, limit)
        shards = map_shards(search, scan_shards(len(self.vectors)))
        if len(shards) == 1:
            return shards[0]
        rows, cosines = map(np.hstack, zip(*shards, strict=True))
        best = np.argsort(-cosines, kind="stable")[:, :limit]
        return np.take_along_axis(rows, best, axis=1), np.take_along_axis(cosines, best, axis=1)


@inner_kernel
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
            scales[row] = scale_of(vectors[row], MAX_LEVEL) / length


@inner_kernel
def _cosine(vectors: Matrix[np.float32], row: int, direction: Vector[np.float64]) -> float:
    dot = square = 0.0
    for k in range(len(direction)):
        value = np.float64(vectors[row, k])
        dot += value * direction[k]
        square += value * value
    return float(np.float32(dot / np.sqrt(square)))


@inner_kernel
def _search(
    vectors: Matrix[np.float32],
    quantized: Matrix[np.int8],
    scales: Vector[np.float32],
    query: Vector[np.float32],
    eligible: Vector[np.bool_],
    limit: int,
    first: int,
    stop: int,
) -> Found:
    length = _length(query)
    limit = max(0, min(limit, stop - first)) if length else 0
    if not limit:
        return np.empty(0, np.int32), np.empty(0, np.float32)
    quantized_query, scale = quantize_query(query)
    # Every level, a row's or the query's, is off by half a scale at most. The rest allows for float32.
    direction, slack = np.empty(len(query)), 0.0
    for k in range(len(query)):
        direction[k] = query[k] / length
        slack += 0.501 * (abs(quantized_query[k]) + MAX_LEVEL + 1)
    highs = dots(quantized, np.arange(first, stop, dtype=np.int32), quantized_query)
    lows, margin, unit = np.empty_like(highs), np.float32(slack), np.float32(scale / length)
    for position in range(len(highs)):
        product, own = highs[position], scales[np.uint64(first + position)]
        offered = eligible[np.uint64(first + position)] & (own > 0)
        lows[position] = (product - margin) * unit * own if offered else np.float32(-np.inf)
        highs[position] = (product + margin) * unit * own if offered else np.float32(-np.inf)
    # Enough cosines are sure to reach this bar, so only the rows that could are compared in full.
    rows = reaching(highs, max(bar_for(lows, limit), np.float32(-2))) + np.int32(first)
    cosines = np.empty(len(rows), np.float32)
    for position in range(len(rows)):
        cosines[position] = _cosine(vectors, rows[position], direction)
    best = top_k(cosines, limit)
    return rows[best], cosines[best]


@kernel
def _search_each(
    vectors: Matrix[np.float32],
    quantized: Matrix[np.int8],
    scales: Vector[np.float32],
    queries: Matrix[np.float32],
    eligible: Matrix[np.bool_],
    limit: int,
    first: int,
    stop: int,
) -> Found:
    rows = np.zeros((len(queries), limit), np.int32)
    cosines = np.full((len(queries), limit), -np.inf, np.float32)
    for at in range(len(queries)):
        own_rows, own_cosines = _search(
            vectors, quantized, scales, queries[at], eligible[at], limit, first, stop
        )
        for place in range(len(own_rows)):
            rows[at, place] = own_rows[place]
            cosines[at, place] = own_cosines[place]
    return rows, cosines
