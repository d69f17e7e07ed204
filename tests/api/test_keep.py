"""`keep`: a search result comes back whole, in a better order."""

import pytest

from tests.service import Client, listed, two_camps

SENT = ["new-b", "i1", "hidden", "i2", "new-a", "i3", "i4", "new-b", "i5", "i6"]
KNOWN = ["i1", "i2", "i3", "i4", "i5", "i6"]


@pytest.fixture
def shop(service):
    items = [{"item": f"i{n}", "title": f"Item {n}", "metadata": {"price": n}} for n in range(1, 40)]
    service.post("/items", [*items, {"item": "hidden", "title": "Secret", "tags": ["x"], "hidden": True}])
    service.load([*two_camps(), ("u0", "i2", 5)])
    return service


def kept(shop, **options):
    return shop.recommended("u0", **{"candidates": SENT, "keep": True} | options)


def test_every_candidate_that_passes_the_rules_comes_back_with_unknown_ones_last(shop):
    ranked = shop.recommended("u0", candidates=KNOWN, include_rated=True)
    assert sorted(ranked) == KNOWN
    assert "i2" not in shop.recommended("u0", candidates=SENT)
    assert kept(shop) == [*ranked, "new-b", "new-a"]
    assert kept(shop, exclude="new-b") == [*ranked, "new-a"]
    assert kept(shop, without_tag="x") == kept(shop)
    assert kept(shop, tag="x") == []
    assert sorted(kept(shop, filter="price < 3")) == ["i1", "i2"]
    assert kept(shop, candidates=["b", "a"]) == ["b", "a"]
    assert listed(shop.get("/items/i1/related", candidates=SENT, keep=True))[5:] == ["new-b", "new-a"]

    group = shop.post("/recommendations", {"users": ["u0", "u1"], "candidates": SENT, "keep": True})
    scores = [entry["score"] for entry in group["items"]]
    assert scores == sorted(scores, reverse=True)
    assert [len(entry["members"]) for entry in group["items"]] == [2] * 8

    shop.save_scenario("search", keep=True)
    assert shop.recommended("u0", scenario="search", candidates=SENT) == kept(shop)
    assert shop.recommended("u0", scenario="search") == shop.recommended("u0")
    assert "candidates" in shop.get("/popular", keep=True, status=422)["detail"]

    shop.configure(catalogue_only=True)
    assert kept(shop, candidates=["new-a", "i0", "i1", "new-b"]) == ["i1", "new-a", "i0", "new-b"]


def test_pages_hold_the_same_and_a_token_cannot_tell_hidden_from_unknown(shop):
    path = "/users/u0/recommendations"
    for candidates in (SENT, ["c", "b", "a"]):
        for limit in (1, 2, 3, 6, 7, 8):
            pages = list(shop.pages(path, "items", candidates=candidates, keep=True, limit=limit))
            assert [entry["item"] for page in pages for entry in page] == kept(shop, candidates=candidates)
            assert all(pages)
    shop.get(path, candidates=SENT, keep=True, cursor="1~-1", status=422)

    headers = {"authorization": f"Bearer {shop.post('/tokens', {'user': 'u0'})['token']}"}
    params = {"candidates": SENT, "keep": True, "without_tag": "x"}
    *_, unknown, hidden, _ = Client(shop.http).call("GET", path, params=params, headers=headers)["items"]
    assert hidden == unknown | {"item": "hidden"}
