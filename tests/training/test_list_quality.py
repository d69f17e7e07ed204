import numpy as np
import pytest

from app.data.splits import Split, hold_out
from app.training.list_quality import draw_users, grade, top_lists
from tests.planted import planted_ratings, sparse_rows


def test_lists_are_the_exact_top_by_relevance():
    random = np.random.default_rng(0)
    split, chances = hold_out(planted_ratings(80, 150)), random.random((80, 150))
    affinity = random.standard_normal(150, np.float32)
    sample = draw_users(split, 4.0, lambda users, items: chances[users, items])
    scores = np.where(split.train.to_dense() > 0, -1, np.maximum(affinity, 0) * chances**2)
    assert np.array_equal(top_lists(sample, lambda *_: affinity, 2.0), np.argsort(-scores)[sample.users, :10])


def test_only_liked_items_of_known_users_and_items_are_graded():
    train = sparse_rows([[5, 0, 0, 0, 0], [0, 3, 3, 3, 0], [0, 0, 0, 0, 0]])
    held = sparse_rows([[0, 1, 4, 0, 5], [2, 0, 0, 0, 0], [5, 0, 0, 0, 0]])
    sample = draw_users(Split(train, held), 4.0, None)
    lists = top_lists(sample, lambda *_: np.float32([9, 3, 2, 1, 9]), 0.0)
    quality = grade(sample, lists)
    assert lists[:, :4].tolist() == [[1, 2, 3, -1]]
    assert (quality.users, quality.recall, quality.coverage) == (1, 1, 0.75)
    assert quality.ndcg == pytest.approx(1 / np.log2(3))
