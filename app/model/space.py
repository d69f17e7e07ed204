"""Users and items as vectors in the design matrix's leading singular directions, and their neighbours."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.blocks import map_blocks, scan_blocks
from app.model.kernels import Matrix, OutMatrix, OutVector, Vector, kernel
from app.model.products import times, transposed_times
from app.model.sparse import SparseRows
from app.model.svd import reciprocals, truncated_svd

# A projection shorter than this share of the row it came from is float32 rounding.
NOISE = 1e-6


@dataclass(frozen=True)
class Space:
    """For A ≈ U Σ Vᵀ: `values` Σ (r,), `user_vectors` A V (users, r), `item_vectors` Aᵀ U (items, r).

    The first k columns are the space of rank k. A vector that is only noise at some rank is exactly 0
    at that rank.
    """

    values: NDArray[np.float64]
    user_vectors: NDArray[np.float32]
    item_vectors: NDArray[np.float32]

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


def fit_space(design: SparseRows, max_rank: int) -> Space:
    svd = truncated_svd(design, max_rank)
    values, item_vectors = svd.values, transposed_times(design, svd.left)
    del svd  # U is as large as the user vectors
    _clear_noise(item_vectors, _column_norms(design.columns, design.values, design.width))
    # V comes from the stored item vectors, so that `project_user` reproduces a fitted user.
    user_vectors = times(design, item_vectors * reciprocals(values).astype(np.float32))
    _clear_noise(user_vectors, design.row_norms())
    return Space(values, user_vectors, item_vectors)


def nearest(
    vectors: NDArray[np.float32],
    query: NDArray[np.float32],
    rank: int,
    eligible: NDArray[np.bool_],
    limit: int,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Up to `limit` eligible rows of `vectors` (n, r), and their cosines with `query` on the first `rank`
    columns: best first, then lowest row first. A zero vector has no neighbours and is nobody's."""
    rank = min(rank, vectors.shape[1])
    if len(eligible) != len(vectors) or len(query) < rank:
        raise ValueError("eligible needs an entry for each vector, and query one for each rank")
    direction = np.asarray(query[: max(rank, 0)], np.float64)
    length = np.sqrt(direction @ direction)
    limit = max(0, min(limit, len(vectors))) if length > 0 else 0
    unit = direction / (length or 1)

    def search(first: int, stop: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        rows, cosines = np.empty(limit, np.int32), np.empty(limit, np.float32)
        found = _top_cosines(vectors[first:stop], unit, eligible[first:stop], rows, cosines) if limit else 0
        return rows[:found] + first, cosines[:found]

    rows, cosines = map(np.concatenate, zip(*map_blocks(search, scan_blocks(len(vectors))), strict=True))
    best = np.argsort(-cosines, kind="stable")[:limit]
    return rows[best], cosines[best]


@kernel
def _surely_below(vector: Vector[np.float32], direction: Vector[np.float32], cosine: float) -> bool:
    """Rules most rows out in float32, at twice the speed."""
    dot = square = np.float32(0)
    for column in range(len(direction)):
        dot += vector[column] * direction[column]
        square += vector[column] * vector[column]
    return bool(1e-30 < square < 1e30 and dot < (cosine - 1e-4) * np.sqrt(square))


@kernel
def _top_cosines(
    vectors: Matrix[np.float32],
    direction: Vector[np.float64],
    eligible: Vector[np.bool_],
    rows: OutVector[np.int32],
    cosines: OutVector[np.float32],
) -> int:
    """Sums are float64, so that no unit overflows and parallel vectors tie once rounded to float32."""
    found, limit, rough_direction = 0, len(rows), direction.astype(np.float32)
    for row in range(len(vectors)):
        if not eligible[row]:
            continue
        if found == limit and _surely_below(vectors[row], rough_direction, cosines[limit - 1]):
            continue
        dot = square = 0.0
        for column in range(len(direction)):
            value = np.float64(vectors[row, column])
            dot += value * direction[column]
            square += value * value
        if square == 0:
            continue
        cosine = np.float32(dot / np.sqrt(square))
        if found == limit and cosine <= cosines[limit - 1]:
            continue
        found = min(found + 1, limit)
        slot = found - 1
        while slot > 0 and cosines[slot - 1] < cosine:
            rows[slot], cosines[slot] = rows[slot - 1], cosines[slot - 1]
            slot -= 1
        rows[slot], cosines[slot] = row, cosine
    return found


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


@kernel
def _column_norms(columns: Vector[np.int32], values: Vector[np.float32], width: int) -> NDArray[np.float64]:
    norms = np.zeros(width)
    for entry in range(len(columns)):
        norms[columns[entry]] += np.float64(values[entry]) * values[entry]
    for column in range(width):
        norms[column] = np.sqrt(norms[column])
    return norms
