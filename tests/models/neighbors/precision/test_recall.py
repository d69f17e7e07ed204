import numpy as np
from numpy.testing import assert_allclose

from rankwise.models.neighbors.precision.recall import neighbor_recall
from rankwise.models.neighbors.svd import fit_space
from tests.planted import planted_ratings, sparse_rows


def ten_nearest(vectors):
    units = vectors / np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
    cosines = units @ units.T
    np.fill_diagonal(cosines, -np.inf)
    return [set(row) for row in np.argsort(-cosines)[:, :10]]


def test_recall_matches_sorting_every_cosine():
    design = planted_ratings(100, 60, density=0.5)
    vectors = fit_space(design, 20).user_vectors
    truth = ten_nearest(design.to_dense())
    expected = [
        np.mean(
            [
                len(true & found) / 10
                for true, found in zip(truth, ten_nearest(vectors[:, :rank]), strict=True)
            ]
        )
        for rank in range(2, 21)
    ]
    assert_allclose(neighbor_recall(design, vectors)[1:], expected, atol=0.003)


def test_full_rank_finds_every_neighbour_despite_ties():
    design = planted_ratings(500, 12, density=0.15)
    assert neighbor_recall(design, fit_space(design, 12).user_vectors)[-1] == 1


def test_rows_with_nothing_in_common_have_no_recall():
    design = sparse_rows(np.eye(20))
    assert neighbor_recall(design, fit_space(design, 5).user_vectors) is None
