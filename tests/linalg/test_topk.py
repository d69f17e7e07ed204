import numpy as np

from app.linalg.topk import top_k_by_row


def test_leaders_are_the_head_of_a_stable_sort():
    scores = np.random.default_rng(0).integers(-50, 50, (900, 500)).astype(np.float32)
    columns, best = top_k_by_row(scores, 20)
    assert np.array_equal(columns, np.argsort(-scores, kind="stable")[:, :20])
    assert np.array_equal(best, np.take_along_axis(scores, columns, 1))


def test_barred_columns_never_lead():
    assert top_k_by_row(np.float32([[-np.inf, -1, 2]]), 4)[0].tolist() == [[2, 1, -1, -1]]
