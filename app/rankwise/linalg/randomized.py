"""A rough SVD of high rank, by randomized subspace iteration (Halko, Martinsson and Tropp 2011).

Its directions are mixes of neighbouring singular vectors. That will do to measure what a rank keeps, and
takes a fraction of the time that converging would.
"""

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.products import LinearMap, times, transposed_times
from rankwise.linalg.sparse import Table
from rankwise.linalg.svd import NEGLIGIBLE, reciprocals

ITERATIONS = 3


def rough_projections(matrix: Table, rank: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The rows (height, r) and the columns (width, r) of a matrix, each on its leading r directions."""
    if matrix.height < matrix.width:
        columns, rows = rough_projections(matrix.transposed(), rank)
        return rows, columns
    from scipy.linalg import eigh, lu  # slow to import, and no query needs it

    operator, size = LinearMap.of(matrix), matrix.width
    basis = np.random.default_rng(0).standard_normal((size, min(rank, size)), np.float32)
    for _ in range(ITERATIONS):
        # LU keeps the columns apart as QR would, in a quarter of the time.
        basis = lu(operator.gram_times(basis), permute_l=True, overwrite_a=True, check_finite=False)[0]
    overlaps = (basis.T @ basis).astype(np.float64)
    overlaps[np.diag_indices_from(overlaps)] *= 1 + 1e-6  # rounding must not make it indefinite
    mixes = eigh(basis.T @ operator.gram_times(basis), overlaps, check_finite=False)[1]
    rows = times(matrix, basis @ np.ascontiguousarray(mixes[:, ::-1], np.float32))
    values = np.sqrt(np.einsum("ij,ij->j", rows, rows, dtype=np.float64))
    values[values <= NEGLIGIBLE * values[0]] = 0
    return rows, transposed_times(matrix, rows * reciprocals(values).astype(np.float32))
