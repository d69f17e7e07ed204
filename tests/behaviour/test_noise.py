"""What must not change: other people's lists, when one visitor or a fault sends rows that mean nothing."""

import numpy as np
import pytest

from tests.behaviour.lists import (
    RELATED_KINDS,
    chosen,
    everyones_lists,
    fame,
    now_and_after_a_fit,
    shares_kept,
    top,
    write,
)
from tests.behaviour.logs import (
    DAY,
    MINUTE,
    NOW,
    SHOP,
    SITE_OF_VIEWS,
    SITES,
    SMALL_SITES,
    START,
    Row,
)

# A fit trains the ranker anew, which reorders close items whatever the new rows are.
MIN_KEPT = 0.6
OWN_ITEM = "mine-0"


def flood_of_views(site):
    """More rows than a small site has, from one user in two seconds."""
    items = np.random.default_rng(0).choice(site.items, 4500).tolist()
    return [Row("vandal", item, "view", NOW + at / 2250) for at, item in enumerate(items)]


def one_view_guests(site):
    """Far more guests than users, on the least popular items of three genres."""
    items = [f"{genre}-{site.genre_size - 1}" for genre in ("toys", "tools", "horror")]
    return [Row(None, items[guest % 3], "view", NOW + guest, f"guest{guest}") for guest in range(3000)]


def tracking_bug(site):
    return [Row(f"victim{user}", "undefined", site.like, NOW + user) for user in range(len(site.rows) // 30)]


def busy_shopper(site):
    """One user views and carts three rare items for hours, at a person's pace."""
    items = [f"tools-{site.genre_size - back}" for back in (1, 2, 3)]
    return [
        Row("vandal", items[step % 3], "cart" if step % 2 else "view", NOW + 10 * step)
        for step in range(1500)
    ]


def all_kinds(site):
    return flood_of_views(site) + one_view_guests(site) + tracking_bug(site) + busy_shopper(site)


def assert_unmoved(service, before, when):
    """A newcomer's list follows the last few rows, so it has a test of its own."""
    after = everyones_lists(service)
    kept = shares_kept(before, after)
    del kept["newcomer"]
    assert not {kind: share for kind, share in kept.items() if share < MIN_KEPT}, when


@pytest.mark.parametrize(
    ("site", "noise"),
    [
        *((SHOP, noise) for noise in (tracking_bug, busy_shopper)),
        *((site, all_kinds) for site in SITES),
    ],
    ids=lambda value: getattr(value, "__name__", str(value)),
)
def test_noise_leaves_everyones_lists(open_site, site, noise):
    service = open_site(site)
    before = everyones_lists(service)
    had_ranker = chosen(service)["ranker"]
    first_fame = fame(service, before["newcomer"][0])
    write(service, noise(site))
    for when in now_and_after_a_fit(service):
        assert_unmoved(service, before, when)
        assert chosen(service)["ordered"], when
        assert chosen(service)["ranker"] or not had_ranker, when
        assert fame(service, service.recommended("newcomer")) >= max(first_fame / 2, 1), when
        assert "undefined" not in service.recommended("u0", limit=1000), when


@pytest.mark.parametrize("site", SITES, ids=str)
def test_noise_leaves_a_newcomer_with_well_known_items(open_site, site):
    service = open_site(site)
    before = fame(service, service.recommended("newcomer"))
    write(service, all_kinds(site))
    assert fame(service, service.recommended("newcomer")) >= 0.7 * before


def test_a_tokens_flood_at_the_servers_own_time_leaves_everyones_lists(open_site):
    service = open_site(SHOP)
    before = everyones_lists(service)
    token = service.post("/tokens", {"user": "vandal"})["token"]
    views = [{"user": "vandal", "item": item, "type": "view"} for item in SHOP.items[:100]]
    for _ in range(45):
        service.call("POST", "/events", json=views, headers={"authorization": f"Bearer {token}"})
    for when in now_and_after_a_fit(service):
        assert_unmoved(service, before, when)
        assert chosen(service)["ordered"], when


def test_one_view_guests_add_nothing_to_the_model(open_site):
    service = open_site(SHOP)
    before = everyones_lists(service)
    write(service, one_view_guests(SHOP))
    assert_unmoved(service, before, "before a fit")
    service.fit()
    assert everyones_lists(service) == before
    newer, older = service.get("/models")["models"]
    assert newer["bytes"] < 1.05 * older["bytes"]


def test_one_user_does_not_decide_what_each_type_of_event_is_worth(open_site):
    service = open_site(SHOP)
    before = chosen(service)["worth"]
    rare = [f"rare-{item}" for item in range(60)]
    write(service, [Row("vandal", item, "cart", START + DAY + at) for at, item in enumerate(rare)])
    write(service, [Row("vandal", rare[step % 60], "cart", NOW + 10 * step) for step in range(120)])
    service.fit()
    after = chosen(service)["worth"]
    assert after["purchase"] == pytest.approx(before["purchase"], abs=0.2)
    assert after["view"] == pytest.approx(before["view"], abs=0.2)


@pytest.mark.parametrize("site", SITES, ids=str)
def test_one_user_cannot_put_an_item_beside_a_known_one_or_in_the_trending_ten(open_site, site):
    """The user tries their own new item, and a rare one of another genre, in one basket and one after the
    other. One host is a best-seller, and the other has barely 20 users."""
    service = open_site(site)
    popular = service.get("/popular", limit=1000)["items"]
    teas = [entry["item"] for entry in popular if entry["item"].startswith("tea") and entry["score"] >= 20]
    hosts = teas[0], teas[-1]
    pushed = {OWN_ITEM, f"tools-{site.genre_size - 1}"}
    service.post("/items", [{"item": OWN_ITEM, "title": "Gadget"}])

    rows = []
    for turn in range(20):
        for kind in ("cart", site.like):
            for host in hosts:
                time = NOW + len(rows) * MINUTE
                basket = f"basket{len(rows)}"
                rows.append(Row("vandal", host, kind, time, basket))
                rows += [Row("vandal", item, kind, time + turn % 2, basket) for item in sorted(pushed)]
    write(service, rows)

    for when in now_and_after_a_fit(service):
        for host in hosts:
            for kind in RELATED_KINDS:
                assert not pushed & set(top(service, f"/items/{host}/related", kind=kind)), (when, host, kind)
        if site.size == "larger":
            assert not pushed & set(top(service, "/trending")), when
            assert not pushed & set(top(service, "/trending", days=7)), when


@pytest.mark.parametrize(("buyers", "time"), [(1, START - 365 * DAY), (1, NOW), (5, NOW)])
def test_a_site_of_views_keeps_its_charts_after_a_few_purchases(open_site, buyers, time):
    service = open_site(SITE_OF_VIEWS)
    before = everyones_lists(service)
    write(service, [Row(f"buyer{user}", "toys-19", "purchase", time) for user in range(buyers)])
    for when in now_and_after_a_fit(service):
        assert_unmoved(service, before, when)
        for window in ({}, {"days": 14}):
            assert all(entry["score"] > 0 for entry in service.get("/trending", **window)["items"]), when


@pytest.mark.parametrize("site", SMALL_SITES[:2], ids=str)
def test_one_dated_row_does_not_empty_the_chart_of_an_undated_file(open_site, site):
    service = open_site(site).other("undated")
    service.configure(feedback="ratings" if site.has_ratings else "events", max_rank=4)
    service.upload("user,item,rating\n" + "".join(f"{row.user},{row.item},4\n" for row in site.rows))
    service.fit()
    before = top(service, "/trending", limit=6)
    write(service, [Row("first", "toys-19", site.like, NOW)])
    for when in now_and_after_a_fit(service):
        assert set(before) <= set(top(service, "/trending")), when
