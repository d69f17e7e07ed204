import numpy as np
import pytest
from numpy.testing import assert_allclose

from rankwise.linalg.svd import solve_homogeneous


def test_the_residual_is_the_smallest_singular_value():
    matrix = np.random.default_rng(0).standard_normal((9, 4))
    solution, residual = solve_homogeneous(matrix)
    assert np.linalg.norm(solution) == pytest.approx(1)
    assert residual == pytest.approx(np.linalg.norm(matrix @ solution))
    assert residual == pytest.approx(np.linalg.svd(matrix, compute_uv=False)[-1])


@pytest.mark.parametrize("unit", [1, -1, 1e-310, 1e308])
def test_a_wide_system_has_the_same_exact_solution_in_any_unit(unit):
    solution, residual = solve_homogeneous(np.array([[1.0, 1, 0], [0, 0, 1]]) * unit)
    assert_allclose(solution, [0.5**0.5, -(0.5**0.5), 0], atol=1e-12)
    assert residual <= 1e-12 * abs(unit)


@pytest.mark.parametrize("matrix", [np.zeros((2, 3)), np.full((9, 1), 1.7e308)])
def test_extreme_matrices_give_finite_answers(matrix):
    solution, residual = solve_homogeneous(matrix)
    assert np.linalg.norm(solution) == pytest.approx(1)
    assert np.isfinite(residual)


@pytest.mark.parametrize("matrix", [[], [[]], [1, 2], [[np.nan]]])
def test_anything_but_a_finite_matrix_is_refused(matrix):
    with pytest.raises(ValueError, match="finite numbers"):
        solve_homogeneous(matrix)
