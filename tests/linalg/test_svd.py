import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rankwise.linalg import svd as svd_module
from rankwise.linalg.products import LinearMap
from rankwise.linalg.svd import truncated_svd
from tests.planted import planted_ratings, sparse_rows, with_singular_values

seeded = settings(derandomize=True, deadline=None, max_examples=50, database=None)
sides, ranks, seeds = st.integers(1, 300), st.integers(1, 70), st.integers(0, 2**32)


@pytest.fixture(scope="module", autouse=True)
def always_iterate():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(svd_module, "MAX_DENSE_CELLS", 0)
        yield


def assert_agrees_with_lapack(matrix, rank):
    svd = truncated_svd(matrix, rank)
    dense = matrix.to_dense().astype(np.float64)
    expected = np.linalg.svd(dense, compute_uv=False)[:rank]
    floor = 1e-5 * expected[0]
    assert_allclose(svd.values, expected, rtol=1e-4, atol=floor)
    assert np.all(np.diff(svd.values) <= 0)
    for vectors in (svd.left, svd.right):
        assert_allclose(vectors.T @ vectors, np.diag(svd.values > 0), atol=2e-3)
    for residual in (dense @ svd.right - svd.left * svd.values, dense.T @ svd.left - svd.right * svd.values):
        assert np.all(np.linalg.norm(residual, axis=0) <= 2e-3 * svd.values + 10 * floor)


@seeded
@given(sides, sides, ranks, st.sampled_from([0.003, 0.05, 0.9]), seeds)
def test_any_shape(height, width, rank, density, seed):
    assert_agrees_with_lapack(planted_ratings(height, width, density=density, seed=seed), rank)


@seeded
@given(sides, sides, ranks, st.integers(1, 40), seeds)
def test_rank_deficient_matrices(height, width, rank, true_rank, seed):
    values = np.geomspace(50, 1, min(true_rank, height, width))
    matrix = sparse_rows(with_singular_values(height, width, values, seed=seed))
    assert_agrees_with_lapack(matrix, rank)
    assert np.count_nonzero(truncated_svd(matrix, rank).values) == min(rank, len(values))


@seeded
@given(st.lists(st.tuples(st.integers(2, 20), st.integers(1, 60)), min_size=1, max_size=4), ranks, seeds)
def test_repeated_singular_values(groups, rank, seed):
    values = np.concatenate([np.repeat(*np.transpose(groups)), np.linspace(1.9, 0.1, 150)])
    matrix = with_singular_values(len(values) + 20, len(values), values, seed=seed)
    assert_agrees_with_lapack(sparse_rows(matrix), rank)


@pytest.mark.parametrize("rank", [15, 50, 128])
@pytest.mark.parametrize("component", [[[1]], [[5, 1], [2, 4], [0, 3]]])
def test_many_identical_components(component, rank):
    assert_agrees_with_lapack(sparse_rows(np.kron(np.eye(200), component)), rank)


def test_a_flat_spectrum_converges_through_restarts():
    assert_agrees_with_lapack(sparse_rows(np.diag(np.linspace(1, 2, 900))), 3)


@pytest.mark.parametrize("smallest", [1e-2, 1e-4, 1e-8])
def test_a_steep_spectrum(smallest):
    assert_agrees_with_lapack(sparse_rows(with_singular_values(300, 250, np.geomspace(1, smallest, 60))), 60)


@pytest.mark.parametrize("outlier", [1e3, 1e5, 1e6])
def test_one_huge_rating_does_not_drown_the_others(outlier):
    matrix = planted_ratings(600, 400)
    assert_agrees_with_lapack(matrix.with_values(np.append(outlier, matrix.values[1:])), 20)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_any_unit(unit):
    matrix = planted_ratings(300, 200)
    assert_agrees_with_lapack(matrix.with_values(matrix.values * unit), 20)


@pytest.mark.parametrize("shape", [(200, 120), (120, 200)])
def test_sparse_plus_low_rank(shape):
    random = np.random.default_rng(0)
    left, right = (random.standard_normal((side, 2)) for side in shape)
    assert_agrees_with_lapack(LinearMap(planted_ratings(*shape), left, right), 10)


def test_a_matrix_of_zeros_gives_zeros():
    svd = truncated_svd(sparse_rows(np.zeros((80, 60)), np.ones((80, 60))), 5)
    assert_array_equal(np.vstack([svd.left, svd.values, svd.right]), np.zeros((141, 5)))


def test_a_seed_repeats_exactly():
    matrix = planted_ratings(1500, 900, density=0.5)
    assert_array_equal(truncated_svd(matrix, 8).left, truncated_svd(matrix, 8).left)


@pytest.mark.parametrize("shape", [(200, 120), (120, 200)])
def test_signs_depend_on_neither_seed_nor_solver(monkeypatch, shape):
    matrix = planted_ratings(*shape)
    iterated = [truncated_svd(matrix, 4, seed=seed) for seed in range(3)]
    monkeypatch.setattr(svd_module, "MAX_DENSE_CELLS", 10**6)
    for svd in iterated:
        assert_allclose(svd.right, truncated_svd(matrix, 4).right, atol=2e-3)
