import numpy as np
import pytest

from rankwise.linalg.topk import top_k, top_k_by_row


def test_leaders_are_the_head_of_a_stable_sort():
    scores = np.random.default_rng(0).integers(-50, 50, (900, 500)).astype(np.float32)
    columns, best = top_k_by_row(scores, 20)
    assert np.array_equal(columns, np.argsort(-scores, kind="stable")[:, :20])
    assert np.array_equal(best, np.take_along_axis(scores, columns, 1))


def test_barred_columns_never_lead():
    assert top_k_by_row(np.float32([[-np.inf, -1, 2]]), 4)[0].tolist() == [[2, 1, -1, -1]]


@pytest.mark.parametrize("size", [0, 1, 15, 64, 65, 1000, 5000])
@pytest.mark.parametrize("levels", [1, 3, 10**6])
def test_any_count_of_any_scores_is_the_head_of_a_stable_sort(size, levels):
    random = np.random.default_rng(size)
    scores = random.integers(0, levels, size).astype(np.float32)
    scores[random.random(size) < 0.2] = -np.inf
    for arranged in (scores, np.sort(scores), np.sort(scores)[::-1].copy()):
        expected = np.argsort(-arranged, kind="stable")[: np.isfinite(arranged).sum()]
        for count in (0, 1, 11, 100, 2000):
            assert top_k(arranged, count).tolist() == expected[:count].tolist()
