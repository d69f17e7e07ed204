import numpy as np
import pytest

from benchmarks.files import data_of
from rankwise.data.interactions import Histories
from rankwise.models.lists.affinity import query_of, strongest
from rankwise.models.lists.scorer import Asks, ListScorer
from rankwise.models.lists.tail import Tail
from rankwise.training.fit import fit
from rankwise.training.options import FitOptions
from tests.planted import log_of, planted_ratings, walks

USERS, ITEMS = 400, 900


@pytest.fixture(scope="module", params=["ratings", "dated events"])
def model(request):
    if request.param == "ratings":
        return fit(data_of(planted_ratings(USERS, ITEMS, density=0.08)), FitOptions())[0]
    return fit(data_of(log_of(walks(USERS, ITEMS, 30))), FitOptions(events=True))[0]


def asks(model, users):
    histories = [model.data.interactions.history(user) for user in users]
    return Asks(Histories.of(histories), np.ones((len(histories), ITEMS), bool))


@pytest.mark.parametrize("allowed", [1, 0.3, 0.01])
@pytest.mark.parametrize("limit", [1, 10, 100])
def test_a_search_finds_what_scoring_every_item_would(model, allowed, limit):
    eligible = np.random.default_rng(0).random(ITEMS) < allowed
    affinity = model.lists.affinity
    scorer = ListScorer(model.lists, None, Tail(model.lists, None))
    for user in range(20):
        _, history = scorer.read(model.data.interactions.history(user))
        scores = affinity.at(history, np.arange(ITEMS, dtype=np.int32))
        # Only in a large catalogue does a query have leading rows of its own.
        query = query_of(affinity, history)._replace(leading=history.rows[:user])
        rows, found = strongest(affinity, query, eligible, limit)
        assert eligible[rows].all()
        np.testing.assert_allclose(found, np.sort(scores[eligible])[::-1][:limit], atol=1e-6)


def test_a_search_split_over_cores_finds_the_same(model, monkeypatch):
    scorer = ListScorer(model.lists, None, Tail(model.lists, None))
    whole = scorer.top(asks(model, [0]), 10)
    monkeypatch.setattr("rankwise.models.lists.scorer.scan_shards", lambda rows: [0, 300, rows])
    np.testing.assert_array_equal(scorer.top(asks(model, [0]), 10).items, whole.items)


def test_a_batch_gives_each_user_what_they_would_get_alone(model):
    scorer = ListScorer(model.lists, None, Tail(model.lists, None))
    together = scorer.top(asks(model, range(90)), 150)
    for user in range(0, 90, 7):
        alone = scorer.top(asks(model, [user]), 150)
        np.testing.assert_array_equal(together.items[user], alone.items[0])
        np.testing.assert_allclose(together.scores[user], alone.scores[0], rtol=1e-5)
