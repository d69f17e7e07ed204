import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from rankwise.store.writes import WriteBatch, group_commit
from rankwise.timestamps import UNDATED


def test_the_first_write_creates_the_dataset_and_says_so(service):
    service.get(status=404)
    first = service.post("/ratings", {"user": "a", "item": "x", "rating": 0})
    assert first == {"accepted": 1, "superseded": 0, "dataset_created": True}
    assert not service.rate(("a", "y", 2))["dataset_created"]
    assert service.stored("a") == {"x": 0, "y": 2}


def test_the_same_pair_twice_in_a_batch_keeps_the_later(service):
    written = service.rate(("a", "x", 1), ("a", "x", 2), ("a", "y", 5, 2000), ("a", "y", 3, 1000))
    assert (written["accepted"], written["superseded"]) == (2, 2)
    assert service.stored("a") == {"x": 2, "y": 5}


def test_rating_again_replaces_unless_the_timestamp_is_older(service):
    service.rate(("a", "x", 1, 1000))
    service.rate(("a", "x", 2, 1000))
    assert service.stored("a") == {"x": 2}
    assert service.rate(("a", "x", 3, 999))["superseded"] == 1
    assert service.stored("a") == {"x": 2}
    service.rate(("a", "x", 4))
    assert service.stored("a") == {"x": 4}
    assert service.get()["ratings"] == 1


@pytest.mark.parametrize("sent", ["2020-09-13T14:26:40.5+02:00", "2020-09-13t12:26:40.5z", 1_600_000_000.5])
def test_timestamps_come_back_in_utc(service, sent):
    service.rate(("a", "x", 1, sent))
    assert service.get("/users/a/ratings")["ratings"][0]["timestamp"] == "2020-09-13T12:26:40.500000Z"


def test_values_come_back_exactly(service):
    values = {"a": 0.1 + 0.2, "b": -1e-300, "c": 1e12, "d": 1 / 3}
    service.rate(*[("u", item, value) for item, value in values.items()])
    assert service.stored("u") == values


def test_one_bad_rating_stores_nothing(service):
    service.configure(scale=[1, 5])
    bad = [
        ("b", "x", 6),
        ("b", "x"),
        ("b", "x", "4"),
        ("b", "x", True),
        ("b", "x", 3, time.time() + 3600),
        ("b", "x", 3, time.time() * 1000),
        ("b", "x", 3, "2020-01-01T00:00:00"),
        *[(name, "x", 3) for name in ("", ".", "..", "a\x00", "a\nb", "n" * 257, 1.5, None, True)],
    ]
    for row in bad:
        problem = service.rate(("a", "x", 3), row, status=422)
        assert "[1]" in problem["detail"] or "Rating 2 of 2" in problem["detail"]
    assert service.get()["ratings"] == service.get()["users"] == 0


def test_a_refused_first_write_creates_no_dataset(service):
    service.rate(("a", "x"), status=422)
    service.get(status=404)


def test_ids_are_text_and_any_of_them_works_in_a_path(service):
    names = [
        "007",
        "7",
        "x/ratings/y",
        "50%",
        "%2F",
        "Zoë ?#&+",
        " padded ",
        '"{a,b}\\',
        "NULL",
        "😀" * 256,
        "...",
        ".a",
        "..a",
    ]
    service.rate(*[(name, name, position) for position, name in enumerate(names)])
    service.rate((7, 8, 1))
    service.delete("/users/7/ratings/8")
    for position, name in enumerate(names):
        encoded = quote(name, safe="")
        assert service.stored(encoded) == {name: position}
        service.delete(f"/users/{encoded}/ratings/{encoded}")
    assert service.get()["ratings"] == 0


def test_deleting_a_rating_that_is_not_there_is_a_404(service):
    service.rate(("a", "x", 1), ("b", "y", 1))
    assert service.delete("/users/a/ratings/y", status=404)["code"] == "rating_not_found"


def test_a_users_ratings_are_paged_newest_first(service):
    service.rate(*[("a", f"i{n}", n, 1000 + n // 3) for n in range(25)])
    pages = list(service.pages("/users/a/ratings", "ratings"))
    assert [len(page) for page in pages] == [10, 10, 5]
    rows = [row for page in pages for row in page]
    assert len({row["item"] for row in rows}) == 25
    assert [row["timestamp"] for row in rows] == sorted((row["timestamp"] for row in rows), reverse=True)


def test_a_batch_may_hold_ten_thousand_ratings(service):
    rows = [(f"u{n}", f"i{n}", 1) for n in range(10_001)]
    service.rate(*rows, status=422)
    assert service.rate(*rows[1:])["accepted"] == 10_000


def test_concurrent_writers_lose_nothing(service, replica):
    def write(n):
        (service, replica)[n % 2].rate((f"u{n % 7}", f"i{n}", 1))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(120)))
    state = service.get()
    assert (state["users"], state["items"], state["ratings"]) == (7, 120, 120)
    assert sum(len(replica.stored(f"u{n}")) for n in range(7)) == 120


def test_events_add_up_but_a_retry_counts_once(service):
    service.configure(feedback="events")
    service.rate(("a", "x"), ("a", "x"), ("a", "x", 3, 1000))
    service.rate(("a", "x", 3, 1000))
    assert sorted(row["rating"] for row in service.get("/users/a/ratings")["ratings"]) == [1, 1, 3]
    assert service.rate(("a", "x", 0), status=422)["code"] == "weight_not_positive"
    service.delete("/users/a/ratings/x")
    assert service.get()["ratings"] == 0


def test_posts_that_share_a_commit_succeed_and_fail_alone(service, database):
    def post(*ratings, timestamp=UNDATED):
        return WriteBatch(
            ["a"] * len(ratings), list("xyz")[: len(ratings)], ratings, [timestamp] * len(ratings)
        )

    service.configure(scale=[1, 5])
    first, bad, later, old = group_commit(
        database, "shop", [post(1.0, 1), post(2.0, 2, 9), post(3.0), post(4.0, timestamp=0)]
    )
    assert bad.code == "rating_out_of_scale"
    assert [(done.accepted, done.superseded) for done in (first, later, old)] == [(1, 1), (1, 0), (0, 1)]
    assert service.stored("a") == {"x": 3, "y": 1}


def test_a_plain_rating_replaces_one_dated_by_a_fast_clock(service):
    ahead = time.time() + 200
    service.rate(("a", "x", 1, ahead))
    assert service.rate(("a", "x", 2))["accepted"] == 1
    service.rate(("a", "y", 1, ahead), ("a", "y", 2), ("a", "z", 1), ("a", "z", 2, ahead))
    service.rate(("a", "x", 3, 1000))
    assert service.stored("a") == {"x": 2, "y": 2, "z": 2}


@pytest.mark.parametrize("entry", [b"[[]],", b"0,", b'{"":0},'])
def test_a_body_of_countless_small_values_is_refused_unparsed(service, entry):
    body, headers = b"[" + entry * (9_000_000 // len(entry)), {"content-type": "application/json"}
    assert (
        service.call("POST", "/ratings", status=413, content=body, headers=headers)["code"]
        == "body_too_large"
    )
