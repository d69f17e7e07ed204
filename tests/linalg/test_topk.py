import numpy as np

from app.linalg.topk import best_first, top_k


def test_leaders_are_the_head_of_a_stable_sort():
    scores = np.random.default_rng(0).integers(-50, 50, (900, 500)).astype(np.float32)
    columns, best = top_k(scores, 20)
    assert np.array_equal(columns, np.argsort(-scores, kind="stable")[:, :20])
    assert np.array_equal(best, np.take_along_axis(scores, columns, 1))


def test_barred_columns_never_lead():
    assert top_k(np.float32([[-np.inf, -1, 2]]), 4)[0].tolist() == [[2, 1, -1, -1]]


def test_best_first_breaks_ties_as_a_sort_does():
    random = np.random.default_rng(0)
    (scores, ties), labels = (
        random.integers(0, 4, (2, 200)).astype(float),
        random.permutation(200).astype(np.int32),
    )
    for limit in (1, 30, 500):
        assert (
            best_first(scores, ties, labels, limit).tolist()
            == np.lexsort((labels, -ties, -scores))[:limit].tolist()
        )
