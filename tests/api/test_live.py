"""Lists between fits. No worker runs, so whatever changes here comes from the live counts."""

from contextlib import ExitStack, closing
from functools import cache

import numpy as np
import pytest

from rankwise.loading import tails
from rankwise.store.database import Database
from tests.databases import empty_database
from tests.service import listed, running_service, two_camps

START, DAY = 1_700_000_000, 86_400
NOW = START + 40 * DAY
LISTS = [
    "/trending",
    "/trending?days=1",
    "/trending?days=45",
    "/popular",
    "/items/i1/related?kind=together",
    "/items/i1/related?kind=next",
    "/users/u3/recommendations",
    "/users/u3/again",
    "/users/stranger/recommendations",
]


def past(users=150, items=40):
    """Each user buys two items at a time, on a few of the 40 days before NOW."""
    random = np.random.default_rng(0)
    return [
        (f"u{user}", f"i{item}", "purchase", START + int(day) * DAY + 60 * user)
        for user in range(users)
        for day in random.choice(40, 4, replace=False)
        for item in random.choice(items, 2, replace=False)
    ]


def launch(buyers, item="launch", at=NOW):
    """Each buys the item with i1, and then its refill."""
    return [
        event
        for n, user in enumerate(buyers)
        for event in (
            (user, "i1", "purchase", at + n),
            (user, item, "purchase", at + n),
            (user, "refill", "purchase", at + n + 600),
        )
    ]


BUYERS = [f"u{n}" for n in range(100, 110)] + [f"new{n}" for n in range(12)]


@pytest.fixture(scope="module")
def fitted_url(tmp_path_factory, migrated_url):
    """Gives the URL of a database of some kind, in which the shop is loaded and fitted."""

    @cache
    def url_of(kind):
        folder = tmp_path_factory.mktemp("fitted")
        url = databases.enter_context(empty_database(kind, folder, like=migrated_url(kind)))
        with closing(Database(url)) as database, running_service(database, folder / "cache") as service:
            service.track(past())
            service.fit()
        return url

    with ExitStack() as databases:
        yield url_of


@pytest.fixture
def database_url(database_kind, tmp_path, fitted_url):
    """A copy, which is far quicker than a fit."""
    with empty_database(database_kind, tmp_path, like=fitted_url(database_kind)) as url:
        yield url


@pytest.fixture
def shop(service):
    return service


def scores(client, path, **options):
    answer = client.call("GET", f"{path}{'&' if '?' in path else '?'}limit=100", **options)
    return {entry["item"]: entry["score"] for entry in answer["items"]}


def all_lists(client):
    return {path: list(scores(client, path).items()) for path in LISTS}


def test_a_launch_trends_with_no_fit(shop):
    shop.call("PUT", "/models/pin", json={"version": 1})
    shop.track(launch(BUYERS))
    assert {"launch", "refill"} < set(listed(shop.get("/trending"))[:3])
    assert scores(shop, "/popular")["launch"] == scores(shop, "/trending?days=1")["launch"] == len(BUYERS)
    assert listed(shop.get("/items/i1/related", kind="together"))[0] == "launch"
    assert listed(shop.get("/items/launch/related", kind="together"))[0] == "i1"
    assert listed(shop.get("/items/launch/related", kind="next"))[0] == "refill"
    assert "launch" in shop.recommended("stranger", limit=3)
    assert "refill" in shop.recommended("u3")
    assert "launch" in listed(shop.get("/users/u100/again"))
    assert shop.get("/trending")["model_version"] == 1


@pytest.mark.parametrize("days", [0.001, 1, 7.5, 45])
def test_counts_of_users_are_what_a_fit_would_find(shop, days):
    again = [(f"u{n}", f"i{n % 40}", "purchase", NOW + 2 * DAY + n) for n in range(150)]
    late = [(f"u{n}", "i7", "purchase", NOW - 5 * DAY) for n in range(30)]
    returned = [("new0", "launch", "return", NOW + DAY)]
    shop.track(launch(BUYERS) + again + late + returned + [("u1", "seen", "view", NOW + DAY)])
    live = scores(shop, "/popular"), scores(shop, f"/trending?days={days}")
    shop.fit()
    assert live == (scores(shop, "/popular"), scores(shop, f"/trending?days={days}"))


def test_a_new_item_in_the_cart_is_offered_to_its_shopper_alone(shop):
    shop.track([("u3", "just in", "cart", NOW)])
    assert "just in" in shop.recommended("u3")
    assert "just in" not in shop.recommended("u4", limit=20)


def test_ratings_count_at_once_and_a_changed_rating_counts_once(service, replica):
    service = service.other("films")
    replica = replica.other("films")
    service.load(two_camps())
    service.rate(*((f"u{n}", "new", 4) for n in range(30)))
    assert listed(replica.get("/trending"))[0] == "new"
    assert "new" in replica.recommended("u45", limit=3)
    service.rate(*((f"u{n}", "new", 5) for n in range(10)))
    assert scores(replica, "/popular")["new"] == 30
    assert scores(replica, "/trending") == scores(service, "/trending")


def test_two_replicas_and_a_restarted_one_agree(shop, replica, database_url, tmp_path):
    writes = [
        lambda: shop.track(launch(BUYERS[:8])),
        lambda: replica.track(launch(BUYERS[8:], at=NOW - 100)),
        lambda: shop.track(
            [(None, "launch", "view", NOW + 5, "guest"), ("u101", "launch", "return", NOW + 900)]
        ),
        lambda: replica.delete("/users/u102/ratings/launch"),
        lambda: shop.delete("/users/new3"),
        lambda: replica.call("PUT", "/excluded-users/u104", status=204),
        lambda: shop.call("PUT", "/excluded-users/u105", status=204),
        lambda: shop.delete("/excluded-users/u104"),
        lambda: replica.post("/users/u7/merge", {"from": "new4"}),
        lambda: shop.upload(f"user,item,timestamp\nu9,launch,{NOW + 7}\nu9,i2,{NOW - 9 * DAY}\n"),
    ]
    for turn, write in enumerate(writes):
        write()
        all_lists(shop)
        if turn % 3 == 0:
            all_lists(replica)
    with closing(Database(database_url)) as own, running_service(own, tmp_path / "restarted") as restarted:
        assert all_lists(shop) == all_lists(replica) == all_lists(restarted)


@pytest.mark.parametrize("leave", ["erasure", "exclusion", "deletion"])
def test_a_user_who_goes_leaves_the_live_counts_at_once(shop, leave):
    shop.track(launch(BUYERS))
    shop.post("/items", [{"item": "secret"}])
    without = all_lists(shop)
    shop.track([("ann", item, "purchase", NOW + 3) for item in ("i1", "launch", "secret")])
    assert all_lists(shop) != without
    if leave == "erasure":
        shop.delete("/users/ann")
    elif leave == "exclusion":
        shop.call("PUT", "/excluded-users/ann", status=204)
    else:
        for item in ("i1", "launch", "secret"):
            shop.delete(f"/users/ann/ratings/{item}")
    assert all_lists(shop) == without


def test_filters_pages_and_reasons_hold_for_live_items(shop):
    shop.track([*launch(BUYERS), ("ann", "launch", "purchase", NOW + 700)])
    whole = shop.recommended("ann", limit=100)
    assert whole[0] == "refill"
    assert "launch" not in whole
    assert [
        e["item"] for page in shop.pages("/users/ann/recommendations", "items", limit=7) for e in page
    ] == whole

    own, strangers = (
        shop.get(f"/users/{user}/recommendations", candidates="refill", explain=True)["items"][0]
        for user in ("ann", "stranger")
    )
    assert strangers["reason"] == "trending"
    assert own["affinity"] > strangers["affinity"] + 0.5 > 1

    assert "refill" not in shop.recommended("ann", exclude="refill", limit=100)
    shop.call("PUT", "/items/refill", json={"hidden": True})
    assert not any("refill" in dict(found) for found in all_lists(shop).values())


def test_a_token_sees_live_counts_only_in_steps_of_five_users(shop):
    token = {"headers": {"authorization": f"Bearer {shop.post('/tokens', {})['token']}"}}
    shop.post("/items", [{"item": item} for item in ("launch", "refill", "unsold")])

    def shown():
        found = {path: scores(shop, path, **token) for path in LISTS[:6]}
        cart = shop.call(
            "POST", "/recommendations", json={"ratings": [{"item": "i1"}], "limit": 100}, **token
        )
        return found | {"cart": {entry["item"]: entry["score"] for entry in cart["items"]}}

    shop.track(launch(BUYERS[:4]))
    for path, found in shown().items():
        assert found["launch"] == found["unsold"], path
    shop.track(launch(BUYERS[4:13], at=NOW + 4))
    found = shown()
    assert found["/popular"]["launch"] == found["/trending?days=1"]["launch"] == 10
    assert found["/trending"]["launch"] > 0
    assert found["cart"]["launch"] > found["cart"]["unsold"]


def test_a_change_of_roles_is_followed_under_a_pin(shop):
    shop.call("PUT", "/models/pin", json={"version": 1})
    shop.configure(event_types={"tap": "purchase"})
    shop.track([(user, "launch", "tap", NOW) for user in BUYERS])
    assert scores(shop, "/popular")["launch"] == len(BUYERS)
    shop.configure(event_types={"tap": "ignore"})
    assert scores(shop, "/popular")["launch"] == 0


def test_past_its_bound_the_tail_keeps_the_latest_rows(shop, monkeypatch):
    monkeypatch.setattr(tails, "MAX_FRESH_ROWS", 100)
    for wave in range(5):
        shop.track([(f"w{wave}-{n}", f"wave{wave}", "purchase", NOW + 100 * wave + n) for n in range(40)])
        popular = scores(shop, "/popular")
        assert popular[f"wave{wave}"] == 40
        assert sum(count for item, count in popular.items() if item.startswith("wave")) <= 100
