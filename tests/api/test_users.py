import numpy as np
import pytest
from sqlalchemy import select, update

from benchmarks.attacks import Attack, inject
from benchmarks.generated import generate_ratings
from rankwise.store import fits, schedule, schema
from rankwise.store.sweep import sweep
from rankwise.timestamps import DAY
from rankwise.worker.fitting import run_fit
from rankwise.worker.loop import fit_next
from tests.processes import eventually
from tests.service import LUNCH, Client, listed, two_camps


def neighbours(service, path, **params):
    return [found["id"] for found in service.get(f"{path}/neighbors", **params)["neighbors"]]


def test_an_erased_user_leaves_every_answer_at_once(service, replica):
    service.load(two_camps())
    before = neighbours(replica, "/users/u0", limit=13)
    for user in before[:3]:
        service.delete(f"/users/{user}")
    assert neighbours(replica, "/users/u0") == before[3:]
    replica.get(f"/users/{before[0]}/neighbors", status=404)
    assert replica.get(f"/users/{before[0]}/recommendations")["basis"] == "popular"
    assert replica.stored(before[0]) == {}
    assert f"\n{before[0]}," not in replica.get("/export").text
    assert replica.get()["users"] == 57
    service.delete(f"/users/{before[0]}", status=404)


def test_a_name_used_again_inherits_nothing(service):
    service.load(LUNCH)
    service.post("/items", {"item": "Pizza", "title": "Luigi's"})
    service.delete("/users/A")
    service.delete("/items/Pizza", purge=True)
    service.rate(("A", "Pizza", 3))
    assert service.stored("A") == {"Pizza": 3}
    assert "A" not in neighbours(service, "/users/B")
    assert service.get("/items/Pizza")["title"] is None
    assert service.recommended("B") == ["Pizza"]


def test_a_rated_item_needs_purge_and_then_leaves_every_answer(service, replica, monkeypatch):
    monkeypatch.setattr("rankwise.store.erasure.USERS_PER_STEP", 7)
    rows = two_camps()
    service.load(rows)
    assert "hidden" in service.delete("/items/i0", status=409)["detail"]
    assert service.get()["up_to_date"]
    service.delete("/items/i0", purge=True)
    assert "i0" not in replica.recommended("nobody", limit=100) + neighbours(replica, "/items/i2", limit=100)
    assert "i0" not in listed(replica.get("/items", include_hidden=True, limit=100))
    assert ",i0," not in replica.get("/export").text
    assert replica.get()["ratings"] == sum(row[1] != "i0" for row in rows)
    replica.get("/items/i0/neighbors", status=404)
    service.post("/items", {"item": "unrated"})
    service.delete("/items/unrated")


@pytest.mark.parametrize("path", ["/users/A", "/items/Pizza"])
def test_the_next_fit_purges_stored_and_cached_models(service, database, tmp_path, path):
    service.load(LUNCH)
    service.fit()
    service.recommended("E")
    (cached,) = (tmp_path / "cache").iterdir()
    service.post("/fits", status=202)
    with database.write() as connection:
        began_before = fits.claim(connection, fits.due(connection)[0], 60)
    service.delete(path, **({"purge": True} if "items" in path else {}))
    run_fit(database, began_before, 60)
    assert service.get()["purge_pending"]
    service.fit()
    sweep(database)
    assert not service.get()["purge_pending"]
    with database.read() as connection:
        assert connection.scalars(select(schema.models.c.version)).all() == [4]
        assert len(connection.scalars(select(schema.model_chunks.c.owner_id)).all()) == 1
    eventually(lambda: not cached.exists(), seconds=30)


def test_a_guests_ratings_merge_into_an_account(service):
    service.rate(("guest", "x", 1, 100), ("guest", "y", 2, 300), ("guest", "z", 3, 100))
    service.rate(("account", "x", 5, 200), ("account", "y", 5, 200))
    assert service.post("/users/account/merge", {"from": "guest"}) == {"accepted": 2, "superseded": 1}
    assert (service.stored("account"), service.stored("guest")) == ({"x": 5, "y": 2, "z": 3}, {})
    assert (service.get()["users"], service.get()["ratings"]) == (1, 3)
    service.post("/users/account/merge", {"from": "guest"}, status=404)
    service.post("/users/account/merge", {"from": "account"}, status=422)


def test_an_excluded_user_is_no_neighbour_and_no_part_of_a_fit_until_readmitted(service):
    service.load(LUNCH)
    service.call("PUT", "/excluded-users/B", status=204)
    assert service.get("/excluded-users")["users"] == ["B"]
    assert "B" not in neighbours(service, "/users/A")
    service.fit()
    assert (service.get()["model"]["users"], len(service.stored("B"))) == (4, 4)
    assert service.predicted("B", "Pizza")["Pizza"]["basis"] == "fold_in"
    service.delete("/excluded-users/B")
    assert not service.get()["up_to_date"]
    service.fit()
    assert "B" in neighbours(service, "/users/A")
    assert service.get("/excluded-users")["users"] == []


def test_suspects_are_named_with_their_target_and_leave_the_list_once_excluded(service):
    ratings, target = inject(generate_ratings(400, 500, 20_000), Attack("average", "push"), seed=1)
    entries = zip(
        np.repeat(np.arange(ratings.height), ratings.counts), ratings.columns, ratings.values, strict=True
    )
    service.upload(
        "user,item,rating\n" + "".join(f"{user},{item},{rating}\n" for user, item, rating in entries)
    )
    service.fit()
    found = service.get("/suspects")["suspects"]
    assert all(int(suspect["user"]) >= 400 and suspect["reasons"] for suspect in found)
    assert (found[0]["items"][0]["item"], found[0]["items"][0]["direction"]) == (str(target), "push")
    assert service.get("/excluded-users")["users"] == []
    first, second, *others = (suspect["user"] for suspect in found)
    service.call("PUT", f"/excluded-users/{first}", status=204)
    service.delete(f"/users/{second}")
    everyone = [
        suspect["user"] for page in service.pages("/suspects", "suspects", limit=150) for suspect in page
    ]
    assert everyone[:8] == others
    assert len(set(everyone)) == len(everyone) == ratings.height - 2


def test_a_merge_adds_up_undated_events_and_carries_an_exclusion(service):
    service.configure(feedback="events")
    service.upload("user,item,weight\naccount,song,40\nguest,song,2\n")
    service.call("PUT", "/excluded-users/guest", status=204)
    service.post("/users/account/merge", {"from": "guest"})
    assert service.stored("account") == {"song": 42}
    assert service.get("/excluded-users")["users"] == ["account"]


def test_erasing_a_user_who_never_rated_leaves_the_models_alone(service):
    service.load(LUNCH)
    for user in ("idle", "busy"):
        service.post("/tokens", {"user": user})
    service.delete("/users/idle")
    assert not service.get()["purge_pending"]
    service.rate(("busy", "Pizza", 1))
    service.fit()
    service.delete("/users/busy/ratings/Pizza")
    service.delete("/users/busy")
    assert service.get()["purge_pending"]


def test_a_purge_is_pending_from_the_first_fit_on_and_is_tried_again_after_a_failure(
    service, database, monkeypatch
):
    monkeypatch.setattr(schedule, "RETRY_REST", 0)
    service.rate(*LUNCH)
    with database.write() as connection:
        first = fits.claim(connection, fits.due(connection)[0], 60)
    service.delete("/users/A")
    assert service.get()["purge_pending"]
    run_fit(database, first, 60)
    with monkeypatch.context() as patch:
        patch.setattr("rankwise.worker.fitting.pack", lambda _: 1 / 0)
        service.fit(expect="failed")
    eventually(lambda: fit_next(database, 60), seconds=30)
    assert not service.get()["purge_pending"]


def test_users_are_listed_without_the_erased(service):
    service.rate(*((user, "x", 1) for user in "abcd"))
    service.delete("/users/b")
    assert list(service.pages("/users", "users", limit=2)) == [["a", "c"], ["d"]]


def test_users_are_found_by_the_start_of_their_id(service):
    names = ["123470", "12347.0", "1234", "12348", "12347😀", "12347", "12347 gone", "1%", "x12347"]
    service.rate(*((user, "x", 1) for user in names))
    service.delete("/users", user="12347 gone")
    Client(service.http, "other").rate(("123471", "x", 1))
    pages = service.pages("/users", "users", q="12347", limit=2)
    assert list(pages) == [["12347", "12347.0"], ["123470", "12347😀"]]
    assert service.get("/users", q="1%")["users"] == ["1%"]
    service.get("/users", q="1", cursor=str(2**40), status=422)


def test_a_user_who_only_got_a_token_is_swept_a_week_after_their_last(service, database):
    service.rate(("member", "x", 1))
    for user in ("member", "idle", "back", "rater", "viewer", "excluded", "merged"):
        service.post("/tokens", {"user": user})
    service.rate(("rater", "x", 1))
    service.send(("viewer", "x", "view"))
    service.call("PUT", "/excluded-users/excluded", status=204)
    service.post("/users/member/merge", {"from": "merged"})

    def sweep_after(days):
        earlier = schema.users.c.last_token_at - days * DAY
        with database.write() as connection:
            connection.execute(update(schema.users).values(last_token_at=earlier))
        sweep(database)
        return service.get("/users")["users"]

    assert "idle" in sweep_after(days=6)
    service.post("/tokens", {"user": "back"})
    assert sweep_after(days=2) == ["member", "back", "rater", "viewer", "excluded"]
    assert service.get()["users"] == 5
    service.rate(("idle", "x", 2))
    assert service.stored("idle") == {"x": 2}


def test_a_users_ratings_carry_the_titles_that_may_be_shown(service):
    states = {"shown": {}, "hidden": {"hidden": True}, "expired": {"available_until": 1}}
    service.post("/items", [{"item": item, "title": "Soup", **state} for item, state in states.items()])
    service.rate(*(("a", item, 1) for item in states))
    titles = {row["item"]: row["title"] for row in service.get("/users/a/ratings")["ratings"]}
    assert titles == {"shown": "Soup", "hidden": None, "expired": None}


def test_erasing_drops_only_the_models_that_hold_the_erased(service):
    service.post("/items", {"item": "unrated"})
    service.load(LUNCH)
    service.call("PUT", "/models/pin", json={"version": 1})
    service.delete("/items/unrated")
    assert (service.get()["purge_pending"], service.get()["up_to_date"]) == (False, True)
    service.load([("late", "Pizza", 3), ("A", "Soup", 4)])
    service.delete("/users/late")
    service.delete("/items/Soup", purge=True)
    assert service.get()["purge_pending"]
    service.fit()
    assert [model["version"] for model in service.get("/models")["models"]] == [3, 1]
    assert (service.get()["model_version"], service.get()["purge_pending"]) == (1, False)


def test_erasing_an_account_drops_the_models_that_hold_its_merged_guest(service):
    service.load(LUNCH)
    service.post("/users/account/merge", {"from": "A"})
    service.delete("/users/account")
    service.fit()
    assert [model["version"] for model in service.get("/models")["models"]] == [2]


def test_ids_of_what_is_deleted_can_be_sent_in_the_query(service):
    service.rate(("A", "Pizza", 1), ("A/ratings/Pizza", "x", 2), ("A", "../users/A", 3), ("A", "a/b", 4))
    service.delete("/users", user="A/ratings/Pizza")
    service.delete("/items", item="../users/A", purge=True)
    service.delete("/ratings", user="A", item="a/b")
    assert (service.get("/users")["users"], service.stored("A")) == (["A"], {"Pizza": 1})
    for path in ("/users", "/items", "/ratings"):
        service.delete(path, status=422)


def test_users_are_excluded_and_readmitted_together_or_not_at_all(service):
    service.rate(*LUNCH)
    service.post("/excluded-users", {"users": ["A", "nobody"], "excluded": True}, status=404)
    assert service.get("/excluded-users")["users"] == []
    for group in (["A", "C"], ["B"]):
        service.post("/excluded-users", {"users": group, "excluded": True}, status=204)
    assert service.get("/excluded-users")["groups"] == [["A", "C"], ["B"]]
    service.post("/excluded-users", {"users": ["A", "C"], "excluded": False}, status=204)
    assert service.get("/excluded-users")["users"] == ["B"]
