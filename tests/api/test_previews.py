"""A preview is the list that would be served, and leaves no trace."""

import pytest

from tests.service import listed, two_camps

SHARED = {
    "limit": 7,
    "filter": "price < 36",
    "boost": [{"when": "price < 10", "by": 3}],
    "fields": ["price"],
    "kind": "together",
    "rotate": 0.5,
}
VARIANTS = {
    "plain": {"share": 0.34},
    "cheap": {"share": 0.33, "filter": "price > 2", "boost": [{"when": "price < 20", "by": 2}], "limit": 4},
    "varied": {"share": 0.33, "diversity": 0.4, "max_per": {"brand": 1}, "rank_by": "similar_users"},
}


@pytest.fixture
def shop(service):
    service.post("/items", [{"item": f"i{n}", "metadata": {"price": n, "brand": n % 4}} for n in range(40)])
    service.load(two_camps())
    return service


def preview(shop, row, status=200, **body):
    return shop.post("/preview", {"row": {"scenario": "home", **row}, **body}, status=status)


def scored(answer):
    return [(entry["item"], entry["score"], entry["metadata"]) for entry in answer["items"]]


def test_every_variant_of_every_list_is_previewed_as_it_is_served(shop):
    """Each list is rotated by those that the user was served before it."""
    draft = SHARED | {"variants": VARIANTS}
    unsaved = preview(shop, {"list": "recommendations"}, user="u0", draft=draft)
    shop.save_scenario("home", **draft)
    assert preview(shop, {"list": "recommendations"}, user="u0") == unsaved

    users = {preview(shop, {"list": "popular"}, user=f"u{n}")["variant"]: f"u{n}" for n in range(20)}
    assert users.keys() == VARIANTS.keys()
    for variant, user in users.items():
        for row, path in [
            ({"list": "recommendations"}, f"/users/{user}/recommendations"),
            ({"list": "again"}, f"/users/{user}/again"),
            ({"list": "related", "item": "i2"}, "/items/i2/related"),
            *(({"list": chart}, f"/{chart}") for chart in ("trending", "popular", "top-rated")),
        ]:
            saved = preview(shop, row, user=user)
            assert preview(shop, row, user=user, draft=draft, variant=variant) == saved
            served = shop.get(path, scenario="home", **({} if user in path else {"user": user}))
            assert served["items"]
            assert (scored(saved), saved["variant"]) == (scored(served), served["variant"])


def test_a_preview_marks_boosts_and_rotation_and_is_not_logged(shop):
    shop.save_scenario("home", **SHARED, variants=VARIANTS)
    asked = {"row": {"list": "popular", "limit": 40}, "user": "u0"}
    first = preview(shop, **asked, variant="cheap")
    boosts = {entry["metadata"]["price"]: entry["boost"] for entry in first["items"]}
    assert boosts == {price: 6 if price < 10 else 2 if price < 20 else 1 for price in boosts}
    assert set(boosts.values()) == {1, 2, 6}
    assert preview(shop, **asked, variant="cheap") == first

    shown = listed(shop.get("/popular", scenario="home", user="u0", limit=2))
    rotated = {entry["item"]: entry["rotation"] for entry in preview(shop, **asked)["items"]}
    assert {rotated[item] for item in rotated.keys() & set(shown)} == {0.5}
    assert {rotated[item] for item in rotated.keys() - set(shown)} == {1}

    kept = {"list": "popular", "candidates": ["i3", "unknown"], "keep": True, "boost": SHARED["boost"]}
    assert [entry["boost"] for entry in preview(shop, kept, draft={})["items"]] == [3, 1]


def test_a_refusal_names_the_rule_at_fault(shop):
    boosts = [{"when": "price > 1", "by": 2}, {"when": "prise > 1", "by": 2}]
    draft = {"variants": {"b": {"share": 1, "boost": boosts}}}
    for row, body, start in [
        ({}, {"draft": draft}, "body.draft.variants.b.boost[1].when: At character 1"),
        ({"filter": "price <"}, {"draft": {}}, "body.row.filter: At character 8"),
        ({}, {"draft": {}, "variant": "b"}, "The scenario has no variant 'b'"),
        ({"scenario": None}, {"draft": {}}, "body: `draft` and `variant` need a `scenario`"),
    ]:
        assert preview(shop, {"list": "popular", **row}, status=422, **body)["detail"].startswith(start)
