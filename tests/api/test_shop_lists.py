"""Trending, related and again, and what each type of event does to a list."""

import numpy as np
import pytest

from tests.databases import on_sqlite
from tests.planted import walks
from tests.service import camp, listed, two_camps

pytestmark = on_sqlite

START, DAY = 1_300_000_000, 86_400


def orders(count=1500, seed=0):
    """Item n goes with item n + 20, and is followed by n + 1. Every third order is a guest's."""
    rows = []
    for number, (user, item, _, second) in enumerate(walks(count // 10, 20, 10, seed=seed)):
        name = None if number % 3 == 0 else f"u{user}"
        rows += [(name, f"i{each}", "purchase", second + each, f"o{number}") for each in (item, item + 20)]
    return rows


@pytest.fixture
def shop(service):
    service.track(orders())
    service.fit()
    return service


def related(service, item, **options):
    return listed(service.get(f"/items/{item}/related", **options))


def test_related_items_go_together_or_follow(shop):
    assert related(shop, "i5", kind="together")[0] == "i25"
    assert related(shop, "i25", kind="next")[0] == "i6"
    for kind in ("similar", "together", "next"):
        assert sorted(related(shop, "i5", kind=kind, limit=100)) == sorted(
            f"i{n}" for n in range(40) if n != 5
        )
    assert "i25" not in related(shop, "i5", kind="together", exclude="i25")
    assert listed(shop.post("/recommendations", {"ratings": [{"item": "i7"}]}))[0] == "i27"
    shop.get("/items/unknown/related", status=404)


def test_ranking_by_trending_is_the_trending_list_without_what_the_user_took(shop):
    trending = listed(shop.get("/trending", limit=100))
    shop.save_scenario("control", rank_by="trending", limit=100)
    for user in ("u1", "u2"):
        taken = {item for (item,) in shop.events(user, "item")}
        assert shop.recommended(user, scenario="control") == [item for item in trending if item not in taken]
        assert shop.recommended(user, scenario="control", include_rated=True) == trending


def test_guests_are_learnt_from_but_are_nobodys_neighbours(shop):
    answer = shop.get("/users/u1/neighbors", limit=100, min_support=1)
    assert len(answer["neighbors"]) == 100
    assert shop.get("/popular", limit=1)["items"][0]["score"] > 60


def test_similar_items_share_an_audience_or_else_tags(service):
    service.load(two_camps())
    assert {camp(item) for item in related(service, "i1")} == {1}
    service.post("/items", [{"item": item, "tags": ["rare"]} for item in ("i2", "new")])
    assert related(service, "new")[0] == "i2"
    assert {camp(item) for item in related(service, "new")} == {0}


def test_trending_counts_from_the_logs_own_clock(service):
    old = [(f"u{n}", "old", "purchase", START + n) for n in range(60)]
    new = [(f"u{n}", "new", "purchase", START + 20 * DAY + n) for n in range(20)]
    ignored = [(f"u{n}", "seen", "view", START + 20 * DAY + n) for n in range(50)]
    returned = [("u0", "new", "return", START + 21 * DAY)]
    stray = [("u0", "stray", "purchase", START + 4000 * DAY)]
    service.track(old + new + ignored + returned + stray)
    assert listed(service.get("/trending"))[0] == "old"  # Before the first model, it is popularity.
    service.fit()
    assert (listed(service.get("/popular"))[0], listed(service.get("/trending"))[0]) == ("old", "new")
    for days, counts in ((14, {"new": 19, "old": 0}), (21, {"new": 19, "old": 60})):
        scores = {entry["item"]: entry["score"] for entry in service.get("/trending", days=days)["items"]}
        assert scores == counts | {"stray": 1, "seen": 0}


def test_again_lists_what_a_user_bought_and_kept(service):
    def again():
        return listed(service.get("/users/ann/again"))

    bought = [("ann", "i3", "purchase", 1_700_000_000 + n * DAY) for n in range(4)]
    others = [("ann", f"i{n}", "purchase", 1_700_000_000) for n in (7, 8, 9)]
    undone = [
        ("ann", item, kind, 1_700_000_500)
        for item, kind in (("i8", "return"), ("i9", "dislike"), ("i1", "view"))
    ]
    service.track(orders() + bought + others + undone)
    assert again() == ["i3", "i7"]
    service.fit()
    assert again() == ["i3", "i7"]
    service.track([("ann", "brand new", "purchase")])
    assert set(again()) == {"i3", "i7", "brand new"}
    assert listed(service.get("/users/nobody/again")) == []


@pytest.mark.parametrize(
    ("kind", "stays"),
    [("view", True), ("cart", True), ("impression", True), ("purchase", False), ("dislike", False)],
)
def test_only_some_types_take_an_item_off_the_list(shop, kind, stays):
    first = shop.recommended("u1")[0]
    shop.track([("u1", first, kind)])
    assert (first in shop.recommended("u1", limit=100)) == stays
    shop.fit()
    assert (first in shop.recommended("u1", limit=100)) == stays


def test_a_return_or_a_dislike_is_no_reason(shop):
    def reasons():
        answer = shop.get("/users/ann/recommendations", explain=True, limit=100)
        return {reason["item"]: reason["rating"] for entry in answer["items"] for reason in entry["because"]}

    shop.post("/events", [{"user": "ann", "item": item, "weight": 3} for item in ("i1", "i5", "i9")])
    shop.post("/events", [{"user": "ann", "item": "i1", "type": "return", "weight": 3}])
    shop.post(
        "/events",
        [{"user": "ann", "item": "i5", "type": "return"}, {"user": "ann", "item": "i9", "type": "dislike"}],
    )
    assert reasons() == {"i5": 2}
    shop.track([("ann", "i9", "purchase")])
    assert reasons() == {"i5": 2, "i9": 4}


def test_events_inform_a_ratings_datasets_lists_and_nothing_else(service):
    def answers():
        predictions = [service.predicted(user, "i1", "i2", "a0") for user in ("u0", "viewer")]
        neighbors = [service.get(f"/{path}/neighbors")["neighbors"] for path in ("users/u0", "items/i1")]
        ratings = [
            {item: (p["rating"], p["observed"], p["basis"]) for item, p in each.items()}
            for each in predictions
        ]
        return (
            ratings,
            neighbors,
            service.get("/precision")["ranks"],
            service.get("/top-rated", limit=5)["items"],
        )

    service.load(two_camps())
    plain, random = answers(), np.random.default_rng(0)
    seen = [
        (f"b{n}", f"a{2 * k + n % 2}", "purchase")
        for n in range(80)
        for k in random.choice(8, 4, replace=False)
    ]
    service.track(
        [*seen, ("u0", "i1", "view"), ("u0", "a0", "view"), *[("viewer", f"a{n}", "cart") for n in (1, 3)]]
    )
    assert answers()[0][1] == plain[0][1]
    service.fit()
    assert answers() == plain
    assert {(item[0], camp(item)) for item in service.recommended("viewer", limit=4)} == {("a", 1)}
    for rank_by in ("relevance", "rating", "similar_users", "similar_items"):
        for user in ("u0", "viewer"):
            assert service.recommended(user, rank_by=rank_by, explain=True, limit=100)
    assert camp(related(service, "a1")[0]) == 1
    assert service.get("/users/viewer/neighbors")["neighbors"] == []
    assert len(service.get("/items/a1/neighbors")["neighbors"]) <= 10
