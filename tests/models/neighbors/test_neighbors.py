import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag

from rankwise.linalg.quantized import quantize_rows
from rankwise.models.neighbors.svd import CosineSearch, fit_space
from tests.planted import planted_ratings, sparse_rows


def nearest(vectors, query, rank, eligible, limit):
    search = CosineSearch.of(vectors, quantize_rows(vectors)[0], rank)
    (rows,), (cosines,) = search.nearest(query[None], eligible[None], limit)
    return rows[cosines > -np.inf], cosines[cosines > -np.inf]


def neighbors_of(vectors, row, rank, limit=10):
    return nearest(vectors, vectors[row], rank, np.arange(len(vectors)) != row, limit)


@pytest.mark.parametrize("shape", [(30, 20), (400, 250), (250, 400)])
def test_vectors_are_projections_on_the_singular_vectors(shape):
    design = planted_ratings(*shape)
    left, values, right = np.linalg.svd(design.to_dense().astype(np.float64), full_matrices=False)
    space = fit_space(design, 16)
    assert_allclose(np.abs(space.user_vectors[:, :4]), np.abs(left * values)[:, :4], atol=1e-3)
    assert_allclose(np.abs(space.item_vectors[:, :4]), np.abs(right.T * values)[:, :4], atol=1e-3)


def test_projecting_fitted_ratings_gives_the_fitted_vector():
    design = planted_ratings(400, 250)
    space, user, item = fit_space(design, 16), design.take([7]), design.transposed().take([7])
    assert_allclose(space.project_user(user.columns, user.values), space.user_vectors[7], atol=1e-4)
    assert_allclose(space.project_item(item.columns, item.values), space.item_vectors[7], atol=0.02)
    assert_array_equal(space.project_user(user.columns[:0], user.values[:0]), np.zeros(16))


@pytest.mark.parametrize(("rank", "limit"), [(2, 5), (11, 10), (24, 1000), (5, 0)])
def test_nearest_matches_a_full_sort(rank, limit):
    random = np.random.default_rng(0)
    vectors, eligible = random.standard_normal((200, 24), np.float32), random.random(200) < 0.7
    vectors.flags.writeable = False
    units = vectors[:, :rank] / np.linalg.norm(vectors[:, :rank].astype(np.float64), axis=1, keepdims=True)
    expected = [row for row in np.argsort(-units @ units[0]) if eligible[row]][:limit]
    rows, cosines = nearest(vectors, vectors[0], rank, eligible, limit)
    assert rows.tolist() == expected
    assert_allclose(cosines, units[expected] @ units[0], atol=1e-6)


@pytest.mark.parametrize(("width", "rank"), [(128, 128), (200, 200), (128, 3), (70, 65)])
def test_rows_closer_together_than_their_codes_can_tell_are_still_in_order(width, rank):
    random = np.random.default_rng(0)
    vectors = (random.standard_normal(width) + 0.02 * random.standard_normal((2000, width))).astype(
        np.float32
    )
    vectors[:, -1] *= 30  # coarsens the codes of every other column
    units = vectors[:, :rank] / np.linalg.norm(vectors[:, :rank].astype(np.float64), axis=1, keepdims=True)
    for row in range(5):
        expected = np.sort((units @ units[row]).astype(np.float32))[::-1][:10]
        assert_array_equal(nearest(vectors, vectors[row], rank, np.ones(2000, bool), 10)[1], expected)


def test_items_of_a_single_user_tie_at_one_in_row_order():
    dense = np.hstack([planted_ratings(30, 20).to_dense(), np.outer(np.eye(30)[3], [5, 1, 3, 2])])
    rows, cosines = neighbors_of(fit_space(sparse_rows(dense), 8).item_vectors, 22, 8, limit=2)
    assert (rows.tolist(), cosines.tolist()) == ([20, 21], [1, 1])


@pytest.mark.parametrize("unit", [1e-12, 1, 1e12])
@pytest.mark.parametrize("shape", [(30, 20), (400, 250), (250, 400)])
def test_an_island_outside_the_rank_has_no_neighbours_and_is_nobodys(shape, unit):
    dense = block_diag([[1, 2], [2, 1]], planted_ratings(*shape, density=0.8).to_dense())
    space = fit_space(sparse_rows(dense * unit), 8)
    for vectors in (space.user_vectors, space.item_vectors):
        assert len(neighbors_of(vectors, 0, 3)[0]) == 0
        assert sorted(neighbors_of(vectors, 2, 3, limit=1000)[0]) == list(range(3, len(vectors)))


def test_a_search_split_over_cores_finds_the_same(monkeypatch):
    vectors = np.random.default_rng(0).standard_normal((3000, 16)).astype(np.float32)
    vectors[2500] = vectors[7]
    eligible = np.arange(3000) % 3 > 0
    whole = nearest(vectors, vectors[7], 16, eligible, 20)
    monkeypatch.setattr("rankwise.linalg.shards.MIN_SHARD_WORK", 100)
    np.testing.assert_array_equal(nearest(vectors, vectors[7], 16, eligible, 20), whole)
    assert whole[0][:2].tolist() == [7, 2500]
