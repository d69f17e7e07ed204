from dataclasses import replace

import numpy as np
import pytest

from benchmarks.files import data_of
from rankwise.data.interactions import Interactions
from rankwise.data.splits import hold_out
from rankwise.linalg.sparse import SparseRows
from rankwise.training.fit import fit
from rankwise.training.options import FitOptions
from rankwise.training.validate import validate_on
from tests.planted import split_of


def planted(users=500, items=200, seed=0):
    """Users mostly rate what they like, and like what lies along three hidden factors."""
    random = np.random.default_rng(seed)
    liking = random.normal(size=(users, 3)) @ random.normal(size=(3, items)) / 3**0.5
    rows, columns = np.nonzero(random.random(liking.shape) < 0.6 / (1 + np.exp(2 - 2 * liking)))
    values = 3 + liking[rows, columns] + random.normal(0, 0.3, len(rows))
    return SparseRows.from_entries(rows, columns, values, liking.shape)


def test_a_fit_beats_its_baselines_on_planted_structure():
    model, validation = fit(data_of(planted()), FitOptions())
    quality = validation.quality
    assert model.ratings.imputer.method == "bayesian"
    assert 0.3 < quality.ratings.rmse < 0.38 < 0.6 < quality.bias_baseline.rmse
    assert quality.ratings.interval_coverage == pytest.approx(0.8, abs=0.04)
    assert quality.lists.ndcg > 1.5 * quality.popularity_baseline.ndcg


def test_figures_on_pure_noise_show_no_skill():
    """A leak of held-out ratings, by any path, would show here as skill that cannot exist."""
    random = np.random.default_rng(0)
    rows, columns = np.nonzero(random.random((600, 150)) < 0.2)
    noise = SparseRows.from_entries(rows, columns, random.normal(size=len(rows)), (600, 150))
    quality = fit(data_of(noise), FitOptions())[1].quality
    assert quality.ratings.rmse > 0.99 * np.std(hold_out(Interactions.of_matrix(noise)).held.values)
    assert quality.lists.recall < 1.6 * 10 / 120


def test_cold_users_and_items_give_finite_figures_and_their_share():
    train = planted(users=100, items=60)
    grown = replace(train, starts=np.append(train.starts, train.starts[-1]), width=61)
    unrated = int(np.setdiff1d(np.arange(60), train.take([1]).columns)[0])
    held = SparseRows.from_entries([0, 1, 100, 100], [60, unrated, 0, 60], [5, 4, 3, 2], (101, 61))
    quality = validate_on(*[split_of(grown, held)] * 2, FitOptions(), lambda _: None).quality
    assert quality.cold_share == 0.75
    assert np.isfinite([quality.ratings.rmse, quality.bias_baseline.rmse]).all()


def test_a_newcomer_is_not_rated_by_a_trend_followed_far_past_the_data():
    """Here heavy raters are harsher, and nobody has fewer than 30 ratings."""
    random, counts = np.random.default_rng(0), np.linspace(30, 90, 300).astype(int)
    columns = np.concatenate([random.choice(100, count, replace=False) for count in counts])
    rows = np.repeat(np.arange(300), counts)
    values = random.normal(10 - 2 * np.log(counts)[rows], 0.3)
    imputer = fit(data_of(SparseRows.from_entries(rows, columns, values, (300, 100))), FitOptions())[
        0
    ].ratings.imputer
    first = np.zeros(1, np.int32)
    forecast = imputer.predict(imputer.fold_in(SparseRows.empty(1, 100)), first, first)
    assert values.mean() < forecast.rating[0] < 10 - 2 * np.log(30) + 0.5
