import re
import time
from datetime import UTC, datetime, timedelta
from random import Random
from urllib.parse import quote

import pytest
from sqlalchemy import update

from rankwise.services.health import report
from rankwise.store import heartbeat, recent, schema
from rankwise.timestamps import MINUTE
from tests.api.test_observation import sample
from tests.processes import eventually
from tests.service import LUNCH, two_camps

ITEMS = [f"i{number}" for number in range(60)]


def ago(**period):
    return (datetime.now(UTC) - timedelta(**period)).isoformat()


def traffic(count=600, days_ago=0):
    """Forty users' purchases, a minute apart."""
    random = Random(0)
    return [
        (f"u{random.randrange(40)}", random.choice(ITEMS), "purchase", ago(days=days_ago, minutes=minute))
        for minute in range(1, count + 1)
    ]


def findings(service):
    return {finding["code"]: finding["detail"] for finding in service.get("/health")["findings"]}


def send_remedy(service, detail, method):
    """Send a finding's request as it stands, with the body that follows it."""
    path, body = re.search(rf"`{method} (\S+)`(?: with (\{{.*?\}}))?", detail).groups()
    reply = service.http.request(method, path, content=body, headers={"content-type": "application/json"})
    assert reply.is_success, reply.text


@pytest.fixture
def shop(service):
    heartbeat.beat(service.database)
    service.track(traffic())
    return service


def test_sound_data_has_no_finding(shop):
    newest = ago(seconds=5)
    shop.track([("u1", "i1", "view", newest), ("u1", "i1", "cart", newest)])
    health = shop.get("/health")
    assert health["findings"] == []
    assert datetime.fromisoformat(health["newest_event_at"]) == datetime.fromisoformat(newest)

    empty, undated, three_items = map(shop.other, ("empty", "undated", "three"))
    empty.configure()
    undated.upload("user,item,rating\n" + "".join(f"{u},{i},{r}\n" for u, i, r in two_camps()))
    three_items.track([(f"u{user}", "aabc"[user % 4]) for user in range(400)])
    assert empty.get("/health") == undated.get("/health") == {"newest_event_at": None, "findings": []}
    assert findings(three_items) == {}
    shop.other("none").get("/health", status=404)


def test_a_silence_counts_once_it_is_longer_than_the_dataset_is_used_to(shop):
    stopped, weekly = shop.other("stopped"), shop.other("weekly")
    stopped.track(traffic(days_ago=3))
    weekly.track(traffic(50, days_ago=3) + traffic(50, days_ago=10))
    assert "3 days ago" in findings(stopped)["no_recent_events"]
    assert sample(shop.http, "newest_event_age_seconds", dataset="stopped") // 86_400 == 3
    assert findings(weekly) == {}
    stopped.track([("u1", "i1")])
    assert findings(stopped) == {}


def test_an_import_of_old_rows_does_not_hide_the_newest(shop, monkeypatch):
    monkeypatch.setattr(recent, "MAX_USERS", 30)
    shop.fit()
    shop.track([(f"old-{user}", *rest) for user, *rest in traffic(days_ago=90)])
    assert findings(shop) == {}


@pytest.mark.parametrize("days", [0, 400], ids=["live", "backdated"])
@pytest.mark.parametrize("method", ["PUT", "DELETE"])
def test_a_dominant_item_is_named_and_either_remedy_works(shop, days, method):
    date = ago(days=days)
    shop.track(traffic(2_500, days_ago=1))
    shop.track([(f"v{user}", "a/b&c", "view", date) for user in range(2_000)])
    ((code, detail),) = findings(shop).items()
    assert code == "dominant_item"
    assert "'a/b&c' has 2,000 of the 2,000 rows" in detail
    send_remedy(shop, detail, method)
    assert findings(shop) == {}


def test_a_dominant_user_is_named_until_excluded_and_one_large_order_is_none(shop):
    ordered_at = ago(hours=1)
    shop.track([("wholesaler", f"i{item}", "purchase", ordered_at, "order") for item in range(500)])
    assert findings(shop) == {}
    shop.track([("b&t", ITEMS[step % 60], "view", ago(seconds=step / 10)) for step in range(2_500)])
    ((code, detail),) = findings(shop).items()
    assert code == "dominant_user"
    assert "'b&t'" in detail
    send_remedy(shop, detail, "PUT")
    assert findings(shop) == {}


def test_a_dominant_guest_is_named_by_session_until_its_events_are_deleted(shop):
    shop.track([(None, ITEMS[step % 60], "view", ago(seconds=step), "s 1") for step in range(600)])
    detail = findings(shop)["dominant_user"]
    assert "session 's 1'" in detail
    send_remedy(shop, detail, "DELETE")
    assert findings(shop) == {}
    assert shop.get()["events"] == 600


@pytest.mark.parametrize(("repeated", "found"), [(25, False), (40, True)])
def test_duplicates_count_from_a_twentieth_whatever_their_type_is_called(service, repeated, found):
    heartbeat.beat(service.database)
    live = traffic()
    service.track(live)
    service.track([(user, item, "buy", f"{time[:19]}Z") for user, item, _, time in live[:repeated]])
    assert list(findings(service)) == ["duplicate_events"] * found
    assert not found or "40 of the 640 rows" in findings(service)["duplicate_events"]


def test_unknown_items_are_those_that_catalogue_only_keeps_off(shop):
    shop.post("/items", [{"item": item, "title": item} for item in ITEMS])
    shop.track([("prankster", "made-up")])
    shop.fit()
    assert findings(shop) == {}
    shop.track([(f"u{user}", "undefined") for user in range(6)])
    detail = findings(shop)["unknown_items"]
    assert "'undefined' (6), 'made-up' (1)" in detail
    send_remedy(shop, detail, "PUT")
    assert findings(shop) == {}


def test_a_catalogue_whose_ids_are_not_those_of_the_events_is_found_before_any_fit(shop):
    shop.post("/items", [{"item": item.upper(), "title": item} for item in ITEMS])
    assert "600 of the 600 rows" in findings(shop)["unknown_items"]
    shop.configure(catalogue_only=False)
    assert findings(shop) == {}


def test_a_file_of_unknown_items_is_mended_by_the_undo_that_is_named(shop):
    shop.post("/items", [{"item": item, "title": item} for item in ITEMS])
    rows = [f"{user},{item}-large,{kind},{date}" for user, item, kind, date in traffic(300)]
    shop.upload("\n".join(["user,item,type,timestamp", *rows]))
    send_remedy(shop, findings(shop)["unknown_items"], "DELETE")
    assert findings(shop) == {}


def test_an_erased_id_leaves_the_findings_at_once(shop):
    shop.track([("bot", ITEMS[step % 60], "view", ago(seconds=step)) for step in range(600)])
    assert "'bot'" in findings(shop)["dominant_user"]
    shop.delete("/users/bot")
    assert findings(shop) == {}


def test_a_failed_fit_is_named_until_one_succeeds(service, monkeypatch):
    heartbeat.beat(service.database)
    service.rate(*LUNCH)
    with monkeypatch.context() as patch:
        patch.setattr("rankwise.worker.fitting.fit", lambda *_: 1 / 0)
        service.fit(expect="failed")
    assert "ZeroDivisionError" in findings(service)["fit_failed"]
    service.fit()
    assert findings(service) == {}


def test_a_worker_is_missed_within_a_minute_and_seen_once_it_runs(service, forks):
    service.configure()
    assert list(findings(service)) == ["no_worker"]
    heartbeat.beat(service.database)
    assert findings(service) == {}
    with service.database.write() as connection:
        connection.execute(update(schema.heartbeat).values(seen_at=schema.heartbeat.c.seen_at - MINUTE))
    assert "has been seen since" in findings(service)["no_worker"]
    forks.start("worker")
    eventually(lambda: not findings(service))


def test_beats_in_quick_succession_write_once(database):
    seen = set()
    for _ in range(2):
        heartbeat.beat(database)
        time.sleep(0.01)
        with database.read() as connection:
            seen.add(heartbeat.last_seen(connection))
    assert len(seen) == 1


def test_a_scrape_loads_no_model_and_samples_only_what_has_changed(shop, replica, monkeypatch):
    films = shop.other(quote("film site"))
    films.load(two_camps())
    sampled = []
    read = recent.sample
    monkeypatch.setattr(recent, "sample", lambda *given: sampled.append(given[1].name) or read(*given))
    monkeypatch.setattr(replica.runtime.caches, "registry", None)

    quality = films.get()["model"]["quality"]
    assert sample(replica.http, "model_ndcg", dataset="film site") == quality["lists"]["ndcg"]
    assert sample(replica.http, "model_rmse", dataset="film site") == quality["ratings"]["rmse"]
    assert sample(replica.http, "health") == 0
    shop.track([(f"v{user}", "hit") for user in range(600)])
    with monkeypatch.context() as patch:
        patch.setattr(report, "SAMPLING_SECONDS", -1)
        assert sample(replica.http, "health") == 0
    assert sample(replica.http, "health", dataset="shop", code="dominant_item") == 1
    assert sampled == ["shop", "film site", "shop"]
