import asyncio

import httpx2
import pytest

from rankwise.services import scoring
from rankwise.serving.batches import Batch
from tests.databases import on_sqlite
from tests.service import LUNCH, camp, listed, two_camps

pytestmark = on_sqlite

RANK_BY = ["relevance", "rating", "similar_users", "similar_items"]
ITEMS = {f"i{n}" for n in range(40)}


@pytest.fixture
def shop(service):
    service.load(two_camps(), scale=[1, 5])
    return service


def test_lists_follow_the_users_taste_and_hold_nothing_rated(shop):
    for rank_by in RANK_BY:
        for user in ("u0", "u1"):
            answer = shop.get(f"/users/{user}/recommendations", rank_by=rank_by, limit=100)
            assert set(listed(answer)) == ITEMS - shop.stored(user).keys()
            assert {camp(item) for item in listed(answer)[:4]} == {camp(user)}
            scores = [entry["score"] for entry in answer["items"]]
            assert scores == sorted(scores, reverse=True)
            assert (answer["basis"], answer["model_version"]) == ("model", 1)
    assert set(shop.recommended("u0", include_rated=True, limit=100)) == ITEMS


@pytest.mark.parametrize("bad_cursors", [0, 1])
def test_lists_that_are_scored_together_are_those_asked_for_alone(shop, monkeypatch, bad_cursors):
    paths = [f"/users/u{n}/recommendations?limit={n + 1}" for n in range(6)]
    paths += [f"/items/i{n}/related?kind={kind}" for n, kind in enumerate(["similar", "together", "next"])]
    paths += [f"/items/i{n}/neighbors?limit={n + 1}" for n in range(3)] + ["/items/i1/neighbors?rank=2"]
    paths += ["/users/u6/recommendations?diversity=0.5", "/users/u7/recommendations?diversity=0.1"]
    paths += ["/users/u1/recommendations?cursor=x"] * bad_cursors
    alone = [shop.http.get(shop.prefix + path) for path in paths]
    batch_sizes = []

    def counted(pending):
        batch_sizes.append(len(pending))
        return Batch(pending)

    async def ask_at_once():
        transport = httpx2.ASGITransport(shop.http.app)
        async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            return await asyncio.gather(*(client.get(shop.prefix + path) for path in paths))

    monkeypatch.setattr(scoring, "Batch", counted)
    monkeypatch.setattr(scoring, "MIN_THREAD_WORK", 0)
    together = shop.http.portal.call(ask_at_once)

    assert max(batch_sizes) == scoring.BATCH_SIZE
    assert [reply.status_code for reply in together] == [200] * 15 + [422] * bad_cursors
    assert [reply.json() for reply in together[:15]] == [reply.json() for reply in alone[:15]]


def test_a_short_list_is_the_top_of_the_whole_list(service):
    service.load(two_camps(items=120))
    for user in (f"u{n}" for n in range(8)):
        whole = service.recommended(user, limit=1000)
        assert all(service.recommended(user, limit=limit) == whole[:limit] for limit in (1, 2, 5, 30))


def test_a_list_carries_the_same_rating_as_a_prediction(shop):
    (entry,) = shop.get("/users/u0/recommendations", limit=1)["items"]
    assert entry["predicted_rating"] == shop.predicted("u0", entry["item"])[entry["item"]]["rating"]


def test_an_item_just_rated_is_gone_from_the_very_next_list(shop, replica):
    first = replica.recommended("u0")[0]
    shop.rate(("u0", first, 5))
    assert first not in replica.recommended("u0", limit=100)
    shop.delete(f"/users/u0/ratings/{first}")
    assert replica.recommended("u0")[0] == first


def test_a_new_users_first_ratings_give_a_personal_list(shop):
    shop.rate(*[("new", f"i{n}", 5) for n in (1, 3, 5, 7)], ("new", "brand new", 5))
    for rank_by in ("relevance", "similar_users", "similar_items"):
        answer = shop.get("/users/new/recommendations", rank_by=rank_by, limit=100)
        assert answer["basis"] == "fold_in"
        assert {camp(item) for item in listed(answer)[:5]} == {1}
        assert len(listed(answer)) == 36


def test_an_unknown_user_gets_well_liked_popular_items(service):
    hit, flop = [(f"u{n}", "hit", 5) for n in range(50)], [(f"u{n}", "flop", 1) for n in range(60)]
    service.rate(*two_camps(), *hit, *flop, ("u0", "niche", 5))
    for version in (None, 1):
        answer = service.get("/users/nobody/recommendations", limit=100)
        assert (answer["basis"], answer["model_version"]) == ("popular", version)
        assert (listed(answer)[0], listed(answer)[-1]) == ("hit", "flop")
        assert "hit" not in service.recommended("u1")
        assert listed(service.get("/popular"))[:2] == ["flop", "hit"]
        top_rated = listed(service.get("/top-rated"))
        assert top_rated[0] == "hit"
        assert "niche" not in top_rated[:2]
        service.fit()


def test_a_user_who_has_rated_everything_gets_an_empty_list(service):
    service.load(LUNCH)
    assert service.recommended("A") == []
    assert service.recommended("E", rank_by="rating") == ["Hamburger", "Korean"]


def test_an_empty_dataset_gives_empty_lists(service):
    service.configure()
    assert [service.recommended("a", rank_by=rank_by, explain=True) for rank_by in RANK_BY] == [[]] * 4
    assert (
        listed(service.get("/top-rated"))
        == listed(service.post("/recommendations", {"users": ["a", "b"]}))
        == []
    )


def test_events_get_lists_but_not_by_rating(service):
    service.load([row for row in two_camps() if row[2] > 3], feedback="events")
    for rank_by in ("relevance", "similar_users", "similar_items"):
        answer = service.get("/users/u0/recommendations", rank_by=rank_by, limit=3)
        assert {camp(item) for item in listed(answer)} == {0}
        assert {entry["predicted_rating"] for entry in answer["items"]} == {None}
    assert camp(listed(service.post("/recommendations", {"ratings": [{"item": "i1"}]}))[0]) == 1
    assert camp(listed(service.post("/recommendations", {"users": ["u1", "u3"]}))[0]) == 1
    service.get("/users/u0/recommendations", rank_by="rating", status=409)
    service.get("/top-rated", status=409)


def test_filters_give_exactly_the_eligible_items(shop):
    tags = {
        f"i{n}": [tag for tag, step in (("two", 2), ("three", 3), ("five", 5)) if n % step == 0]
        for n in range(40)
    }
    shop.post("/items", [{"item": item, "tags": own} for item, own in tags.items()])
    options = {"tag": ["two", "three"], "without_tag": ["five"], "exclude": ["i6", "unknown"]}
    eligible = {"i12", "i18", "i24", "i36"}
    for rank_by in RANK_BY:
        assert set(shop.recommended("u1", rank_by=rank_by, **options)) == eligible - shop.stored("u1").keys()
    assert set(listed(shop.post("/recommendations", {"users": ["u0", "u1"], **options}))) == eligible
    assert set(listed(shop.get("/popular", **options))) == eligible
    assert {found["id"] for found in shop.get("/items/i1/neighbors", **options)["neighbors"]} == eligible
    assert shop.recommended("u1", tag="unknown") == []


def test_candidates_are_ranked_whole_unless_a_limit_is_set(shop):
    body = {"user": "u0", "candidates": [*sorted(ITEMS)[:25], "unknown"], "include_rated": True}
    whole = shop.post("/recommendations", body)
    assert (sorted(listed(whole)), whole["next_cursor"]) == (sorted(ITEMS)[:25], None)
    assert listed(shop.post("/recommendations", body | {"limit": 3})) == listed(whole)[:3]
    assert listed(shop.post("/recommendations", body | {"candidates": []})) == []


def test_pages_do_not_repeat_across_a_refit(shop):
    seen = []
    for seed, page in enumerate(shop.pages("/users/u0/recommendations", "items", limit=9), 1):
        seen += [entry["item"] for entry in page]
        shop.load([row for row in two_camps(seed=seed) if row[0] != "u0"])
    assert sorted(seen) == sorted(ITEMS - shop.stored("u0").keys())


def test_a_cart_steers_the_list_and_stores_nothing(shop):
    cart = [{"item": item} for item in ("i1", "i3", "i5", "unknown")]
    answer = shop.post("/recommendations", {"ratings": cart, "limit": 100})
    assert (answer["basis"], len(answer["items"])) == ("fold_in", 37)
    assert {camp(item) for item in listed(answer)[:5]} == {1}
    with_user = shop.post("/recommendations", {"user": "u0", "ratings": cart, "limit": 100})
    assert set(listed(with_user)) == ITEMS - shop.stored("u0").keys() - {"i1", "i3", "i5"}
    assert shop.get()["up_to_date"]
    shop.post("/recommendations", {"ratings": [{"item": "i1", "rating": 6}]}, status=422)


def test_a_group_settles_lunch(service):
    service.load(LUNCH, method="classic", rank=2, fill=5)
    body = {"users": list("ABCDE"), "candidates": ["Korean", "Hamburger"]}
    korean, hamburger = service.post("/recommendations", body)["items"]
    assert (korean["item"], korean["score"]) == (
        "Korean",
        pytest.approx((9 + 8 + 7 + 2 + 4.3160) / 5, abs=1e-3),
    )
    assert [(m["user"], m["observed"]) for m in hamburger["members"]] == [
        *zip("ABCDE", [1, 6, 8, 4, None], strict=True)
    ]
    assert [m["rating"] for m in hamburger["members"]] == pytest.approx([1, 6, 8, 4, 6.2650], abs=1e-3)
    miserable = service.post("/recommendations", {"users": list("CDE"), "strategy": "least_misery"})
    assert listed(miserable) == ["Chinese", "Hamburger", "Pizza", "Korean"]
    assert [entry["score"] for entry in miserable["items"]] == [7, 4, 3, 2]


def test_a_members_event_is_not_taken_for_their_rating(service):
    service.load(LUNCH, method="classic", rank=2, fill=5)
    service.send(("E", "Korean", "click"), ("A", "Korean", "purchase", 2))
    (korean,) = service.post("/recommendations", {"users": ["A", "E"], "candidates": ["Korean"]})["items"]
    assert [member["rating"] for member in korean["members"]] == pytest.approx([9, 4.3160], abs=1e-3)
    assert korean["score"] == pytest.approx((9 + 4.3160) / 2, abs=1e-3)


def test_a_group_takes_guests_strangers_and_every_ranking(shop):
    body = {"users": ["u0", "u2", "nobody"], "ratings": [{"item": "i0", "rating": 5}], "include_rated": False}
    unrated = ITEMS - shop.stored("u0").keys() - shop.stored("u2").keys() - {"i0"}
    for rank_by in RANK_BY:
        for strategy in ("average", "least_misery"):
            answer = shop.post(
                "/recommendations", body | {"rank_by": rank_by, "strategy": strategy, "limit": 100}
            )
            assert set(listed(answer)) == unrated
            assert [m["basis"] for m in answer["items"][0]["members"]] == [
                "model",
                "model",
                "mean",
                "fold_in",
            ]


@pytest.mark.parametrize("audience", [{"user": "u0"}, {"users": ["u0", "u1"]}, {"ratings": [{"item": "i1"}]}])
def test_an_explanations_parts_sum_to_its_affinity(shop, monkeypatch, audience):
    shop.post("/items", [{"item": item, "tags": ["t"]} for item in ("i0", "i2", "i3", "newcomer")])
    own = {item for user in ("u0", "u1") for item in shop.stored(user)} | {"i1"}
    for rank_by in RANK_BY:
        answer = shop.post(
            "/recommendations", {**audience, "rank_by": rank_by, "explain": True, "limit": 100}
        )
        assert any(entry["because"] for entry in answer["items"])
        for entry in answer["items"]:
            shares = [reason["share"] for reason in entry["because"]]
            assert shares == sorted(shares, reverse=True)
            assert {reason["item"] for reason in entry["because"]} <= own
            assert sum(shares) + entry["remainder"] == pytest.approx(entry["affinity"], abs=1e-6)


def test_the_shares_of_a_short_history_are_all_of_the_affinity_but_for_popularity(shop):
    shop.post("/items", [{"item": item, "tags": ["odd"]} for item in ("i5", "i7", "i9", "newcomer")])
    shop.rate(("new", "i1", 5), ("new", "i3", 4))
    for rank_by in RANK_BY:
        answer = shop.get("/users/new/recommendations", rank_by=rank_by, explain=True, limit=100)
        complete = [entry for entry in answer["items"] if len(entry["because"]) == 2]
        assert "newcomer" in [entry["item"] for entry in complete]
        assert all(entry["remainder"] > -1e-5 for entry in complete)
        if rank_by.startswith("similar"):
            assert all(entry["remainder"] < 1e-5 for entry in complete)
        assert {(r["item"], r["rating"]) for r in complete[0]["because"]} == {("i1", 5), ("i3", 4)}


def test_a_user_who_hated_all_they_tried_is_not_shown_more_of_the_same(shop):
    shop.rate(*[("new", f"i{n}", 1) for n in (1, 3, 5, 7)])
    answer = shop.get("/users/new/recommendations", explain=True, limit=5)
    assert (answer["basis"], {camp(item) for item in listed(answer)}) == ("fold_in", {0})
    assert not any(entry["because"] for entry in answer["items"])


def test_a_tagged_newcomer_takes_its_place_in_a_short_list(service):
    service.load(two_camps(items=120))
    best = service.recommended("u0", limit=1)[0]
    service.post(
        "/items", [{"item": best, "tags": ["rare"]}, {"item": "new", "tags": ["rare"]}, {"item": "bare"}]
    )
    whole = service.recommended("u0", limit=1000)
    assert all(
        service.recommended("u0", limit=limit) == whole[:limit] for limit in (1, whole.index("new") + 1)
    )
    assert {camp(item) for item in whole[: whole.index("new")]} == {0}
    assert whole[-1] == "bare"


def test_long_lists_and_lists_that_nobody_could_like_agree_with_short_ones(service):
    for threshold in (None, 1000):
        service.load(two_camps(items=120), like_threshold=threshold)
        whole = service.recommended("u0", limit=1000)
        assert service.recommended("u0", limit=5) == whole[:5]
