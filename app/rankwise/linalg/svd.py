"""The truncated singular value decomposition, and the least-squares solution of A x = 0 that it gives."""

import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rankwise.linalg.lanczos import leading_eigenpairs, rough_eigenpairs
from rankwise.linalg.products import LinearMap
from rankwise.linalg.shards import single_threaded_blas
from rankwise.linalg.sparse import Table

MAX_DENSE_CELLS = 60_000
# Below this share of the largest singular value, float32 cannot tell a direction from rounding.
NEGLIGIBLE = 1e-5
WELL_CONDITIONED = 3e-3


@dataclass(frozen=True)
class Svd:
    """A ≈ `left` diag(`values`) `right`ᵀ, with shapes (height, r), (r,) and (width, r).

    Values descend. Beyond the numerical rank, values and vectors are exactly 0. The entry of largest
    magnitude in each column of `right` is positive.
    """

    left: NDArray[np.float32]
    values: NDArray[np.float64]
    right: NDArray[np.float32]


def truncated_svd(matrix: Table | LinearMap, rank: int, *, seed: int = 0, rough: bool = False) -> Svd:
    """The leading min(`rank`, height, width) singular triplets. `rough` does not wait for the last ones."""
    if rank < 1:
        raise ValueError("rank must be at least 1")
    if isinstance(matrix, Table):
        matrix = LinearMap.of(matrix)
    height, width = matrix.sparse.height, matrix.sparse.width
    rank = min(rank, height, width)
    if rank == 0:
        return Svd(np.zeros((height, 0), np.float32), np.zeros(0), np.zeros((width, 0), np.float32))
    with single_threaded_blas():
        if height * width <= MAX_DENSE_CELLS:
            svd = _dense_svd(matrix, rank)
        elif height >= width:
            svd = _lanczos_svd(matrix, rank, seed, rough)
        else:
            flipped = _lanczos_svd(matrix.transposed(), rank, seed, rough)
            svd = Svd(flipped.right, flipped.values, flipped.left)
    _normalise(svd)
    return svd


def reciprocals(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """1 / `values`, and 0 for 0."""
    return 1 / np.where(values > 0, values, np.inf)


def unit_rows(vectors: NDArray[np.floating]) -> NDArray[np.float32]:
    """Each row at length 1, or 0."""
    lengths = np.sqrt(np.einsum("ik,ik->i", vectors, vectors, dtype=np.float64))
    return np.asarray(vectors * reciprocals(lengths).astype(np.float32)[:, None], np.float32)


def _dense_svd(matrix: LinearMap, rank: int) -> Svd:
    left, values, right = np.linalg.svd(matrix.to_dense(), full_matrices=False)
    return Svd(
        np.ascontiguousarray(left[:, :rank], np.float32),
        values[:rank].astype(np.float64),
        np.ascontiguousarray(right[:rank].T, np.float32),
    )


def _lanczos_svd(tall: LinearMap, rank: int, seed: int, rough: bool) -> Svd:
    _, vectors = (rough_eigenpairs if rough else leading_eigenpairs)(
        lambda rows: np.ascontiguousarray(tall.gram_times(rows.T).T), tall.sparse.width, rank, seed
    )
    right = np.ascontiguousarray(vectors.T)
    left = tall.times(right)
    # ‖A v‖ keeps the digits of a small singular value that its square, the eigenvalue, has lost.
    values = np.sqrt(np.einsum("ij,ij->j", left, left, dtype=np.float64))
    if values.min() > WELL_CONDITIONED * values.max():
        left /= values.astype(np.float32)
    else:
        # A short A v is polluted by the rounding of the long ones before it. QR takes that out.
        left, triangle = np.linalg.qr(left)
        left *= np.sign(triangle.diagonal())
        values = np.abs(triangle.diagonal()).astype(np.float64)
    if np.any(np.diff(values) > 0):
        order = np.argsort(-values, kind="stable")
        return Svd(left.take(order, axis=1), values[order], right.take(order, axis=1))
    return Svd(left, values, right)


def _normalise(svd: Svd) -> None:
    """Fix the signs and clear the negligible directions, in place."""
    factors = np.where(svd.right.max(axis=0) >= -svd.right.min(axis=0), 1, -1).astype(np.float32)
    factors[svd.values <= NEGLIGIBLE * svd.values[0]] = 0
    svd.values[factors == 0] = 0
    np.multiply(svd.left, factors, out=svd.left)
    np.multiply(svd.right, factors, out=svd.right)


def solve_homogeneous(matrix: ArrayLike) -> tuple[NDArray[np.float64], float]:
    """The unit x (n,) that minimises ‖A x‖ for A (m, n), and that minimum, capped at the largest float.

    The first of the entries of largest magnitude is positive.
    """
    dense = np.asarray(matrix, np.float64)
    if dense.ndim != 2 or dense.size == 0 or not np.isfinite(dense).all():
        raise ValueError("expected a matrix of finite numbers with at least one row and one column")
    unit = float(np.abs(dense).max()) or 1.0
    scaled = dense / unit
    # The null space of a wide matrix lies outside its reduced V.
    solution = np.linalg.svd(scaled, full_matrices=len(dense) < dense.shape[1]).Vh[-1]
    # Rounding must not choose between entries of equal magnitude.
    leading = np.argmax(np.abs(solution) >= np.abs(solution).max() * (1 - 1e-9))
    residual = float(np.linalg.norm(scaled @ solution)) * unit
    return solution * np.sign(solution[leading]), min(residual, sys.float_info.max)
