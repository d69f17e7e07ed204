import numpy as np
import pytest

from app.models.affinity import strongest
from app.training.fit import fit
from app.training.options import FitOptions
from benchmarks.files import data_of
from tests.planted import log_of, planted_ratings, walks

USERS, ITEMS = 400, 900


@pytest.fixture(scope="module", params=["ratings", "dated events"])
def model(request):
    if request.param == "ratings":
        return fit(data_of(planted_ratings(USERS, ITEMS, density=0.08)), FitOptions())[0]
    return fit(data_of(log_of(walks(USERS, ITEMS, 30))), FitOptions(events=True))[0]


def sources(model, user):
    return model.lists.sources(model.data.interactions.history(user))


def search(model, user, eligible, limit):
    return strongest(model.lists.affinity, sources(model, user), eligible, limit)


@pytest.mark.parametrize("allowed", [1, 0.3, 0.01])
@pytest.mark.parametrize("limit", [1, 10, 100])
def test_a_search_finds_what_scoring_every_item_would(model, allowed, limit):
    eligible = np.random.default_rng(0).random(ITEMS) < allowed
    for user in range(20):
        scores = model.lists.affinity.at(sources(model, user))
        rows, found = search(model, user, eligible, limit)
        assert eligible[rows].all()
        np.testing.assert_allclose(found, np.sort(scores[eligible])[::-1][:limit], atol=1e-6)


def test_a_search_split_over_cores_finds_the_same(model, monkeypatch):
    whole = search(model, 0, np.ones(ITEMS, bool), 10)[0]
    monkeypatch.setattr("app.models.affinity.MIN_SHARD_WORK", 0)
    monkeypatch.setattr("app.models.affinity.scan_shards", lambda rows: [0, 300, rows])
    assert search(model, 0, np.ones(ITEMS, bool), 10)[0].tolist() == whole.tolist()
