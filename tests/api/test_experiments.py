"""A/B tests over HTTP: what is a click, what earns revenue, who wins, and how a test ends."""

import time

import pytest

from tests.service import listed, two_camps

HALVES = {"a": {"share": 0.5}, "b": {"share": 0.5}}
DAY = 86_400


@pytest.fixture
def shop(service):
    service.send(("seed", "tea"), ("seed", "jam"), ("seed", "ham"))
    service.save_scenario("home", public=True, candidates=["tea", "jam"], variants=HALVES)
    return service


def show(shop, user=None):
    """The variant of a list, and a click on it."""
    query = {"scenario": "home"} | ({"user": user} if user else {})
    answer = shop.get("/popular", **query)
    click = {"user": user, "item": "tea", "type": "click", "recommendation_id": answer["recommendation_id"]}
    return answer["variant"], click


def stats(shop, **params):
    shop.flush()
    return shop.get("/scenarios/home/stats", **params)


def totals(shop):
    variants = stats(shop)["variants"]
    return tuple(sum(variant[name] for variant in variants) for name in ("clicks", "purchases", "revenue"))


def sale(price=None, **more):
    return {"user": "ann", "item": "tea", "type": "purchase", "price": price} | more


def token_of(shop, **body):
    return {"authorization": "Bearer " + shop.post("/tokens", body)["token"]}


def test_a_variant_that_is_only_disliked_does_not_win(shop):
    shown = [show(shop, f"u{user}") for user in range(60)]
    for kind in ("dislike", "return"):
        shop.post("/events", [click | {"type": kind} for variant, click in shown if variant == "b"])
    assert totals(shop) == (0, 0, 0)
    assert stats(shop)["winner"] is None


def test_a_hated_rating_is_no_click(service):
    service.load(two_camps(20, 10))
    service.save_scenario("home")
    for rating, clicks in ((1, 0), (4, 1)):
        answer = service.get("/popular", scenario="home")
        row = {"user": "new", "item": listed(answer)[0], "rating": rating}
        service.post("/ratings", row | {"recommendation_id": answer["recommendation_id"]})
        assert totals(service)[0] == clicks


def test_an_item_that_was_not_on_the_list_earns_it_nothing(shop):
    _, click = show(shop, "ann")
    shop.post("/events", [click | {"item": "ham"}, click | sale(5, item="ham")])
    assert totals(shop) == (0, 0, 0)


@pytest.mark.parametrize("list_comes_first", [True, False])
@pytest.mark.parametrize(("days", "expected"), [(6.9, (1, 1, 9)), (7.1, (1, 0, 0))])
def test_a_purchase_with_no_id_is_credited_for_a_week_after_its_click(shop, list_comes_first, days, expected):
    _, click = show(shop, "ann")
    if list_comes_first:
        shop.flush()
    shop.post("/events", click | {"timestamp": time.time() - days * DAY})
    before_the_click = sale(100, timestamp=time.time() - 8 * DAY)
    shop.post(
        "/events", [sale(4.5, weight=2), before_the_click, sale(100, item="jam"), sale(100, user="bob")]
    )
    assert totals(shop) == expected


def test_a_purchase_goes_to_the_list_that_it_names_or_else_to_the_last_click(shop):
    clicks = []
    for name in ("first", "second"):
        shop.save_scenario("home", variants={name: {"share": 1}})
        clicks.append(show(shop, "ann")[1])
        shop.post("/events", clicks[-1])
    shop.post("/events", sale(2))
    shop.post("/events", clicks[0] | sale(30))
    assert {each["name"]: each["revenue"] for each in stats(shop)["variants"]} == {"first": 30, "second": 2}


def test_revenue_follows_retries_corrections_returns_and_deletions(shop):
    _, click = show(shop, "ann")
    for price in (10, 10, 8):
        shop.post("/events", click | sale(price, weight=3, id="line"))
        assert totals(shop) == (1, 1, 3 * price)
    shop.post("/events", sale(type="return", id="back"))
    (variant,) = [each for each in stats(shop)["variants"] if each["lists"]]
    assert variant["revenue_low"] < variant["revenue_per_user"] == 16 < variant["revenue_high"]
    shop.post("/events", sale(type="return", weight=5, id="back"))
    assert totals(shop) == (1, 1, 0)
    shop.delete("/users/ann/events/back")
    assert totals(shop) == (1, 1, 24)
    shop.delete("/users/ann/events/line")
    assert totals(shop) == (1, 1, 0)


def test_imported_orders_earn_revenue_and_an_undo_restores_their_prices(shop):
    shop.post("/events", show(shop, "ann")[1])
    today = time.strftime("%Y-%m-%d", time.gmtime())
    imports = []
    for price in (3, 5):
        imports.append(
            shop.upload(f"user,item,qty,date,cost\nann,tea,2,{today},{price}\n", price_column="cost")
        )
        assert totals(shop) == (1, 1, 2 * price)
    shop.call("DELETE", f"/imports/{imports[1]['id']}")
    assert (3,) in shop.events("ann", "price")
    assert totals(shop) == (1, 1, 6)
    shop.call("DELETE", f"/imports/{imports[0]['id']}")
    assert totals(shop) == (1, 0, 0)


def test_revenue_follows_a_merge_and_leaves_with_an_erasure(shop):
    shop.post("/events", [show(shop, "visitor")[1], show(shop, "bob")[1] | sale(1, user="bob", item="jam")])
    shop.post("/events", sale(7))
    assert totals(shop) == (2, 1, 1)
    shop.post("/users/ann/merge", {"from": "visitor"})
    assert totals(shop) == (2, 2, 8)
    shop.delete("/items/jam", purge=True)
    assert totals(shop) == (1, 1, 7)
    shop.delete("/users/ann")
    assert totals(shop) == (0, 0, 0)


def test_each_metric_has_its_own_winner(shop):
    for user in range(120):
        variant, click = show(shop, f"u{user}")
        if variant == "a":
            shop.post("/events", click | sale(1, user=f"u{user}"))
        elif user % 2:
            shop.post("/events", click | sale(50, user=f"u{user}"))
    named = [stats(shop, metric=metric)["winner"] for metric in ("clicks", "purchases", "revenue")]
    assert named == ["a", "a", "b"]


def test_one_user_who_reloads_cannot_sink_a_winner(shop):
    shown = [show(shop, f"u{user}") for user in range(60)]
    clicks = [click for variant, click in shown if variant == "b"]
    shop.post("/events", [*clicks, *[click for variant, click in shown if variant == "a"][:4]])
    for _ in range(600):
        show(shop, clicks[0]["user"])
    found = stats(shop)
    assert found["variants"][1]["click_rate"] < found["variants"][0]["click_rate"]
    assert found["winner"] == "b"


def test_guests_lists_are_counted_and_are_no_evidence(shop):
    for user in range(20):
        show(shop, f"u{user}")
    token = token_of(shop, user="seed")
    for variant, click in [show(shop) for _ in range(150)]:
        if variant == "b":
            shop.call("POST", "/events", json=click, headers=token)
    found = stats(shop)
    assert sum(variant["lists"] for variant in found["variants"]) == 170
    assert found["variants"][1]["clicks"] > 40
    assert (found["winner"], found["p_value"]) == (None, 1)


def test_new_shares_start_the_verdict_again_and_the_counts_go_on(shop):
    shop.save_scenario("home", variants={"a": {"share": 0.9}, "b": {"share": 0.1}})
    for user in range(100):
        show(shop, f"quiet{user}")
    first = stats(shop)["compared_since"]
    shop.save_scenario("home", variants={"b": {"share": 0.1}, "a": {"share": 0.9}}, public=True)
    assert stats(shop)["compared_since"] == first

    show(shop, "in a buffer")
    shop.save_scenario("home", variants=HALVES)
    assert stats(shop)["p_value"] is None
    shop.post("/events", [show(shop, f"keen{user}")[1] for user in range(100)])
    found = stats(shop)
    a, b = found["variants"]
    assert a["high"] < b["low"]
    assert (a["lists"] + b["lists"], found["winner"], found["p_value"]) == (201, None, 1)
    assert found["compared_since"] > first


def test_a_lead_that_would_pass_a_single_reading_is_not_enough(shop):
    shown = [show(shop, f"u{user}") for user in range(200)]
    for name, clicks in (("a", 10), ("b", 24)):  # Fisher's exact test has p < 0.05.
        shop.post("/events", [click for variant, click in shown if variant == name][:clicks])
    assert stats(shop)["could_be_chance"]


def test_concluding_gives_everyone_the_variant_and_keeps_the_statistics(shop):
    items = {"tea": (1, "x"), "jam": (2, "x"), "ham": (3, "y"), "oil": (4, "z"), "rye": (5, "w")}
    shop.post("/items", [{"item": item, "metadata": {"n": n, "brand": b}} for item, (n, b) in items.items()])
    shared = {"filter": "n = 1 OR n > 2", "boost": [{"when": "n = 3", "by": 2}], "max_per": {"brand": 1}}
    own = {"filter": "n < 5", "boost": [{"when": "n = 4", "by": 9}], "max_per": {"brand": 3}, "limit": 4}
    shop.save_scenario("home", **shared, limit=1, variants=HALVES | {"b": own | {"share": 0.5}})
    shown = [show(shop, f"u{user}") for user in range(60)]
    clicks = [click for variant, click in shown if variant == "b"]
    shop.post("/events", clicks)
    before = stats(shop)
    of_b = shop.get("/popular", scenario="home", user=clicks[0]["user"])

    assert shop.post("/scenarios/home/conclude", {"variant": "c"}, status=422)["code"] == "unknown_variant"
    saved = shop.post("/scenarios/home/conclude", {"variant": "b"})
    assert saved == shop.get("/scenarios/home")
    assert (saved["variants"], saved["max_per"], len(saved["boost"])) == ({}, {"brand": 1}, 2)
    for user in range(5):
        assert shop.get("/popular", scenario="home", user=user)["items"] == of_b["items"]
    after = stats(shop)
    assert [(each["name"], each["clicks"]) for each in after["variants"]] == [
        ("default", 0),
        ("a", 0),
        ("b", len(clicks)),
    ]
    assert (after["winner"], after["compared_since"]) == ("b", before["compared_since"])
