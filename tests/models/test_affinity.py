from dataclasses import replace

import numpy as np
import pytest

from app.models.affinity import DEFAULT, LIMIT, centred_rating, relevance
from app.models.interaction_svd import fit_interaction_svd
from app.training.lists import affinity_terms, fit_affinity, fit_components
from tests.planted import planted_ratings, sparse_rows

RATINGS = planted_ratings(300, 203, density=0.1)
INGREDIENTS = fit_components(RATINGS, fit_interaction_svd(RATINGS), events=False)
AFFINITY = INGREDIENTS.blend(DEFAULT)
USER = RATINGS.take([3])
ROUNDING = 1e-4  # of a taste to 16 bits


def test_affinity_follows_its_formula():
    positions, item_weights = (
        AFFINITY.vectors[:, : len(AFFINITY.gains)] * AFFINITY.scales[:, None],
        AFFINITY.item_weights,
    )
    ties = positions * AFFINITY.gains @ positions.T
    np.add.at(
        ties,
        (np.arange(203)[:, None], item_weights.targets),
        AFFINITY.item_weight_gain * item_weights.strengths,
    )
    above_mean = (USER.values - USER.values.mean()) / RATINGS.values.std()
    weights = AFFINITY.weights[USER.columns] + AFFINITY.slopes[USER.columns] * above_mean
    expected = AFFINITY.target_scales * (weights @ ties[USER.columns] + AFFINITY.baseline)
    assert AFFINITY.of_user(USER.columns, USER.values) == pytest.approx(expected, abs=ROUNDING)


def test_shares_sum_to_the_affinity():
    targets = np.int32([*range(202, -1, -1), 0])
    shares = AFFINITY.shares(USER.columns, USER.values, targets)
    assert shares.shape == (204, len(USER.columns))
    assert shares.sum(axis=1) == pytest.approx(
        AFFINITY.of_user(USER.columns, USER.values)[targets], abs=ROUNDING
    )


def test_the_terms_that_learning_sees_add_up_to_the_served_affinity():
    hyperparameters = replace(DEFAULT, target_popularity=0.0, target_leverage=0.0)
    items = np.arange(0, 200, 2, dtype=np.int32).reshape(2, 50)
    mix = np.outer(
        [1, hyperparameters.centred_rating, hyperparameters.source_popularity],
        [*hyperparameters.bands, hyperparameters.item_weights, hyperparameters.baseline],
    )
    summed = mix.ravel() @ affinity_terms(RATINGS.take([8, 3]), INGREDIENTS, items)
    served = INGREDIENTS.blend(hyperparameters).of_user(USER.columns, USER.values)
    assert summed[1] == pytest.approx(served[items[1]], abs=ROUNDING)


def test_a_user_without_ratings_has_no_affinity():
    items, ratings = np.int32([]), np.float32([])
    assert not AFFINITY.of_user(items, ratings).any()
    assert AFFINITY.shares(items, ratings, np.int32([1, 2])).shape == (2, 0)


@pytest.mark.parametrize(("items", "error"), [([203], IndexError), ([-1], IndexError), ([1, 2], ValueError)])
def test_bad_items_are_refused(items, error):
    with pytest.raises(error):
        AFFINITY.of_user(np.int32(items), np.float32([4]))


def test_events_count_by_their_logarithm_and_outliers_are_capped():
    plays = np.float32([0, 2, 50, 1e9])
    levels = np.log1p(plays / 2)
    assert centred_rating(plays, 2.0, 3.0) == pytest.approx(
        np.clip((levels - levels.mean()) / 3, -LIMIT, LIMIT)
    )


def test_a_tiny_table_recommends_within_the_users_own_crowd():
    table = sparse_rows(np.kron(np.eye(2), 1 - np.eye(4)))
    user = table.take([0])
    affinity = fit_affinity(table, fit_interaction_svd(table), 1.0, None).of_user(user.columns, user.values)
    assert affinity[0] > 2 * affinity[4:].max() > 0


def test_relevance_is_affinity_discounted_by_chance():
    assert relevance(np.float32([-1, 2, 2]), np.array([1, 0.25, 0]), 0.5).tolist() == [0, 1, 0]
