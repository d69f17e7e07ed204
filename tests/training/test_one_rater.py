"""No one user changes the scale, the method or the predicted ratings of everyone else."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.generated import generate_ratings
from rankwise.data.interactions import Interactions
from rankwise.data.scale import observed_scale
from rankwise.data.splits import hold_out
from rankwise.linalg.sparse import SparseRows
from rankwise.models.interaction_svd import fit_interaction_svd
from rankwise.models.popularity import default_like_threshold
from rankwise.training import imputation
from rankwise.training.imputation import ImputerOptions, fit_imputer, tune_imputer
from rankwise.training.options import FitOptions
from rankwise.training.space import fit_measured_space

USERS, ITEMS = 400, 300
ODD_RATINGS = {
    "one rating": [5],
    "between two levels": [3.9],
    "past the end": [8],
    "hundreds of levels": np.linspace(1, 5, 200),
    "ever higher": 5 * 1.5 ** np.arange(30),
    "another scale": np.full(ITEMS, 100),
}


@pytest.fixture(scope="module")
def stars():
    """Everyone has 20 ratings or more, and the more they have, the harsher they are."""
    random = np.random.default_rng(0)
    counts = random.integers(20, 120, USERS)
    users = np.repeat(np.arange(USERS), counts)
    items = np.concatenate([random.choice(ITEMS, count, replace=False) for count in counts])
    means = 3.6 - 0.4 * np.log(counts[users] / 70) + random.normal(0, 0.5, ITEMS)[items]
    return SparseRows.from_entries(users, items, random.normal(means, 0.7).round().clip(1, 5), (USERS, ITEMS))


def with_user(table, values, first_item=0):
    """What a fit learns from, once one more user has given these ratings."""
    width = max(table.width, first_item + len(values))
    items = first_item + np.arange(len(values))
    user = SparseRows.from_entries(np.zeros_like(items), items, values, (1, width))
    both = SparseRows.stacked([replace(table, width=width), user])
    return FitOptions().usable(Interactions.of_matrix(both)).matrix()


def bayesian(table):
    return fit_imputer(table, fit_interaction_svd(table), ImputerOptions("bayesian"), None)


def newcomers_ratings(table):
    imputer = bayesian(table)
    items = np.arange(ITEMS, dtype=np.int32)
    return imputer.predict(imputer.fold_in(SparseRows.empty(1, ITEMS)), np.zeros_like(items), items).rating


@pytest.mark.parametrize("name", ODD_RATINGS)
def test_a_newcomers_predictions_stay(stars, name):
    moves = newcomers_ratings(with_user(stars, ODD_RATINGS[name])) - newcomers_ratings(stars)
    assert np.abs(moves).mean() < 0.05


@pytest.mark.parametrize("name", ODD_RATINGS)
def test_the_scale_and_what_counts_as_liked_stay(stars, name):
    table = with_user(stars, ODD_RATINGS[name])
    scale = observed_scale(table)
    assert scale.levels.tolist() == [1, 2, 3, 4, 5]
    assert scale.cut(4) == (3.5, 1)
    assert default_like_threshold(table) == 4


def test_a_level_counts_once_more_than_a_handful_of_users_give_it(stars):
    for _ in range(5):
        stars = with_user(stars, [4.5])
    assert 4.5 not in observed_scale(stars).levels
    assert 4.5 in observed_scale(with_user(stars, [4.5])).levels


def test_ratings_that_all_differ_are_continuous():
    table = generate_ratings(50, 40, 600)
    assert not observed_scale(table.with_values(np.linspace(0, 1, table.size))).discrete


def test_thousands_of_items_from_one_user_change_neither_the_rank_nor_what_is_liked(stars):
    table = with_user(stars, np.ones(10_000), first_item=ITEMS)
    assert bayesian(table).rank == bayesian(stars).rank == 31
    assert default_like_threshold(table) == 4


def test_thousands_of_items_from_one_user_do_not_lower_the_rank_for_neighbours():
    def rank_for_items(table):
        _, precision = fit_measured_space(table, FitOptions(), lambda _: None)
        return precision.items.smallest_rank(0.9)

    table = generate_ratings(200, 1_500, 20_000)
    flooded = with_user(table, np.full(8_000, 5), first_item=table.width)
    assert rank_for_items(flooded) == pytest.approx(rank_for_items(table), rel=0.25)


def test_one_busy_user_does_not_choose_the_method(stars, monkeypatch):
    table = with_user(stars.take(np.arange(100)), np.ones(3_000))
    split = hold_out(Interactions.of_matrix(table))
    is_busy = split.held.entry_users() == 100
    errors = {"_bayesian_trial": np.where(is_busy, 9, 0.8), "_classic_trial": np.where(is_busy, 0, 1.0)}
    for name, squares in errors.items():
        trial = imputation._Trial(name, squares)
        monkeypatch.setattr(imputation, name, lambda *_, trial=trial: trial)
    assert tune_imputer(split, None, ImputerOptions()) == "_bayesian_trial"
