import time

import numpy as np
import pytest

from rankwise import timestamps
from rankwise.data.interactions import Type
from rankwise.store import datasets, interactions, users
from rankwise.store.sweep import sweep
from rankwise.store.writes import EventBatch, group_commit
from tests.service import LUNCH, listed, two_camps

DAY = 86_400


def current(service):
    with service.database.read() as connection:
        return datasets.get(connection, service.prefix.rpartition("/")[2])


def entries(service, since=0):
    dataset = current(service)
    return interactions.read(
        service.database, dataset, np.arange(dataset.next_user_key, dtype=np.int32), since
    )


def guests(service):
    with service.database.read() as connection:
        return users.guest_keys(connection, current(service)).tolist()


def thinned_since(service, revision):
    changes = service.database.fetch(users.changes(service.database.dialect, current(service), revision))
    return changes["key"][changes["had_deletions"]].tolist()


def test_the_first_event_creates_a_dataset_of_events(service):
    assert service.send(("ann", "tea", "teleport"), status=422)["code"] == "unknown_event_type"
    service.get(status=404)
    answer = service.post("/events", {"user": "ann", "item": 7, "type": "VIEW", "recommendation_id": "r1"})
    assert answer == {"accepted": 1, "superseded": 0, "dataset_created": True}
    assert (service.get()["feedback"], service.get()["events"]) == ("events", 1)
    assert service.events("ann", "item", "type", "weight", "session") == [("7", "view", 1, None)]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ((None, "tea"), "`session`"),
        (("ann", "tea", "scroll"), "`event_types`"),
        (("ann", "tea", None, 0), "positive"),
    ],
)
def test_one_bad_event_refuses_its_list(service, bad, words):
    service.configure(feedback="events")
    assert words in service.send(("ann", "jam"), bad, status=422)["detail"]
    assert service.get()["events"] == 0


def test_fits_read_each_events_role_under_the_present_settings(service):
    service.configure(feedback="events", event_types={"Scroll": "view"})
    kinds = [None, "scroll", "like", "dislike", "refund", "impression"]
    service.send(*(("ann", "tea", kind, n + 1) for n, kind in enumerate(kinds)))

    def roles():
        return dict(entries(service)[["value", "type"]].tolist())

    assert roles() == {1: Type.PURCHASE, 2: Type.VIEW, 3: Type.CART, 4: Type.DISLIKE, 5: Type.RETURN}
    assert sorted(row["rating"] for row in service.get("/users/ann/ratings")["ratings"]) == [1, 2, 3]
    with service.database.read() as connection:
        assert interactions.of_item_since(connection, current(service), 0, 0)["value"].tolist() == [6]
    service.configure(event_types={"like": "ignore", "impression": "view", "scroll": "ignore"})
    assert roles() == {1: Type.PURCHASE, 4: Type.DISLIKE, 5: Type.RETURN, 6: Type.VIEW}
    assert len(service.events("ann", "id")) == 6


def test_a_type_in_use_loses_its_role_only_on_purpose(service):
    service.configure(event_types={"scroll": "view", "hover": "view", "like": "purchase"})
    service.send(("ann", "tea", "Scroll"), ("ann", "jam", "like"))
    refusal = service.configure(event_types={"share": "cart"}, status=409)
    assert refusal["code"] == "event_types_conflict"
    assert "'scroll'" in refusal["detail"]
    assert service.get()["event_types"].keys() == {"scroll", "hover", "like"}

    service.configure(event_types={"scroll": "view"})  # no event is a hover, and a like has a default role
    assert service.call("PUT", json={"event_types": {}}, params={"purge": True})["event_types"] == {}
    assert entries(service)["type"].tolist() == [Type.CART]
    assert len(service.events("ann", "id")) == 2


def test_repeats_add_up_in_a_list_and_a_later_request_replaces_them(service):
    twice = ("ann", "song", "play", 5, 1000), ("ann", "song", "play", 1, 1000)
    assert service.send(*twice)["accepted"] == 2
    before = current(service).revision
    service.send(*twice)
    assert (service.events("ann", "weight"), current(service).revision) == ([(6,)], before)
    service.send(("ann", "song", "play", 2, 1000))
    assert (service.events("ann", "weight"), thinned_since(service, before)) == ([(2,)], [0])


def test_requests_that_share_a_commit_do_not_add_up(service, database):
    def request(weight):
        return EventBatch(["ann"], ["tea"], [weight], [5], types=[None], sessions=[None], ids=[None])

    group_commit(database, "shop", [request(3), request(2)])
    assert service.events("ann", "weight") == [(2,)]


def test_events_of_one_instant_differ_by_type_session_or_id(service):
    for rest in (None, 1, 9), ("view", 1, 9), ("view", 1, 9, "visit"), ("view", 1, 9, "visit", "a"):
        service.send(("ann", "tea", *rest))
    assert service.get()["events"] == 4


def test_a_purchase_stored_bare_is_the_same_as_its_fuller_copy(service):
    service.send(("ann", "tea", None, 2, 9))
    service.send(("ann", "tea", "buy", 2, 9, "order-1"))
    assert service.events("ann", "type", "session") == [("buy", "order-1")]


def test_an_id_makes_a_retry_safe_without_a_timestamp(service):
    event = {"user": "ann", "item": "tea", "id": "a"}
    assert service.post("/events", [event, event, event | {"user": "bob"}])["superseded"] == 1
    first = service.events("ann", "id", "timestamp"), current(service).revision
    service.post("/events", event)
    assert (service.events("ann", "id", "timestamp"), current(service).revision) == first
    service.post("/events", event | {"item": "jam", "timestamp": 5})
    assert (service.events("ann", "id", "item"), service.get()["events"]) == ([("a", "jam")], 2)


def test_an_id_from_the_service_names_its_event_too(service):
    service.send(("ann", "tea", "view", 1, 9), ("ann", "jam", "view", 1, 9))
    (_, jam), (_, tea) = service.events("ann", "item", "id")
    service.post("/events", {"user": "ann", "item": "tea", "id": tea, "weight": 3})
    assert service.events("ann", "item", "id", "weight") == [("jam", jam, 1), ("tea", tea, 3)]
    service.delete(f"/users/bob/events/{jam}", status=404)
    service.delete(f"/users/ann/events/{jam}")
    service.delete("/events", user="ann", id=tea)
    assert service.delete(f"/users/ann/events/{tea}", status=404)["code"] == "event_not_found"
    assert service.get()["events"] == 0


def test_events_are_paged_newest_first(service):
    service.send(*(("ann", f"i{n}", None, 1, n // 4) for n in range(11)))
    listed = [event for page in service.pages("/users/ann/events", "events", limit=3) for event in page]
    times = [event["timestamp"] for event in listed]
    assert (len({event["id"] for event in listed}), times) == (11, sorted(times, reverse=True))


def test_a_guest_is_learnt_from_and_never_shown(service):
    service.send(*((user, item) for user, item, rating in two_camps(12) if rating > 3))
    service.send(
        (None, "i0", None, 1, 9, "o1"), (None, "i2", None, 1, 9, "o1"), ("u0", "i2", None, 1, 9, "o1")
    )
    assert (guests(service), service.get()["users"]) == ([12], 12)
    in_session = entries(service)[entries(service)["session"] != 0]
    assert (sorted(in_session["user"]), len(set(in_session["session"]))) == ([0, 12, 12], 1)
    service.fit()
    assert len(service.get("/users", limit=100)["users"]) == 12
    for path in ("/export/vectors", "/export/recommendations"):
        assert "o1" not in service.get(path).text
    assert all(found["id"][0] == "u" for found in service.get("/users/u0/neighbors", limit=50)["neighbors"])
    assert service.events("o1", "id") == []
    service.get("/users/%1Fo1/events", status=422)


def test_a_dataset_of_ratings_keeps_events_apart(service):
    service.load(LUNCH, scale=[1, 10])
    export, ratings, before = service.get("/export").text, service.stored("E"), current(service).revision
    service.send(("E", "Korean", "view", 50), ("E", "Pizza"))
    state = service.get()
    assert (state["feedback"], state["ratings"], state["events"], state["up_to_date"]) == (
        "ratings",
        len(LUNCH),
        2,
        False,
    )
    assert (service.get("/export").text, service.stored("E")) == (export, ratings)
    assert sorted(entries(service, since=before)["type"]) == [Type.PURCHASE, Type.VIEW]
    assert len(entries(service)) == len(LUNCH) + 2
    service.delete("/users/E/ratings/Pizza")
    assert len(service.events("E", "id")) == 2


def test_merging_loses_no_event(service, monkeypatch):
    monkeypatch.setattr("rankwise.store.events.ROWS_PER_MOVE", 2)
    own = ("account", "song", "play", 30, DAY), ("account", "tea", "view", 2, 5, None, "a")
    service.send(*own, ("guest", "song", "play", 1, DAY), ("guest", "jam", "view", 3, 6, None, "a"))
    service.send(("guest", "oil", "return", 4, 7, "order", "b"))
    assert service.post("/users/account/merge", {"from": "guest"}) == {"accepted": 3, "superseded": 0}
    service.send(*own)
    assert service.events("account", "item", "weight") == [
        ("jam", 3),
        ("oil", 4),
        ("song", 1),
        ("song", 30),
        ("tea", 2),
    ]
    assert len({("a",), ("b",), *service.events("account", "id")}) == service.get()["events"] == 5


@pytest.mark.parametrize(
    ("copy", "kept"),
    [
        (("tea", "buy", 1, 9, None, "a"), 1),
        (("tea", None, 1, 9, "visit", "a"), 1),
        (("jam", "buy", 1, 9, None, "a"), 2),
        (("tea", "buy", 1, 8, None, "a"), 2),
        (("tea", "view", 1, 9, None, "a"), 2),
        (("tea", "buy", 1, 9, None, "b"), 2),
    ],
)
def test_merging_keeps_one_copy_of_an_event_that_both_users_have(service, copy, kept):
    service.send(("account", "tea", "buy", 1, 9, None, "a"), ("visitor", *copy))
    merged = service.post("/users/account/merge", {"from": "visitor"})
    assert merged == {"accepted": kept - 1, "superseded": 2 - kept}
    assert len(service.events("account", "id")) == service.get()["events"] == kept


def test_erasing_an_account_purges_the_model_that_holds_its_merged_copy(service):
    event = ("tea", "buy", 1, 9, None, "a")
    service.send(("visitor", *event), ("bob", "jam"))
    service.fit()
    service.send(("account", *event))
    service.post("/users/account/merge", {"from": "visitor"})
    service.delete("/users/account")
    assert service.get()["purge_pending"]


@pytest.mark.parametrize("error", [365 * DAY, 200, -365 * DAY])
@pytest.mark.parametrize("database_is_wrong", [False, True])
def test_a_wrong_clock_spoils_no_later_write(service, monkeypatch, error, database_is_wrong):
    def wrong_time(*_):
        return int((time.time() + error) * timestamps.SECOND)

    service.send(("ann", "first"), ("bob", "first"))
    with monkeypatch.context() as patch:
        patch.setattr(timestamps, "now", wrong_time)
        if database_is_wrong:
            patch.setattr("rankwise.store.writes.database_time", wrong_time)
        service.send(("cat", "second"))
        service.delete("/users/bob")
    service.send(("ann", "third"))

    times = entries(service)["time"] / timestamps.SECOND
    assert np.count_nonzero(abs(times - time.time()) > 60) == database_is_wrong
    assert [event["item"] for event in service.get("/users/ann/events")["events"]] == ["third", "first"]
    if not database_is_wrong:
        assert service.other("copy").upload(service.get("/export").content)["accepted"] == 3


def test_a_return_dated_by_day_cancels_that_afternoons_purchase(service):
    rows = "ann,tea,1,2026-05-03 15:30\nann,tea,-1,2026-05-03\nann,jam,1,2026-05-03 15:30\n"
    service.upload("user,item,quantity,date\n" + rows, feedback="events")
    service.fit()
    assert listed(service.get("/users/ann/again")) == ["jam"]


def test_erasing_a_user_takes_the_guests_of_their_sessions(service):
    service.send((None, "tea", "view", 1, 1, "hers"), (None, "tea", "view", 1, 1, "other"), ("bob", "jam"))
    service.fit()
    service.send(("ann", "jam", "buy", 1, 2, "hers"))
    service.delete("/users/ann")
    assert (guests(service), service.get()["events"], service.get()["users"]) == ([1], 2, 1)
    assert service.get()["purge_pending"]
    assert "hers" not in service.get("/export").text


def test_erasing_an_item_takes_its_events(service):
    service.rate(("ann", "jam", 4))
    service.send(("ann", "tea", "impression"), (None, "tea", None, 1, 1, "order"), ("ann", "jam"))
    service.delete("/items/tea", status=409)
    service.delete("/items/tea", purge=True)
    assert (service.get()["ratings"], service.get()["events"]) == (1, 1)


def test_old_events_and_their_guests_are_swept(service, database, monkeypatch):
    monkeypatch.setattr("rankwise.store.retention.ROWS_PER_STEP", 2)
    monkeypatch.setattr("rankwise.store.retention.USERS_PER_STEP", 2)
    old, new = time.time() - 40 * DAY, time.time() - DAY
    service.rate(("ann", "jam", 4, old))
    service.upload("user,item,type\nann,total,play\n", feedback="events")
    service.send(*(("ann", "old", None, 1, old + n) for n in range(5)), ("ann", "new", None, 1, new))
    service.send((None, "old", None, 1, old, "gone"), (None, "new", None, 1, new, "kept"))
    assert "6 of the 9" in service.configure(retain_days=30, status=409)["detail"]
    service.call("PUT", json={"retain_days": 30}, params={"purge": True})
    before = current(service).revision
    sweep(database)
    assert (service.events("ann", "item"), service.stored("ann")) == ([("new",), ("total",)], {"jam": 4})
    assert (guests(service), service.get()["events"], thinned_since(service, before)) == ([2], 3, [0])
    assert current(service).revision > before

    service.send(("bob", "old", None, 1, old))
    sweep(database)
    assert service.events("bob", "id") == []
    service.configure(retain_days=None)
    service.send(("bob", "old", None, 1, old))
    sweep(database)
    assert len(service.events("bob", "id")) == 1


def test_a_token_sends_only_its_roles_as_its_own_user(service):
    service.load(two_camps(20, 10), feedback="events")

    def send(status, body, **minted):
        token = service.post("/tokens", {"user": "v", **minted})["token"]
        return service.call(
            "POST", "/events", status=status, json=body, headers={"authorization": f"Bearer {token}"}
        )

    view = {"item": "i1", "type": "view", "session": "visit"}
    send(200, [view, view | {"type": "cart"}])
    assert service.events("v", "type") == [("cart",), ("view",)]
    for change, code in (
        ({"type": "buy"}, "role_not_allowed"),
        ({"type": None}, "role_not_allowed"),
        ({"user": "u1"}, "other_user"),
        ({"timestamp": 5}, "timestamp_not_allowed"),
        ({"weight": 1e6}, "rating_not_allowed"),
        ({"item": "new"}, "item_not_allowed"),
    ):
        assert send(403, view | change)["code"] == code
    send(403, [view, view])
    send(200, view | {"type": "buy"}, roles=["purchase"])
    send(403, view, roles=["purchase"])
    send(403, view, user=None)
