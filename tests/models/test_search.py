import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from app.models.affinity import most_relevant
from app.models.imputer import like_model
from app.training.fit import fit
from app.training.options import FitOptions
from benchmarks.files import data_of
from tests.planted import planted_ratings

USERS, ITEMS = 400, 900


@pytest.fixture(scope="module", params=["ratings", "events"])
def model(request):
    table = data_of(planted_ratings(USERS, ITEMS, density=0.08))
    return fit(table, FitOptions(events=request.param == "events"))[0]


def search(model, user, eligible, limit):
    rated = model.ratings
    likes = like_model(rated and rated.imputer, model.popularity)
    taste = rated.user_factors[[user]] if rated else np.empty((1, 0))
    return most_relevant(
        model.affinity, likes, taste, *model.data.interactions.matrix().row(user), eligible, limit
    )


def every_relevance(model, user):
    affinities, chances = model.affinity.of_user(*model.data.interactions.matrix().row(user)), 1
    if rated := model.ratings:
        pairs = np.full(ITEMS, user, np.int32), np.arange(ITEMS, dtype=np.int32)
        chances = rated.imputer.chance(rated.user_factors, *pairs, model.popularity.like_threshold)
    return np.maximum(affinities, 0) * chances**model.affinity.chance_power


@pytest.mark.parametrize("limit", [1, 10, 200])
@pytest.mark.parametrize("allowed", ["all", "a few", "no hit"])
def test_a_search_finds_what_scoring_every_item_would(model, allowed, limit):
    eligible = np.random.default_rng(0).random(ITEMS) < (0.02 if allowed == "a few" else 1)
    eligible[model.affinity.hits] &= allowed != "no hit"
    for user in range(0, USERS, 10):
        relevances = every_relevance(model, user) * eligible
        expected = np.sort(relevances[relevances > 0])[::-1][:limit]
        rows, found, _ = search(model, user, eligible, limit)
        assert_allclose(found, expected, rtol=1e-5, atol=1e-7)
        assert_allclose(relevances[rows], expected, rtol=1e-5, atol=1e-7)


def test_a_search_split_over_cores_finds_the_same(model, monkeypatch):
    whole = search(model, 3, np.ones(ITEMS, bool), 20)
    monkeypatch.setattr("app.models.affinity.MIN_SHARD_WORK", 0)
    monkeypatch.setattr("app.models.affinity.scan_shards", lambda rows: [0, 301, rows])
    assert_array_equal(search(model, 3, np.ones(ITEMS, bool), 20), whole)
