"""Saved options, variants, rotation and exploration."""

import csv
from collections import Counter

import pytest
from sqlalchemy import event

from tests.service import listed, two_camps

HALVES = {"a": {"share": 0.5}, "b": {"share": 0.5, "filter": "price >= 30"}}


def stock(service):
    service.post("/items", [{"item": f"i{n}", "metadata": {"price": n, "brand": n % 4}} for n in range(40)])


@pytest.fixture
def shop(service):
    stock(service)
    service.load(two_camps())
    return service


def prices(answer):
    return [int(item[1:]) for item in listed(answer)]


def test_scenarios_are_saved_replaced_listed_and_deleted(service):
    saved = service.save_scenario("home", limit=3, rotate=0.5)
    assert (saved["name"], saved["limit"], saved["public"]) == ("home", 3, False)
    assert service.get("/scenarios/home") == saved
    service.save_scenario("cart")
    assert service.save_scenario("home", limit=4)["rotate"] is None
    pages = service.pages("/scenarios", "scenarios", limit=1)
    assert [(each["name"], each["limit"]) for (each,) in pages] == [("home", 4), ("cart", None)]
    service.delete("/scenarios/home")
    service.delete("/scenarios/home", status=404)
    assert service.get("/popular", scenario="home", status=404)["code"] == "scenario_not_found"


def test_a_bad_scenario_is_refused_and_the_saved_one_stays(service, monkeypatch):
    stock(service)
    saved, boosts = service.save_scenario("home", limit=3), [{"when": "price > 1", "by": 2}] * 5
    for options, said in [
        ({"filter": "prise < 3"}, "price"),
        ({"filter": "price <"}, "ends too soon"),
        ({"max_per": {"brnad": 1}}, "brand"),
        ({"variants": {"a": {"share": 1, "boost": [{"when": "prise > 1", "by": 2}]}}}, "price"),
        ({"variants": {"a": {"share": 0.5}, "b": {"share": 0.2}}}, "add up to 1"),
        ({"boost": boosts, "variants": {"a": {"share": 1, "boost": boosts}}}, "8 boosts"),
        ({"public": True, "rank_by": "similar_users"}, "other users"),
        ({"rotate": 2}, "rotate"),
        ({"cursor": "1"}, "cursor"),
    ]:
        assert said in str(service.save_scenario("home", status=422, **options))
    service.save_scenario("home", status=413, exclude=[f"{n:0100}" for n in range(5000)])
    service.configure(feedback="events")
    service.save_scenario("home", status=409, rank_by="rating")
    monkeypatch.setattr("rankwise.store.scenarios.MAX_SCENARIOS", 1)
    service.save_scenario("other", status=409)
    assert service.get("/scenarios")["scenarios"] == [saved]


def test_every_list_takes_a_scenario_under_its_own_options(shop):
    shop.save_scenario("cheap", filter="price < 20", limit=3, fields=["price"], kind="next", explain=True)
    routes = ["/users/u0/recommendations", "/users/u0/again", "/items/i1/related"]
    answers = [shop.get(path, scenario="cheap") for path in (*routes, "/popular", "/top-rated", "/trending")]
    for who in ({}, {"user": "u1"}, {"users": ["u0", "u1"]}, {"ratings": [{"item": "i2"}]}):
        answers.append(shop.post("/recommendations", {"scenario": "cheap", **who}))
    for answer in answers:
        assert [entry["metadata"]["price"] < 20 for entry in answer["items"]] == [True] * 3
        assert answer["variant"] == "default"
    assert len({answer["recommendation_id"] for answer in answers}) == len(answers)
    assert "because" in answers[0]["items"][0]
    assert listed(answers[2]) == listed(shop.get(routes[2], kind="next", filter="price < 20", limit=3))
    assert sorted(prices(shop.get("/popular", scenario="cheap", filter="price > 14", limit=9))) == [
        *range(15, 20)
    ]
    assert "because" not in shop.get(routes[0], scenario="cheap", explain=False)["items"][0]
    assert not {"variant", "recommendation_id"} & shop.get(routes[0]).keys()


def test_a_saved_scenario_never_starts_to_fail(service):
    service.post("/items", [{"item": "a", "metadata": {"sale": 1}}, {"item": "b"}])
    service.save_scenario("s", filter="sale IS NULL OR sale = source.sale", max_per={"sale": 1})
    assert listed(service.get("/popular", scenario="s")) == ["b"]
    service.delete("/items/a")
    assert listed(service.get("/popular", scenario="s")) == ["b"]


def test_a_scenario_outlasts_the_ratings_and_the_model_that_it_was_saved_for(service):
    service.save_scenario("s", rank_by="rating", days=7)
    service.configure(feedback="events")
    service.send(("u0", "a"), ("u1", "b"))
    assert service.recommended("u0", scenario="s") == ["b"]
    assert '"u0",1,"b"' in service.get("/export/recommendations", scenario="s").text
    assert listed(service.get("/trending", scenario="s")) == listed(service.get("/trending")) == ["a", "b"]
    assert service.get("/trending", scenario="s", days=7, status=503)["code"] == "no_model_yet"


@pytest.mark.parametrize(
    "path", ["/users/u0/recommendations", "/users/u0/again", "/trending", "/items/i0/related"]
)
def test_all_the_rules_hold_together_across_full_pages(shop, path):
    shop.post(
        "/items", [{"item": f"i{n}", "metadata": {"price": n % 40, "brand": n % 4}} for n in range(40, 52)]
    )
    variant = {"share": 1, "explore": 0.4, "diversity": 0.3, "boost": [{"when": "price < 9", "by": 5}]}
    shop.save_scenario(
        "s", filter="price < 30", max_per={"brand": 3}, rotate=0.5, limit=5, variants={"a": variant}
    )
    eligible = prices(shop.get(path, filter="price < 30", limit=100))
    viewer = {} if "u0" in path else {"user": "u0"}
    for _ in range(2):
        pages = [prices({"items": page}) for page in shop.pages(path, "items", scenario="s", **viewer)]
        shown = [item for page in pages for item in page]
        assert len(set(shown) & set(eligible)) == len(shown)
        assert Counter(n % 4 for n in shown) == Counter(n % 4 for n in eligible) & Counter([0, 1, 2, 3] * 3)
        assert {len(page) for page in pages[:-1]} <= {5}


def test_a_change_reaches_every_replica_at_once_and_costs_no_query_otherwise(service, replica):
    stock(service)
    for limit in (2, 3):
        service.save_scenario("home", limit=limit)
        assert len(replica.get("/popular", scenario="home")["items"]) == limit
    statements = []
    event.listen(replica.database.dialect.engine, "before_cursor_execute", lambda *a: statements.append(a[2]))
    replica.get("/popular", scenario="home")
    assert not [text for text in statements if "scenarios.options" in text]
    service.delete("/scenarios/home")
    replica.get("/popular", scenario="home", status=404)


def test_a_user_keeps_their_variant_on_every_route_and_replica_and_in_the_export(shop, replica):
    shop.save_scenario("home", limit=2, variants=HALVES)
    answers = {f"u{n}": shop.get(f"/users/u{n}/recommendations", scenario="home") for n in range(60)}
    assert 20 <= Counter(answer["variant"] for answer in answers.values())["a"] <= 40
    assert all(min(prices(answer)) >= 30 for answer in answers.values() if answer["variant"] == "b")
    shop.save_scenario("home", limit=2, variants=dict(reversed(HALVES.items())))
    rows = list(csv.DictReader(shop.get("/export/recommendations", scenario="home").text.splitlines()))
    for user, answer in answers.items():
        exported = [(row["item"], row["variant"]) for row in rows if row["user"] == user]
        assert exported == [(item, answer["variant"]) for item in listed(answer)]
    shop.flush()
    assert sum(variant["lists"] for variant in shop.get("/scenarios/home/stats")["variants"]) == 60
    for user in list(answers)[:10]:
        assert replica.get("/popular", scenario="home", user=user)["variant"] == answers[user]["variant"]
    assert {shop.get("/popular", scenario="home")["variant"] for _ in range(30)} == {"a", "b"}


def test_rotation_sinks_what_this_user_ignored(shop, replica):
    def shown(user, on=shop):
        return on.get("/popular", scenario="home", user=user)

    shop.save_scenario("home", limit=4, rotate=1)
    usual, first = listed(shop.get("/popular", limit=12)), shown("ann")
    assert [listed(first), listed(shown("ann"))] == [usual[:4], usual[4:8]]
    assert listed(shown("bob")) == listed(shop.get("/popular", scenario="home")) == usual[:4]
    credited = {"timestamp": 1_300_000_000, "recommendation_id": first["recommendation_id"]}
    shop.post("/events", {"user": "ann", "item": usual[0], "type": "click", **credited})
    shop.send(("ann", usual[1], "view"), ("ann", usual[2], "impression"))
    shop.flush()
    assert listed(shown("ann", replica)) == usual[:2] + usual[8:10]
    shop.rate(("bob", usual[3], 5))
    assert listed(shown("bob")) == usual[3:7]

    shop.save_scenario("gentle", limit=1, rotate=0.001, candidates=["i0"])
    scores = [shop.get("/popular", scenario="gentle", user="ann")["items"][0]["score"] for _ in range(3)]
    assert scores == pytest.approx([scores[0] * 0.999**times for times in range(3)])


def test_rotation_goes_round_a_personal_list_and_keeps_pages_full(shop):
    shop.save_scenario("home", limit=5, rotate=1)
    left = shop.recommended("u0", limit=100)
    seen = [shop.recommended("u0", scenario="home") for _ in range(2 * len(left) // 5)]
    assert {len(page) for page in seen} == {5}
    times = Counter(item for page in seen for item in page)
    assert times.keys() == set(left)
    assert max(times.values()) <= 3


def test_users_whose_rotations_are_read_together_each_get_their_own(shop):
    shop.save_scenario("home", limit=2, rotate=1)
    users = [f"u{n}" for n in range(40)]
    first = {user: shop.recommended(user, scenario="home") for user in users[::2]}
    shop.send(*((user, first[user][0], "view") for user in users[::4]))
    shop.flush()

    rows = list(csv.DictReader(shop.get("/export/recommendations", scenario="home").text.splitlines()))
    exported = {user: [row["item"] for row in rows if row["user"] == user] for user in users}
    assert exported == {user: shop.recommended(user, scenario="home") for user in users}
    assert not any(first[user][1] in exported[user] for user in first)


def test_exploration_gives_new_items_their_share_within_the_rules(shop):
    shop.post("/items", [{"item": f"n{n}", "metadata": {"price": 100 * (n % 2)}} for n in range(20)])
    shop.save_scenario("home", explore=0.2, filter="price < 100")
    pages = [listed(shop.get("/popular", scenario="home")) for _ in range(15)]
    new = [[item for item in page if item[0] == "n"] for page in pages]
    assert {len(set(page)) for page in pages} == {10}
    assert {len(items) for items in new} == {2}
    assert 2 < len(explored := {item for items in new for item in items}) <= 10
    assert all(int(item[1:]) % 2 == 0 for item in explored)
    for explore in (0.2, 1):
        shop.save_scenario("home", explore=explore, filter="price < 100")
        paged = [entry["item"] for page in shop.pages("/popular", "items", scenario="home") for entry in page]
        assert len(paged) == len(set(paged)) == 50


def test_a_token_may_name_only_a_public_scenario_and_cannot_lift_its_filter(shop):
    def asked(status=200, **params):
        return shop.call("GET", "/popular", status=status, headers=token, params=params)

    token = {"authorization": "Bearer " + shop.post("/tokens", {"user": "u0"})["token"]}
    shop.save_scenario("private")
    shop.save_scenario("open", public=True, filter="price > 35", fields=["price"], variants=HALVES)
    assert asked(403, scenario="private")["code"] == "scenario_not_public"
    asked(403, scenario="open", filter="price < 5")
    asked(403, scenario="open", user="u1")
    answer = asked(scenario="open", candidates=["i1", "i38"])
    assert [entry["metadata"] for entry in answer["items"]] == [{"price": 38}]
    own = shop.get("/users/u0/again", scenario="open")["variant"]
    assert {asked(scenario="open")["variant"] for _ in range(10)} == {own}
