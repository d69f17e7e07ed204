"""A reason is fit to show: it names an item only if that item led there."""

import pytest

from tests.behaviour.lists import PANEL, now_and_after_a_fit, share_of, write
from tests.behaviour.logs import NOW, SITES, SMALL_SITES, Row, described, genre_of


def explained(service, user, **params):
    return service.get(f"/users/{user}/recommendations", explain=True, **params)["items"]


@pytest.mark.parametrize("site", SITES, ids=str)
def test_the_items_named_are_the_users_own_and_of_the_listed_items_kind(open_site, site):
    service = open_site(site)
    first_is_alike = []
    for user in (f"u{number}" for number in range(PANEL)):
        own = {row.item for row in site.rows if row.user == user}
        hated = {row.item for row in site.rows if row.user == user and row.kind == 1}
        for entry in explained(service, user):
            named = [reason["item"] for reason in entry["because"]]
            assert set(named) <= own - hated - {entry["item"]}
            assert all(round(reason["share"], 2) > 0 for reason in entry["because"])
            assert bool(named) == (entry["reason"] == "history") or entry["reason"] == "content"
            if named:
                first_is_alike.append(genre_of(named[0]) == genre_of(entry["item"]))
    assert len(first_is_alike) > 3 * PANEL
    assert sum(first_is_alike) / len(first_is_alike) > 0.85

    for entry in explained(service, "newcomer", limit=5):
        assert (entry["reason"], entry["because"]) == ("trending", [])


@pytest.mark.parametrize("site", SMALL_SITES, ids=str)
def test_a_viewed_item_and_a_new_one_say_so(open_site, site):
    service = open_site(site)
    service.post("/items", [described("tea-new")])
    write(service, [Row("ann", "tea-0", site.like, NOW), Row("ann", "tea-5", "view", NOW + 60)])
    for when in now_and_after_a_fit(service):
        entries = {entry["item"]: entry for entry in explained(service, "ann", limit=30)}
        assert (entries["tea-5"]["reason"], entries["tea-5"]["because"]) == ("viewed", []), when
        assert entries["tea-new"]["reason"] == "content", when
        assert share_of("tea", [reason["item"] for reason in entries["tea-new"]["because"]]) == 1, when
