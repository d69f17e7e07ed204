"""What the lists that everyone shares tell a browser token about other people."""

import pytest

from tests.service import Client, running_service

START, DAY = 1_700_000_000, 86_400
COUNTED = ["/popular", "/trending", "/trending?days=1", "/trending?days=30"]


@pytest.fixture
def shop(database, tmp_path):
    """Item n has n buyers."""
    with running_service(database, tmp_path) as service:
        service.track(
            (f"u{user}", f"i{item}", "purchase", START + 600 * user + item)
            for item in range(1, 24)
            for user in range(item)
        )
        yield service


def as_guest(shop, path, status=200):
    headers = {"authorization": f"Bearer {shop.post('/tokens', {})['token']}"}
    return Client(shop.http).call(
        "GET", f"{path}{'&' if '?' in path else '?'}limit=100", headers=headers, status=status
    )


def scores(answer):
    return [(entry["item"], entry["score"]) for entry in answer["items"]]


def test_counts_move_in_steps_of_five_users(shop):
    stepped = {f"i{item}": item // 5 * 5 for item in range(1, 24)}
    assert dict(scores(as_guest(shop, "/popular"))) == stepped
    shop.fit()
    for path in ("/popular", "/trending?days=30"):
        assert dict(scores(as_guest(shop, path))) == stepped
    assert dict(scores(shop.get("/popular", limit=100)))["i7"] == 7
    neighbors = as_guest(shop, "/items/i20/neighbors?min_support=1")["neighbors"]
    assert {each["id"]: each["support"] for each in neighbors}.items() <= stepped.items()
    assert min(each["support"] for each in neighbors) == 5


def test_one_order_changes_neither_the_counts_nor_their_order(shop):
    shop.fit()
    before = [scores(as_guest(shop, path)) for path in COUNTED]
    shop.track(("victim", item, "purchase", START + 600 * 12) for item in ("i1", "i3", "i6"))
    shop.fit()
    assert [scores(as_guest(shop, path)) for path in COUNTED] == before


def test_a_rare_item_shows_no_activity_however_few_items_there_are(database, tmp_path):
    with running_service(database, tmp_path) as shop:
        shop.track((f"u{n}", item, "purchase", START + n) for n in range(4) for item in ("rare", "private"))
        shop.post("/items", [{"item": "unsold"}, {"item": "other"}])
        shop.fit()
        for path in (
            *COUNTED,
            *(f"/items/rare/related?kind={kind}" for kind in ("similar", "together", "next")),
        ):
            found = dict(scores(as_guest(shop, path)))
            assert found["private"] == found["unsold"], path


def test_a_token_asks_for_whole_days(shop):
    shop.fit()
    assert as_guest(shop, "/trending?days=1.5", status=403)["code"] == "days_not_allowed"
    assert shop.get("/trending", days=1.5)["items"]
