"""Users and items as vectors in the design matrix's leading singular directions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.compute.codes import encode_rows
from app.model.compute.kernels import OutMatrix, Vector, kernel
from app.model.matrices.products import times, transposed_times
from app.model.matrices.sparse import SparseRows
from app.model.matrices.svd import reciprocals, truncated_svd

# A projection shorter than this share of the row it came from is float32 rounding.
NOISE = 1e-6


@dataclass(frozen=True)
class Space:
    """For A ≈ U Σ Vᵀ: `values` Σ (r,), `user_vectors` A V (users, r), `item_vectors` Aᵀ U (items, r).

    The first k columns are the space of rank k. A vector that is only noise at some rank is exactly 0
    at that rank. Searches scan the vectors' codes.
    """

    values: NDArray[np.float64]
    user_vectors: NDArray[np.float32]
    item_vectors: NDArray[np.float32]
    user_codes: NDArray[np.int8]
    item_codes: NDArray[np.int8]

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
    return Space(
        values, user_vectors, item_vectors, encode_rows(user_vectors)[0], encode_rows(item_vectors)[0]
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


@kernel
def _column_norms(columns: Vector[np.int32], values: Vector[np.float32], width: int) -> NDArray[np.float64]:
    norms = np.zeros(width)
    for entry in range(len(columns)):
        norms[columns[entry]] += np.float64(values[entry]) * values[entry]
    for column in range(width):
        norms[column] = np.sqrt(norms[column])
    return norms
