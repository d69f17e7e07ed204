import json
from dataclasses import asdict

import numpy as np
import pytest

from app.data.splits import Split, hold_out
from app.models.affinity import DEFAULT
from app.models.interaction_svd import fit_interaction_svd
from app.training.list_quality import draw_users, grade, top_lists
from app.training.lists import fit_affinity, tune_affinity
from tests.planted import DEGENERATE_TABLES, planted_ratings, sparse_rows


def chosen_by_taste(users=1200, items=300, user_factors=6):
    """Users pick items that suit them, and like those that suit them best."""
    random = np.random.default_rng(0)
    suits = (
        random.standard_normal((users, user_factors))
        @ random.standard_normal((user_factors, items))
        / user_factors**0.5
    )
    odds = np.exp(1.5 * suits + random.normal(0, 0.7, items))
    picked = random.random(odds.shape) < 25 * odds / odds.sum(axis=1, keepdims=True)
    return sparse_rows(np.clip(np.round(random.normal(2.5 + suits, 0.5)), 1, 5), picked)


def tuned(split, threshold=4.0, chance=None):
    return tune_affinity(split, fit_interaction_svd(split.train), threshold, chance)


def ndcg(split, scorer):
    sample = draw_users(split, 4.0, None)
    return grade(sample, top_lists(sample, scorer, 0.0)).ndcg


def fitted(ratings, hyperparameters):
    return fit_affinity(ratings, fit_interaction_svd(ratings), 4.0, hyperparameters).of_user


@pytest.fixture(scope="module")
def split():
    return hold_out(chosen_by_taste(), seed=1)


@pytest.fixture(scope="module")
def trial(split):
    return tuned(hold_out(split.train))


def test_lists_beat_popularity_by_far(trial):
    assert trial.quality.ndcg > 2 * trial.popularity.ndcg
    assert trial.quality.recall > 2 * trial.popularity.recall
    assert trial.quality.coverage > 2 * trial.popularity.coverage


def test_tuning_beats_the_defaults_and_ease_at_its_best(split, trial):
    svd = (split.train.to_dense() > 0).astype(np.float32)

    def ease(penalty):
        precision = np.linalg.inv(svd.T @ svd + penalty * np.eye(svd.shape[1]))
        return ndcg(split, lambda items, _: -precision[items].sum(axis=0) / precision.diagonal())

    ours = ndcg(split, fitted(split.train, trial.hyperparameters))
    assert ours > ndcg(split, fitted(split.train, None))
    assert ours > max(map(ease, (30, 100, 300, 1000)))


def test_users_left_out_of_the_fit_get_lists_as_good(split, trial):
    users = np.arange(split.train.height)
    folded = refitted = 0
    whole = fitted(split.train, trial.hyperparameters)
    for tenth in range(4):
        out = users % 10 == tenth
        newcomers = Split(
            split.train, split.held.with_values(split.held.values * out.repeat(split.held.counts))
        )
        folded += ndcg(newcomers, fitted(split.train.take(users[~out]), trial.hyperparameters))
        refitted += ndcg(newcomers, whole)
    assert folded > 0.97 * refitted


def test_links_find_pairs_too_many_for_the_svd():
    firsts = np.random.default_rng(0).random((1500, 500)) < 0.008
    trial = tuned(hold_out(sparse_rows(np.repeat(firsts, 2, axis=1))), None)
    assert trial.quality.recall > 0.8
    assert trial.hyperparameters.item_weights > DEFAULT.item_weights


def test_the_chance_counts_as_far_as_it_is_informative():
    ratings = planted_ratings(600, 100)
    stars, noise = ratings.to_dense(), np.random.default_rng(0).uniform(0.1, 0.9, (600, 100))
    telling, useless = (
        tuned(hold_out(ratings), chance=lambda users, items, table=table: table[users, items]).hyperparameters
        for table in (np.where(stars >= 4, 0.9, noise), noise)
    )
    assert 0 <= useless.chance_power < 0.2 < 1 < telling.chance_power


def test_grades_show_no_skill_where_there_is_none():
    trial = tuned(hold_out(sparse_rows(np.random.default_rng(0).random((1000, 200)) < 0.1)), None)
    assert trial.quality.recall == pytest.approx(10 / 182, abs=0.02)


@pytest.mark.parametrize(("unit", "offset", "threshold"), [(1, 0, 4), (25, -75, 4), (1e-3, 0, None)])
def test_the_same_ratings_in_any_unit_give_the_same_trial(unit, offset, threshold):
    ratings = chosen_by_taste(300, 100)
    rescaled = ratings.with_values(ratings.values * unit + offset)
    plain = tuned(hold_out(ratings), threshold)
    other = tuned(hold_out(rescaled), threshold and threshold * unit + offset)
    assert other.hyperparameters.to_vector() == pytest.approx(plain.hyperparameters.to_vector(), abs=1e-3)
    assert other.quality.ndcg == pytest.approx(plain.quality.ndcg, abs=1e-3)


def test_with_nothing_liked_the_defaults_stand_ungraded():
    trial = tuned(hold_out(planted_ratings(60, 40)), 6.0)
    assert (trial.hyperparameters, trial.quality, trial.popularity) == (DEFAULT, None, None)


def test_one_held_out_user_is_enough_to_grade():
    trial = tuned(Split(sparse_rows([[5, 0], [5, 5]]), sparse_rows([[0, 5], [0, 0]])))
    assert (trial.quality.ndcg, trial.quality.users) == (1, 1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("threshold", [0.0, None])
@pytest.mark.parametrize("name", DEGENERATE_TABLES)
def test_degenerate_tables_give_finite_results(name, threshold):
    ratings = DEGENERATE_TABLES[name]
    split, user = hold_out(ratings), ratings.take([0])
    trial = split and tuned(split, threshold)
    affinity = fit_affinity(ratings, fit_interaction_svd(ratings), threshold, trial and trial.hyperparameters)
    json.dumps(trial and asdict(trial), allow_nan=False)
    assert np.isfinite(affinity.of_user(user.columns, user.values)).all()
