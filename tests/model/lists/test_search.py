import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from app.model.fit import fit
from app.model.imputation.liking import liking_of
from app.model.index import Index
from app.model.lists.search import most_relevant
from app.model.table import FitOptions, Table
from tests.planted import planted_ratings

USERS, ITEMS = 400, 900


@pytest.fixture(scope="module", params=["ratings", "events"])
def model(request):
    users, items = (Index.of(np.arange(size, dtype=np.int32)) for size in (USERS, ITEMS))
    table = Table(users, items, planted_ratings(USERS, ITEMS, density=0.08))
    return fit(table, FitOptions(events=request.param == "events"))[0]


def search(model, user, eligible, limit):
    rated = model.ratings
    liking = liking_of(rated and rated.imputer, model.popularity)
    taste = rated.tastes[[user]] if rated else np.empty((1, 0))
    return most_relevant(model.affinity, liking, taste, *model.table.ratings.row(user), eligible, limit)


def every_relevance(model, user):
    affinities, chances = model.affinity.of_user(*model.table.ratings.row(user)), 1
    if rated := model.ratings:
        pairs = np.full(ITEMS, user, np.int32), np.arange(ITEMS, dtype=np.int32)
        chances = rated.imputer.chance(rated.tastes, *pairs, model.popularity.like_threshold)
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
    monkeypatch.setattr("app.model.lists.search.scan_blocks", lambda rows: [0, 301, rows])
    assert_array_equal(search(model, 3, np.ones(ITEMS, bool), 20), whole)
