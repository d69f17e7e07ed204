"""Items that nobody described, such as a tracking bug's, in a shop with a catalogue."""

import time

import polars as pl
import pytest

import rankwise
from tests.service import listed, two_camps

ITEMS = [f"i{item}" for item in range(60)]
LISTS = (
    "/users/u59/recommendations",
    "/users/stranger/recommendations",
    "/popular",
    "/trending",
    "/items/i0/related",
    "/items/i0/neighbors",
    "/export/recommendations",
)
DESCRIPTIONS = [{"title": "Tea"}, {"tags": ["tea"]}, {"metadata": {"stock": 3}}, {"embedding": [1, 2]}]
BLANK = {"title": "", "tags": [], "metadata": None, "embedding": []}


def purchases():
    pairs = [(user, item) for user, item, _ in two_camps(items=60)]
    pairs += [(f"u{user}", "undefined") for user in range(50)]
    return [(user, item, "purchase", int(time.time()) - 60) for user, item in pairs]


def open_shop(service, described=ITEMS):
    """Each way of describing an item is needed to reach nine tenths."""
    service.configure(feedback="events")
    service.track(purchases())
    service.post("/items", [{"item": item, **BLANK} for item in ITEMS])
    service.post("/items", [{"item": item, **DESCRIPTIONS[at % 4]} for at, item in enumerate(described)])
    service.fit()


def lists_with(service, item):
    def text(path):
        reply = service.http.get(service.prefix + path, params={"limit": 100})
        assert reply.status_code == 200, reply.text
        return reply.text

    return tuple(path for path in LISTS if item in text(path))


def test_a_tracking_bugs_item_is_on_no_list_unless_the_setting_lets_it(service):
    open_shop(service)
    state = service.get()
    assert (state["catalogue_only"], state["catalogue_only_automatic"]) == (True, True)
    assert lists_with(service, "undefined") == ()
    assert "undefined" not in listed(service.get("/users/u0/again", limit=100))
    assert listed(service.get("/items/undefined/related"))

    state = service.configure(catalogue_only=False)
    assert (state["catalogue_only"], state["catalogue_only_automatic"]) == (False, False)
    assert state["up_to_date"]
    assert lists_with(service, "undefined") == LISTS

    assert service.configure(catalogue_only=None)["catalogue_only"]
    assert lists_with(service, "undefined") == ()


@pytest.mark.parametrize("description", DESCRIPTIONS)
def test_an_item_newer_than_the_fit_is_listed_while_it_is_described(service, description):
    open_shop(service)
    service.track([(f"u{user}", "new", "purchase") for user in range(40)])
    for change, expected in ((BLANK, False), (description, True), (BLANK, False)):
        service.post("/items", [{"item": "new", **change}])
        assert ("new" in listed(service.get("/trending", limit=100))) == expected


@pytest.mark.parametrize(("described", "expected"), [(55, True), (54, False)])
def test_a_fit_asks_for_nine_tenths_of_the_items_with_five_users(service, described, expected):
    service.track([(f"u{user}", f"rare{item}", "purchase") for user in range(4) for item in range(30)])
    open_shop(service, ITEMS[:described])
    assert service.get()["catalogue_only"] == expected


@pytest.mark.parametrize(("described", "expected"), [(50, True), (49, False)])
def test_a_fit_asks_for_fifty_described_items(service, described, expected):
    service.post("/items", [{"item": item, "title": item} for item in ITEMS[:described]])
    service.load(two_camps())
    assert service.get()["catalogue_only"] == expected


def test_the_setting_holds_before_a_fit_and_for_all_of_a_users_predictions(service):
    service.rate(*two_camps())
    service.post("/items", [{"item": "i1", "title": "Tea"}])
    assert service.configure()["catalogue_only"] is False
    service.configure(catalogue_only=True)
    assert service.recommended("stranger") == ["i1"]
    service.fit()
    assert list(service.predicted("stranger")) == ["i1"]


@pytest.mark.parametrize("setting", [None, True, False])
def test_the_library_follows_it(setting):
    frame = pl.DataFrame(purchases(), ["user", "item", "type", "timestamp"], orient="row")
    catalogue = pl.DataFrame({"item": ITEMS, "title": ITEMS})
    model = rankwise.fit(frame, catalogue, literal_ids=True, catalogue_only=setting)
    allowed = setting is False
    assert ("undefined" in model.recommend("u59", limit=100)["item"]) == allowed
    assert ("undefined" in model.neighbors(item="i0", limit=100)["item"]) == allowed
