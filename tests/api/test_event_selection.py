import csv

import pytest

from rankwise.store import changes, selection
from tests.service import listed

MAY_1 = 1_777_593_600
DAY = 86_400


@pytest.fixture
def shop(service):
    service.send(
        ("a", "x", "view", 1, MAY_1, "s", "1"),
        ("a", "y", "buy", 1, MAY_1 + DAY, "s", "2"),
        ("b", "x", "buy", 1, MAY_1 + 2 * DAY, "t", "3"),
        (None, "y", "view", 1, MAY_1 + DAY, "t", "4"),
    )
    service.upload("user,item,event_id\nb,y,5\n")
    return service


def ids(shop):
    rows = csv.DictReader(shop.get("/export/events").text.splitlines())
    return "".join(sorted(row["id"] for row in rows))


@pytest.mark.parametrize(
    ("conditions", "left"),
    [
        ({"from": "2026-05-02", "to": MAY_1 + 2 * DAY}, "135"),
        ({"to": "2026-05-02T02:00:00 02:00"}, "2345"),  # as an unescaped + arrives
        ({"item": "y", "type": "VIEW"}, "1235"),
        ({"session": "t"}, "125"),
        ({"user": "b"}, "124"),
        ({"guests": True}, "1235"),
        ({"user": "nobody"}, "12345"),
    ],
)
def test_a_selection_is_counted_and_then_deleted(shop, conditions, left):
    expected = {"deleted": 5 - len(left)}
    assert shop.delete("/events", status=200, dry_run=True, purge=True, **conditions) == expected
    assert ids(shop) == "12345"
    assert shop.delete("/events", status=200, purge=True, **conditions) == expected
    assert (ids(shop), shop.get()["events"]) == (left, len(left))


def test_a_doubtful_request_deletes_nothing(shop):
    for query in (
        {"user": "a"},
        {"purge": True},
        {"purge": True, "guests": False},
        {"purge": True, "user": ""},
        {"purge": True, "from": "20260502"},
        {"purge": True, "from": "2026-05-02T00:00:00"},
        {"purge": True, "from": "2026-05-02", "to": "2026-05-02"},
        {"dry_run": True, "user": "a", "id": "1"},
        {"id": "1"},
    ):
        shop.delete("/events", status=422, **query)
    assert ids(shop) == "12345"


def test_a_token_neither_deletes_nor_counts_a_selection(shop):
    headers = {"authorization": f"Bearer {shop.post('/tokens', {'user': 'a'})['token']}"}
    for query in (
        "user=a&purge=true",
        "user=a&dry_run=true",
        "item=x&dry_run=true",
        "guests=true&purge=true",
    ):
        assert shop.call("DELETE", f"/events?{query}", status=403, headers=headers)["code"] == "key_required"
    assert ids(shop) == "12345"


def test_the_live_counts_follow_and_a_fit_is_due(shop):
    shop.configure(fit_every_hours=24)
    fit = shop.fit()
    shop.send(*((f"bot{n}", "x", "buy", 1, None, "bots") for n in range(9)))
    shop.send(*((f"fan{n}", "y", "buy") for n in range(4)))
    assert listed(shop.get("/popular")) == ["x", "y"]
    tomorrow = shop.get()["next_fit_at"]
    shop.delete("/events", status=200, session="bots", purge=True)
    assert listed(shop.get("/popular")) == ["y", "x"]
    assert fit["created_at"] < shop.get()["next_fit_at"] < tomorrow


def test_a_worker_finishes_a_deletion_and_spares_later_events(shop, monkeypatch):
    monkeypatch.setattr("rankwise.store.user_runs.ROWS_PER_RUN", 1)
    steps = [changes.delete_where]
    with monkeypatch.context() as patch:
        patch.setattr(changes, "delete_where", lambda *arguments: steps.pop()(*arguments))
        shop.delete("/events", status=500, item="y", purge=True)
    shop.send(("b", "y", "buy", 1, None, None, "6"))
    assert ids(shop) == "13456"
    selection.resume_abandoned(shop.database, lease_seconds=-1)
    assert ids(shop) == "136"
