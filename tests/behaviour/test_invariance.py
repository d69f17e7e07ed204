"""What must not change: a list, when the same rows come in another order or under other ids."""

import random
import zlib

import pytest

from tests.behaviour.lists import (
    PANEL,
    RELATED_KINDS,
    everyones_lists,
    fame,
    load,
    share_of,
    shares_kept,
    top,
    write,
)
from tests.behaviour.logs import GENRES, NOW, SITES, SMALL_SITES, START, Row


def shuffled(rows):
    return random.Random(0).sample(rows, len(rows))


@pytest.mark.parametrize("site", SITES, ids=str)
def test_users_get_their_own_genre_and_a_newcomer_gets_well_known_items(open_site, site):
    """Lists that were nonsense to begin with would pass every test of what must not change."""
    service = open_site(site)
    lists = everyones_lists(service)
    shares = [share_of(GENRES[user % len(GENRES)], own) for user, own in enumerate(lists["personal"])]
    assert sum(shares) / PANEL > 0.7
    for kind in RELATED_KINDS:
        assert share_of("tea", lists[kind][0]) >= 0.7, kind
    assert fame(service, lists["newcomer"][0]) > 1.2


@pytest.mark.parametrize("site", SMALL_SITES, ids=str)
def test_the_order_of_arrival_changes_no_fitted_list(open_site, site):
    service = open_site(site)
    other = service.other("shuffled")
    load(other, site, shuffled(site.rows))
    assert everyones_lists(other) == everyones_lists(service)


@pytest.mark.parametrize("site", SMALL_SITES, ids=str)
def test_the_order_of_arrival_changes_no_live_list(open_site, site):
    """Lists are asked for between the writes, so that late rows have to be counted in among the others."""
    later = [Row(f"later-{row.user}", row.item, row.kind, NOW + row.time - START) for row in site.rows[:300]]
    found = []
    for rows in (later, shuffled(later)):
        service = open_site(site)
        for first in range(0, len(rows), 100):
            write(service, rows[first : first + 100])
            top(service, "/trending")
        found.append(everyones_lists(service))
    assert min(shares_kept(*found).values()) >= 0.9


def alias(name):
    return f"{zlib.crc32(name.encode()):x}"


@pytest.mark.parametrize("site", SMALL_SITES, ids=str)
def test_renamed_ids_change_only_the_order_of_close_items(open_site, site):
    """Names decide the order of a fit's rows, and so its random draws and its ties."""
    service = open_site(site)
    other = service.other("renamed")
    rows = [row._replace(user=alias(row.user), item=alias(row.item)) for row in site.rows]
    load(other, site, rows, [entry | {"item": alias(entry["item"])} for entry in site.catalogue])

    users = [f"u{user}" for user in range(PANEL)]
    before = {"personal": [[alias(item) for item in service.recommended(user)] for user in users]}
    after = {"personal": [other.recommended(alias(user)) for user in users]}
    assert shares_kept(before, after)["personal"] >= 0.8
    for path in ("/popular", "/trending"):
        old, new = ([entry["score"] for entry in each.get(path)["items"]] for each in (service, other))
        assert new == pytest.approx(old, rel=0.01)
