import numpy as np
import pytest

from rankwise.linalg.jit import read_only
from rankwise.models.interaction_svd import fit_interaction_svd, scaled_interactions
from rankwise.models.lists import item_weights as links_module
from rankwise.models.lists.item_weights import (
    WEIGHTS_PER_ITEM,
    ItemWeights,
    add_item_weights,
    fit_item_weights,
    lightest_users,
)
from tests.planted import planted_ratings, sparse_rows


@pytest.mark.parametrize("budget", [10**9, 30_000])
def test_links_hold_what_the_svd_misses_at_the_closest_items(monkeypatch, budget):
    monkeypatch.setattr(links_module, "MAX_PAIRS", budget)
    ratings = planted_ratings(250, 200, density=0.08)
    svd = fit_interaction_svd(ratings)
    users, right = (
        lightest_users(scaled_interactions(ratings, svd.item_scales, weighted=False)).to_dense(),
        svd.item_vectors,
    )
    gram = users.T @ users
    missed = gram - right @ right.T @ gram
    closeness = (gram - np.diag(gram.diagonal())) * svd.item_scales

    item_weights = fit_item_weights(ratings, svd)

    used = item_weights.strengths != 0
    assert np.take_along_axis(closeness, item_weights.targets, 1) * used == pytest.approx(
        -np.sort(-closeness)[:, :WEIGHTS_PER_ITEM], abs=1e-5
    )
    assert item_weights.strengths == pytest.approx(
        np.take_along_axis(missed, item_weights.targets, 1) * used, abs=1e-4
    )


def test_a_table_that_the_svd_holds_whole_has_no_links():
    ratings = planted_ratings(200, 40)
    assert fit_item_weights(ratings, fit_interaction_svd(ratings)).targets.shape == (40, 0)


def test_a_user_with_20000_ratings_is_left_out_of_the_pairs():
    table = np.zeros((3, 20_000))
    table[0, :5] = table[1] = table[2, :9] = 1
    assert lightest_users(sparse_rows(table)).counts.tolist() == [5, 9]


def test_following_links_adds_their_weighted_strengths():
    random = np.random.default_rng(0)
    targets, strengths = random.integers(0, 9, (9, 4), np.int32), random.random((9, 4), np.float32)
    items, weights, totals = np.int32([2, 7]), np.float32([0.5, -2]), np.ones(9, np.float32)
    add_item_weights(ItemWeights(read_only(targets), read_only(strengths)), items, weights, totals)
    added = np.bincount(targets[items].ravel(), (strengths[items] * weights[:, None]).ravel(), 9)
    assert totals == pytest.approx(1 + added, abs=1e-6)
