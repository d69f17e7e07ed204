"""Lists follow the clock of the people on a site, however their rows are stamped."""

import pytest

from tests.behaviour.lists import chosen, everyones_lists, load, now_and_after_a_fit, top, write
from tests.behaviour.logs import DAY, NOW, SHOP, SMALL_SITES, Row

YEARS_LATER = NOW + 800 * DAY
RARE = [f"toys-{place}" for place in range(15, 20)]


def test_an_order_whose_lines_are_stamped_a_microsecond_apart_is_one_visit(open_site):
    service = open_site(SHOP)
    stamped = service.other("stamped")
    load(stamped, SHOP, [row._replace(time=row.time + at % 100 / 1e6) for at, row in enumerate(SHOP.rows)])
    assert chosen(stamped)["ordered"]
    assert everyones_lists(stamped) == everyones_lists(service)


def counted(service, days):
    return {entry["item"] for entry in service.get("/trending", days=days)["items"] if entry["score"] > 0}


@pytest.mark.parametrize("site", SMALL_SITES, ids=str)
def test_a_window_holds_todays_sales_and_not_an_old_logs(open_site, site):
    service = open_site(site)
    write(service, [Row(f"u{user}", RARE[user % 5], site.like, YEARS_LATER + user) for user in range(25)])
    for when in now_and_after_a_fit(service):
        assert counted(service, days=7) == set(RARE), when


def test_a_window_holds_todays_views_if_the_orders_are_old(open_site):
    service = open_site(SHOP)
    views = [
        Row(f"visitor{user}", RARE[(user + step) % 5], "view", YEARS_LATER + 100 * user + step)
        for user in range(30)
        for step in range(2)
    ]
    write(service, views)
    for when in now_and_after_a_fit(service):
        assert counted(service, days=14) == set(RARE), when


def test_a_window_is_not_emptied_by_visitors_who_count_for_nothing(open_site):
    service = open_site(SHOP)
    write(service, [Row(f"visitor{user}", RARE[user % 5], "view", YEARS_LATER + user) for user in range(30)])
    for when in now_and_after_a_fit(service):
        assert counted(service, days=14), when


def test_one_users_late_date_does_not_move_the_window(open_site):
    service = open_site(SHOP)
    before = top(service, "/trending", days=7)
    write(service, [Row("early bird", "toys-19", "purchase", YEARS_LATER)])
    for when in now_and_after_a_fit(service):
        assert top(service, "/trending", days=7) == before, when
