"""The least-squares solution of A x = 0 among unit vectors."""

import sys

import numpy as np
from numpy.typing import ArrayLike, NDArray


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
