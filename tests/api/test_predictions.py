import math
import random

import numpy as np
import pytest

from tests.databases import on_sqlite
from tests.service import FOODS, LUNCH, listed, two_camps

pytestmark = on_sqlite

PUBLISHED = {
    "A": [7.6667, 0.5676, 3.4658, 8.2999],
    "B": [7.9954, 4.9950, 6.0085, 10.0010],
    "C": [7.0268, 9.0288, 7.9505, 8.9940],
    "D": [2.7065, 3.7590, 2.6934, 7.8411],
    "E": [4.3160, 8.2652, 6.2650, 7.1538],
}


def predict_pairs(service, pairs):
    return service.post("/predictions", {"pairs": [{"user": u, "item": i} for u, i in pairs]})["predictions"]


def test_the_lunch_table_gives_the_published_matrix(service):
    service.load(LUNCH, method="classic", rank=2, fill=5, scale=[0, 11])
    answers = predict_pairs(service, [(user, food) for user in PUBLISHED for food in FOODS])
    assert [answer["rating"] for answer in answers] == pytest.approx(
        np.ravel([*PUBLISHED.values()]), abs=1e-3
    )
    assert [(a["user"], a["item"], a["observed"]) for a in answers if a["observed"] is not None] == LUNCH
    assert {answer["basis"] for answer in answers} == {"model"}


def test_by_default_the_newcomer_prefers_hamburgers(service):
    service.load(LUNCH)
    gaps = service.predicted("E")
    assert gaps.keys() == {"Korean", "Hamburger"}
    assert gaps["Hamburger"]["rating"] > gaps["Korean"]["rating"]


def test_predictions_are_clipped_to_the_observed_range_without_a_scale(service):
    service.load(LUNCH, method="classic", rank=2, fill=5)
    assert service.predicted("A", "Pizza")["Pizza"]["rating"] == 1


def test_before_the_first_model_predictions_fall_back_to_means(service):
    service.configure(scale=[0, 10])
    assert service.predicted("E", "Pizza")["Pizza"]["rating"] == 5
    service.rate(*LUNCH)
    answer = service.get("/users/E/predictions", item=["Chinese", "Hamburger", "Soup"])
    chinese, hamburger, soup = answer["predictions"]
    assert answer["model_version"] is None
    assert {row["basis"] for row in answer["predictions"]} == {"mean"}
    assert chinese["rating"] > soup["rating"] > hamburger["rating"]
    assert chinese["observed"] == 7


def test_unknown_users_and_items_get_labelled_answers(service):
    service.load(two_camps())
    for answer in predict_pairs(service, [("nobody", "i1"), ("u1", "nothing"), ("nobody", "nothing")]):
        assert answer["basis"] == "mean"
        assert 2 < answer["rating"] < 5


def test_a_write_or_a_delete_shows_in_the_next_prediction_on_any_replica(service, replica):
    service.load(two_camps())
    replica.predicted("u0", "i0")
    service.rate(*[("new", f"i{n}", 5 if n % 2 else 1) for n in range(2, 20)])
    liked, disliked = replica.predicted("new", "i1", "i0").values()
    assert liked["basis"] == "fold_in"
    assert liked["rating"] > disliked["rating"]

    item = next(iter(service.stored("u0")))
    before = replica.predicted("u0", item)[item]
    service.delete(f"/users/u0/ratings/{item}")
    after = replica.predicted("u0", item)[item]
    assert (before["basis"], after["basis"], after["observed"]) == ("model", "fold_in", None)
    assert after["rating"] != before["rating"]


def test_a_users_gaps_are_paged_without_repeats_across_a_refit(service):
    service.load(two_camps())
    seen = []
    for page in service.pages("/users/u0/predictions", "predictions", limit=7):
        seen += [row["item"] for row in page]
        service.fit()
    assert sorted(seen) == sorted({f"i{n}" for n in range(40)} - service.stored("u0").keys())


def test_items_asked_for_by_name_are_never_paged(service):
    service.load(two_camps())
    assert len(service.predicted("u0", *[f"i{n}" for n in range(40)])) == 40


@pytest.mark.parametrize(
    "rows",
    [
        [("a", "x", 1), ("a", "y", 5), ("b", "x", 3)],
        [("a", "x", 1), ("a", "y", 5)],
        [("a", "x", 1), ("b", "x", 5)],
        [(user, item, 3) for user in "abc" for item in "xy"],
        [(user, item, 0) for user in "abc" for item in "xy"],
        [(user, item, 1) for user, item in zip("abcdefghij", "xyzklmnopq", strict=True)],
    ],
    ids=["three ratings", "one user", "one item", "all equal", "all zero", "identity"],
)
def test_degenerate_tables_give_sane_answers(service, rows):
    service.load(rows, rank=15)
    values = [row[2] for row in rows]
    for rank_by in ("relevance", "rating", "similar_users", "similar_items"):
        shown = service.get("/users/a/recommendations", rank_by=rank_by, include_rated=True, explain=True)
        assert sorted(listed(shown)) == sorted({row[1] for row in rows})
        assert all(math.isfinite(entry["score"]) for entry in shown["items"])
    for answer in predict_pairs(service, [(user, item) for user in "ab?" for item in "xy?"]):
        assert min(values) <= answer["rating"] <= max(values)
    for axis, name in (("users", "a"), ("items", "x")):
        found = service.get(f"/{axis}/{name}/neighbors", rank=15)
        assert found["rank"] <= 10
        assert all(math.isfinite(neighbor["similarity"]) for neighbor in found["neighbors"])
        assert all(
            row["frobenius_error"] is not None for row in service.get("/precision", axis=axis)["ranks"]
        )


def test_row_order_does_not_change_the_answers(service):
    rows, shuffled = two_camps(), service.other("shuffled")
    service.load(rows)
    shuffled.load(random.Random(0).sample(rows, len(rows)))
    pairs = [(f"u{n}", f"i{n}") for n in range(40)]
    assert predict_pairs(service, pairs) == predict_pairs(shuffled, pairs)
    assert all(
        service.recommended(f"u{n}", limit=40) == shuffled.recommended(f"u{n}", limit=40) for n in range(9)
    )
    assert service.get("/precision") == shuffled.get("/precision")


def test_users_and_items_with_the_same_ids_are_never_confused(service):
    numbered = service.other("numbered")
    service.load(two_camps())
    numbered.load([(user[1:], item[1:], rating) for user, item, rating in two_camps()])
    named = predict_pairs(service, [(f"u{n}", f"i{n + 1}") for n in range(30)])
    bare = predict_pairs(numbered, [(n, n + 1) for n in range(30)])
    assert [(a["rating"], a["observed"]) for a in named] == [(a["rating"], a["observed"]) for a in bare]


def test_events_have_no_ratings_to_predict(service):
    service.load(two_camps(), feedback="events")
    assert service.get("/users/u0/predictions", status=409)["code"] == "events_have_no_ratings"


@pytest.mark.parametrize("method", ["bayesian", "classic"])
def test_intervals_hold_about_four_fifths_of_new_ratings(service, method):
    random, rows = np.random.default_rng(0), two_camps(users=150)
    rows = [(user, item, rating + random.normal(0, 0.5)) for user, item, rating in rows]
    service.load([row for n, row in enumerate(rows) if n % 5], method=method)
    answers = predict_pairs(service, [row[:2] for row in rows[::5]])
    inside = [
        answer["low"] <= row[2] <= answer["high"] for answer, row in zip(answers, rows[::5], strict=True)
    ]
    assert 0.72 < np.mean(inside) < 0.88


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (-10, 10), (0, 100)])
def test_quality_does_not_depend_on_the_unit(service, low, high):
    def rescaled(rating):
        return low + (rating - 1) * (high - low) / 4

    other, rows = service.other("rescaled"), two_camps()
    service.load(rows)
    other.load([(user, item, rescaled(rating)) for user, item, rating in rows], scale=[low, high])
    for user in ("u0", "u1", "u2"):
        expected = [rescaled(row["rating"]) for row in service.predicted(user).values()]
        answered = [row["rating"] for row in other.predicted(user).values()]
        assert answered == pytest.approx(expected, abs=0.002 * (high - low))
        assert other.recommended(user, limit=5) == service.recommended(user, limit=5)


def test_a_guest_gets_what_a_stored_user_would_and_nothing_is_stored(service):
    service.load(two_camps())
    ratings = [{"item": f"i{n}", "rating": 5 if n % 2 else 1} for n in range(12)]
    guest = service.post("/predictions", {"ratings": ratings, "items": ["i0", "i20", "i21"]})["predictions"]
    assert service.get()["up_to_date"]
    service.post("/ratings", [{"user": "new", **rating} for rating in ratings])
    assert [row | {"user": "new"} for row in guest] == list(
        service.predicted("new", "i0", "i20", "i21").values()
    )
    service.post("/predictions", {"ratings": ratings}, status=422)
