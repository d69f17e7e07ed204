"""The log of lists: credits, statistics, erasure and retention."""

import random
from collections import Counter
from datetime import UTC, datetime

import pytest
from sqlalchemy import func, select, update

from rankwise import timestamps
from rankwise.errors import Unavailable
from rankwise.store import datasets, list_log, schema
from rankwise.store.list_log import ListId, LoggedList
from rankwise.store.sweep import sweep
from rankwise.timestamps import DAY
from tests.processes import eventually
from tests.service import running_service

LOG = (schema.logged_lists, schema.credits, schema.removed_viewers, schema.scenarios)
TALLIES = (schema.period_tallies, schema.viewer_tallies, schema.user_histogram)


@pytest.fixture(autouse=True)
def flushed_only_when_asked(request, monkeypatch):
    if "background" not in request.node.name:
        monkeypatch.setattr("rankwise.services.list_buffer.FLUSH_SECONDS", 3600)


@pytest.fixture
def shop(service):
    service.rate(("ann", "tea", 4), ("bob", "jam", 2), ("cy", "ham", 3))
    service.save_scenario("home", public=True)
    return service


def show(service, user=None):
    asked = {"scenario": "home", "user": user, "include_rated": True}
    return service.post("/recommendations", asked)["recommendation_id"]


def log(service, user, age, variant="default"):
    """Log a list of any items as shown so long ago, and return its id."""
    with service.database.write() as connection:
        dataset = datasets.get(connection, "shop", lock=True)
        list_id = ListId(connection.scalar(select(schema.scenarios.c.id)), timestamps.now() - age, 0)
        shown = LoggedList(list_id, list_log.viewer_of(dataset, user), variant, 1, b"", None, 0)
        for _ in range(2):
            list_log.write(connection, dataset, [shown])
    return str(list_id)


def click(service, user, list_id, kind="click", item="ham", **options):
    event = {"user": user, "item": item, "type": kind, "recommendation_id": list_id}
    service.call("POST", "/events", json=event, **options)


def counts(service, **params):
    service.flush()
    (variant,) = service.get("/scenarios/home/stats", **params)["variants"]
    return tuple(variant[name] for name in ("lists", "users", "clicks", "purchases"))


def rows(service, tables=LOG):
    with service.database.read() as connection:
        return [connection.scalar(select(func.count()).select_from(table)) for table in tables]


def test_events_and_ratings_credit_a_list_once_through_any_replica_before_it_is_written(shop, replica):
    ids = [show(shop, user) for user in ("ann", "ann", "ann", "bob", "newcomer", None, None)]
    for kind in ("click", "click", "purchase", "view"):
        click(replica, "ann", ids[0], kind)
    replica.post("/ratings", {"user": "bob", "item": "tea", "rating": 5, "recommendation_id": ids[3]})
    replica.post("/events", {"session": "s", "item": "tea", "recommendation_id": ids[5]})
    click(replica, "ann", ids[1], "impression")
    click(replica, "ann", ids[1], "unknown type", status=422)
    for unknown in ("nonsense", "7" * 30, "f" * 30):
        click(replica, "ann", unknown)
    replica.other("elsewhere").save_scenario("home")
    click(replica.other("elsewhere"), "ann", ids[2])
    assert counts(replica) == (0, 0, 0, 0)
    assert counts(shop) == (7, 5, 3, 2)
    stats = shop.get("/scenarios/home/stats")
    (variant,) = stats["variants"]
    assert 0 < variant["low"] < variant["click_rate"] == 3 / 7 < variant["high"] < 1
    today = datetime.now(UTC).date().isoformat()
    assert variant["by_day"] == [{"date": today, "lists": 7, "clicks": 3, "purchases": 2, "revenue": 0}]
    assert (stats["p_value"], stats["could_be_chance"]) == (None, True)


def test_revenue_counts_on_the_day_of_its_list(shop):
    for user, age, price in (("ann", 2 * DAY, 0.1), ("bob", 2 * DAY, 0.2), ("cy", 0, 5)):
        purchase = {"user": user, "item": "ham", "type": "purchase", "price": price}
        shop.post("/events", purchase | {"recommendation_id": log(shop, user, age)})
    log(shop, "dee", DAY)

    for period, revenues in (({}, [0.3, 0, 5]), ({"days": 1.5}, [0, 5])):
        (variant,) = shop.get("/scenarios/home/stats", **period)["variants"]
        assert [day["revenue"] for day in variant["by_day"]] == revenues


def test_a_token_cannot_credit_another_users_list(shop):
    token = {"authorization": "Bearer " + shop.post("/tokens", {"user": "bob"})["token"]}
    click(shop, "bob", anns := show(shop, "ann"), headers=token)
    rating = {"user": "bob", "item": "tea", "rating": 3, "recommendation_id": anns}
    shop.call("POST", "/ratings", json=rating, headers=token)
    assert counts(shop)[2] == 0
    for user in ("bob", None):
        click(shop, "bob", show(shop, user), headers=token)
    assert counts(shop)[2] == 2


def test_a_better_variant_is_told_from_chance_and_an_earlier_one_stays_listed(shop):
    show(shop, "ann")
    shop.save_scenario("home", variants={"a": {"share": 0.5}, "b": {"share": 0.5}, "off": {"share": 0}})
    for user in range(30):
        answer = shop.get("/popular", scenario="home", user=user)
        if answer["variant"] == "b":
            click(shop, user, answer["recommendation_id"])
    shop.flush()
    stats = shop.get("/scenarios/home/stats")
    rates = [(variant["name"], variant["click_rate"]) for variant in stats["variants"]]
    assert rates == [("a", 0), ("b", 1), ("off", None), ("default", 0)]
    assert not stats["could_be_chance"]


def test_erasing_a_user_covers_the_log_and_every_buffer(shop, replica):
    shop.post("/events", {"session": "s", "item": "tea", "recommendation_id": show(shop, "bob")})
    shop.post("/events", {"user": "ann", "session": "s", "item": "tea"})
    click(shop, "ann", show(shop, "ann"))
    show(shop, "only shown")
    assert counts(shop) == (3, 3, 2, 1)
    for user in ("ann", "bob", "only shown", "only in a buffer", "stored meanwhile"):
        show(replica, user)
    shop.rate(("stored meanwhile", "tea", 1))
    for user in ("ann", "only shown", "stored meanwhile"):
        shop.delete(f"/users/{user}")
    shop.delete("/users/only in a buffer", status=404)
    assert counts(replica) == (2, 1, 0, 0)
    assert rows(shop)[:2] == [2, 0]
    show(replica, "ann")  # One who comes back is logged again.
    assert counts(replica)[:2] == (3, 2)


def test_merged_users_lists_and_credits_follow_them(shop, replica):
    token = {"authorization": "Bearer " + shop.post("/tokens", {"user": "ann"})["token"]}
    click(shop, "ann", show(shop, "ann"), headers=token)
    shop.flush()
    click(shop, "ann", show(replica, "ann"), headers=token)
    show(replica, "cy")
    shop.post("/users/bob/merge", {"from": "ann"})
    shop.post("/users/cy/merge", {"from": "bob"})
    assert counts(replica) == (3, 1, 2, 0)
    shop.delete("/users/cy")
    assert rows(shop)[:2] == [0, 0]
    assert rows(shop, TALLIES) == [0, 0, 0]


def test_erasing_an_item_takes_its_credits(shop):
    shop.save_scenario("home", rotate=0.5)
    for item in ("ham", "jam"):
        click(shop, "ann", show(shop, "ann"), item=item)
    shop.delete("/items/ham", purge=True)
    assert counts(shop) == (2, 1, 1, 0)
    assert shop.recommended("ann", scenario="home") == ["jam"]


@pytest.mark.parametrize("path", ["/scenarios/home", ""])
def test_a_deleted_scenario_or_dataset_leaves_no_log(shop, replica, path):
    click(shop, "ann", old := show(shop, "ann"))
    shop.flush()
    show(replica, "ann")
    shop.delete(path)
    shop.save_scenario("home")
    assert counts(shop) == (0, 0, 0, 0)
    sweep(shop.database)
    click(shop, "ann", old)
    replica.flush()
    assert rows(shop) == [0, 0, 0, 1]
    assert rows(shop, TALLIES) == [0, 0, 0]


def test_old_lists_leave_the_window_and_then_the_log(shop, monkeypatch):
    monkeypatch.setattr("rankwise.store.list_log.ROWS_PER_STEP", 1)
    shop.delete("/users/cy")
    shop.configure(retain_days=200)
    for days in (100, 40, 10, 3):
        click(shop, "ann", log(shop, "ann", days * DAY))
    shop.configure(retain_days=None)
    with shop.database.write() as connection:
        connection.execute(update(schema.removed_viewers).values(removed_at=timestamps.now() - DAY))
    assert [counts(shop)[0], counts(shop, days=14)[0], counts(shop, days=1)[0]] == [3, 2, 0]
    sweep(shop.database)
    assert rows(shop) == [3, 3, 0, 1]
    shop.configure(retain_days=5)
    sweep(shop.database)
    assert rows(shop) == [1, 1, 0, 1]
    assert rows(shop, TALLIES) == [1, 1, 2]


def test_the_counts_of_any_window_are_those_of_its_lists_through_merges_and_erasures(shop):
    dice = random.Random(0)
    minute = DAY // 1440
    users = ["ann", "bob", "cy", *(f"u{number}" for number in range(12)), None]
    shown = []
    for _ in range(80):
        user, age, variant = dice.choice(users), dice.randrange(1, 30), dice.choice("ab")
        kind = dice.choice([None, "click", "purchase"])
        list_id = log(shop, user, 2 * age * minute, variant)
        if kind:
            click(shop, "buyer", list_id, kind)
        shown.append((user, 2 * age, variant, kind))
    shop.post("/users/bob/merge", {"from": "ann"})
    shop.delete("/users/cy")

    for minutes in range(1, 62, 4):
        expected, seen = Counter(), set()
        for user, age, variant, kind in shown:
            if age < minutes and user != "cy":
                viewer = {"ann": "bob", None: object()}.get(user, user), variant
                own = {
                    "lists": 1,
                    "users": viewer not in seen,
                    "clicks": bool(kind),
                    "purchases": kind == "purchase",
                }
                expected.update({(variant, name): int(count) for name, count in own.items()})
                seen.add(viewer)
        variants = shop.get("/scenarios/home/stats", days=minutes / 1440)["variants"]
        names = ("lists", "users", "clicks", "purchases")
        assert Counter({(each["name"], name): each[name] for each in variants for name in names}) == expected


def test_a_failing_log_fails_no_list_and_catches_up_within_its_bound(shop, monkeypatch):
    def down(*_):
        raise Unavailable("database_unavailable", "Down.")

    monkeypatch.setattr("rankwise.services.list_buffer.MAX_WAITING", 3)
    with monkeypatch.context() as outage:
        outage.setattr("rankwise.store.list_log.append", down)
        for _ in range(5):
            show(shop, "ann")
            assert counts(shop)[0] == 0
    assert counts(shop)[0] == 3
    show(shop, "ann")
    assert counts(shop)[0] == 4


def test_lists_are_written_at_shutdown(shop, tmp_path):
    with running_service(shop.database, tmp_path / "other") as other:
        show(other)
    assert counts(shop)[0] == 1


def test_lists_are_written_in_the_background_within_two_seconds(shop, replica):
    show(replica)
    assert eventually(lambda: counts(shop)[0], seconds=2) == 1
