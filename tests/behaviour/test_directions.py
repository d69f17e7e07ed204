"""Which way an answer must move, when a user says more of what they want."""

import pytest

from tests.behaviour.lists import (
    guest_list,
    mean_place,
    now_and_after_a_fit,
    share_of,
    top,
    whole_list,
    write,
)
from tests.behaviour.logs import DAY, LARGER_SHOP, NOW, SHOP, SITES, START, Row, described

SHOPS = [SHOP, LARGER_SHOP]


def names(entries):
    return [entry["item"] for entry in entries]


@pytest.mark.parametrize("site", SHOPS, ids=str)
def test_what_a_customer_buys_every_time_leads_again(open_site, site):
    """Nobody else has ever bought anything twice, and the customer's other items are the best-sellers."""
    service = open_site(site)
    service.post("/items", [described("milk-0")])
    others = [f"{genre}-{place}" for place in range(5) for genre in ("tea", "toys", "tools", "garden")][:19]
    visits = [START + (20 + 7 * visit) * DAY for visit in range(6)]
    write(service, [Row("regular", "milk-0", "purchase", time) for time in visits])
    write(
        service,
        [Row("regular", item, "purchase", visits[at % 6]) for at, item in enumerate(others + others[:5])],
    )
    for when in now_and_after_a_fit(service):
        again = top(service, "/users/regular/again", limit=20)
        assert again[0] == "milk-0", when
        assert set(again[1:6]) == set(others[:5]), when


@pytest.mark.parametrize("site", SHOPS, ids=str)
def test_each_repeat_raises_an_item_in_again(open_site, site):
    service = open_site(site)
    item = top(service, "/users/u0/again", limit=100)[-1]
    places = []
    for repeat in range(4):
        places.append(top(service, "/users/u0/again", limit=100).index(item))
        write(service, [Row("u0", item, "purchase", NOW + repeat * DAY)])
    assert places == sorted(places, reverse=True)
    assert places[-1] == 0


@pytest.mark.parametrize("site", SITES, ids=str)
def test_a_like_raises_its_genre_and_a_dislike_lowers_it(open_site, site):
    service = open_site(site)
    liked = [f"romance-{place}" for place in range(1, 4)]
    disliked = [f"horror-{place}" for place in range(1, 8)]
    tea_fan = site.fans("tea")[0]
    horror_fan = site.fans("horror")[0]
    romance_before = mean_place(
        "romance", [item for item in whole_list(service, tea_fan) if item not in liked]
    )
    horror_before = share_of("horror", service.recommended(horror_fan, exclude=disliked))
    hit_before = whole_list(service, "squeamish").index("horror-0")

    write(service, [Row(tea_fan, item, site.like, NOW + at) for at, item in enumerate(liked)])
    for user in (horror_fan, "squeamish"):
        write(service, [Row(user, item, site.dislike, NOW + at) for at, item in enumerate(disliked)])
    for when in now_and_after_a_fit(service):
        assert mean_place("romance", whole_list(service, tea_fan)) < 0.7 * romance_before, when
        assert share_of("horror", service.recommended(horror_fan)) < horror_before, when
        assert whole_list(service, "squeamish").index("horror-0") >= hit_before + 10, when
        assert share_of("horror", service.recommended("squeamish")) == 0, when


@pytest.mark.parametrize("site", SITES, ids=str)
def test_a_guests_three_romances_bring_romances_while_a_horror_film_is_all_the_rage(open_site, site):
    service = open_site(site)
    rage = f"horror-{site.genre_size - 1}"
    write(service, [Row(f"u{user}", rage, site.like, NOW + user) for user in range(site.users // 5)])
    sent = {f"romance-{place}": 5 if site.has_ratings else None for place in (2, 4, 6)}
    for when in now_and_after_a_fit(service):
        assert top(service, "/trending")[0] == rage, when
        entries = guest_list(service, sent, explain=True)
        assert share_of("romance", names(entries)) >= 0.8, when
        for entry in entries:
            if entry["item"] == rage:
                assert (entry["reason"], entry["because"]) == ("trending", []), when


@pytest.mark.parametrize("site", [site for site in SITES if site.has_ratings], ids=str)
def test_a_guests_seven_hated_horror_films_sink_the_best_known_one(open_site, site):
    service = open_site(site)
    before = names(guest_list(service, {}, limit=1000))
    after = names(guest_list(service, {f"horror-{place}": 1 for place in range(1, 8)}, limit=1000))
    assert after.index("horror-0") >= before.index("horror-0") + 10
    assert share_of("horror", after[:10]) == 0


def assert_stands_among_teas(service, site, item, when):
    assert share_of("tea", top(service, f"/items/{item}/related")) >= 0.8, when
    neighbors = service.get(f"/items/{item}/neighbors")["neighbors"]
    assert share_of("tea", [neighbor["id"] for neighbor in neighbors]) >= 0.7, when
    cart = guest_list(service, {item: 5 if site.has_ratings else None})
    assert share_of("tea", names(cart)) >= 0.7, when


def place_for_tea_fans(service, site, item):
    places = [whole_list(service, user).index(item) for user in site.fans("tea")[:8]]
    return sum(places) / len(places)


@pytest.mark.parametrize("site", SITES, ids=str)
def test_its_first_view_does_not_sink_a_new_item(open_site, site):
    """One item is viewed by a guest who does nothing else, and one by a gardener."""
    service = open_site(site)
    new_items = "tea-new", "tea-newer"
    service.post("/items", [described(item) for item in new_items])
    before = {item: place_for_tea_fans(service, site, item) for item in new_items}
    write(
        service,
        [Row(None, "tea-new", "view", NOW, "guest"), Row(site.fans("garden")[0], "tea-newer", "view", NOW)],
    )
    for when in now_and_after_a_fit(service):
        for item in new_items:
            assert place_for_tea_fans(service, site, item) <= 1.5 * before[item] + 3, (when, item)
            assert_stands_among_teas(service, site, item, (when, item))


def test_one_visitors_unknown_items_do_not_sink_a_new_one(open_site):
    service = open_site(SHOP)
    service.post("/items", [described("tea-new")])
    before = place_for_tea_fans(service, SHOP, "tea-new")
    unknown = [Row("vandal", f"unknown-{at}", "view", NOW + at) for at in range(300)]
    write(service, [Row(SHOP.fans("garden")[0], "tea-new", "view", NOW - 20 * DAY), *unknown])
    service.fit()
    assert place_for_tea_fans(service, SHOP, "tea-new") <= 1.5 * before + 3
    assert_stands_among_teas(service, SHOP, "tea-new", "after a fit")


def test_a_visitor_who_counts_for_nobody_else_still_gets_a_list_that_follows_their_view(open_site):
    service = open_site(SHOP)
    write(service, [Row("visitor", "toys-3", "view", NOW)])
    for when in now_and_after_a_fit(service):
        assert share_of("toys", service.recommended("visitor")) >= 0.5, when
