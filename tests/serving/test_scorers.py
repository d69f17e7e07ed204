"""The contract that every scorer keeps. A new scorer joins SCORERS."""

import asyncio
from functools import partial

import numpy as np
import pytest

from rankwise.services.call import Call
from rankwise.serving.context import SentRating
from rankwise.serving.recommend import top_page
from rankwise.serving.scorers import Linear, charts
from rankwise.serving.scorers.groups import for_group
from rankwise.serving.scorers.nearest import Nearest
from rankwise.serving.scorers.personal import PERSONAL
from rankwise.serving.scorers.related import related
from rankwise.serving.scorers.relevance import Again
from rankwise.store.database import Database
from rankwise.store.migrate import migrate
from tests.service import running_service, two_camps


def nearest_items(context):
    served = context.require_model()
    return Nearest(served.search("items", 8), served.model.space.item_vectors[0])


SCORERS = {
    **{name: partial(scorer, user=0) for name, scorer in PERSONAL.items()},
    **{f"group by {name}": partial(for_group, rank_by=name, strategy="average") for name in PERSONAL},
    "popular": charts.popular,
    "trending": charts.trending,
    "trending in a day": partial(charts.trending, days=1),
    **{
        f"related: {kind}": partial(related, position=0, kind=kind)
        for kind in ("similar", "together", "next")
    },
    "top rated": charts.top_rated,
    "nearest": nearest_items,
    "again": partial(Again, user=0),
}
USERS = {
    "fitted": (["u0"], []),
    "changed": (["u1"], []),
    "unknown": (["nobody"], []),
    "cart": ([None], [SentRating("i1"), SentRating("tagged")]),
    "two": (["u0", "u1"], []),
}


@pytest.fixture(scope="module")
def contexts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scorers")
    migrate(database := Database(f"sqlite:///{folder}/rankwise.db"))
    with running_service(database, folder) as service:
        service.load(two_camps(items=150))
        service.rate(("u1", "new", 5))
        service.post("/items", [{"item": item, "tags": ["even"]} for item in ("i0", "i2", "tagged")])
    call = Call(service.runtime)
    loaded = {
        name: asyncio.run(call.context("shop", *asked, with_removed=True)) for name, asked in USERS.items()
    }
    database.close()
    (folder / "rankwise.db").unlink()  # so that a scorer that did I/O would fail
    return loaded


@pytest.fixture(params=USERS)
def context(request, contexts):
    return contexts[request.param]


@pytest.fixture(params=SCORERS)
def scorer(request, context):
    return SCORERS[request.param](context)


def liked_items(context):
    own = context.history(0)
    return own.items[own.values >= 4]


def best(context, scorer, eligible, limit):
    return top_page(scorer, context.items.positions, eligible.copy(), [], limit)


def test_candidates_are_eligible_distinct_and_finite_and_a_short_list_heads_a_long_one(context, scorer):
    offered = np.arange(len(context.items.rows)) < 150
    if isinstance(scorer, Again):
        offered &= np.isin(np.arange(len(offered)), liked_items(context))
    for share in (1, 0.5, 0.05, 0):
        eligible = np.random.default_rng(0).random(len(context.items.rows)) < share
        whole = best(context, scorer, eligible, 1000)
        assert eligible[whole.positions].all()
        assert len(set(whole.keys)) == len(whole.keys) >= np.count_nonzero(eligible & offered)
        assert np.isfinite(whole.scores).all()
        for limit in (1, 10, 120):
            np.testing.assert_allclose(
                best(context, scorer, eligible, limit).scores, whole.scores[:limit], 1e-5
            )


@pytest.mark.parametrize("count", [1, 11, 499, 700])
@pytest.mark.parametrize("levels", [1, 5, 10**6])
def test_a_linear_scorer_offers_all_that_tie_with_the_best(count, levels):
    random = np.random.default_rng(count)
    scores, eligible = 1 + 1e-9 * random.integers(levels, size=500), random.random(500) < 0.7
    least = np.sort(scores[eligible])[-count:][0]
    offered = set(Linear(scores).candidates(eligible, count).positions)
    assert set(np.flatnonzero(eligible & (scores >= least))) <= offered <= set(np.flatnonzero(eligible))


def test_shares_are_of_the_users_own_items_and_leave_only_popularity_unexplained(context, scorer):
    positions = best(context, scorer, np.ones(len(context.items.rows), bool), 1000).positions
    affinities, sources, shares = scorer.attribute(positions)
    own = {item for user in range(len(context.user_keys)) for item in context.history(user).items.tolist()}
    assert set(sources.tolist()) <= own
    assert shares.shape == (len(positions), len(sources))
    assert scorer.basis in ("model", "fold_in", "mean", "popular")
    if len(sources):
        impersonal, largest = affinities - shares.sum(axis=1), np.abs(affinities).max()
        assert -2e-3 * largest <= impersonal.min() <= impersonal.max() < 0.5 * largest
