"""Ratings far from all the others, in a dataset with no scale."""

import numpy as np
import pytest

from rankwise.data.scale import find_strays
from tests.databases import on_sqlite
from tests.service import LUNCH, camp, two_camps


@pytest.mark.parametrize("stray", [99, 1_700_000_000, -1e12])
def test_a_stray_moves_no_answer_and_is_counted(service, stray):
    rows, clean = two_camps(), service.other("clean")
    item = min({f"i{n}" for n in range(40)} - {item for user, item, _ in rows if user == "u7"})
    clean.load(rows)
    service.rate(*rows, ("u7", item, stray))
    assert all(1 <= row["rating"] <= 5 for row in service.predicted("u0", item, "unknown").values())
    service.fit()
    assert (service.get()["strays"], clean.get()["strays"]) == (1, 0)
    assert service.get()["model"]["like_threshold"] == 4
    for path in ("/users/u0/predictions", "/users/u1/recommendations", "/top-rated", "/items/i3/neighbors"):
        assert service.get(path) == clean.get(path)
    assert service.predicted("u7", item)[item] == clean.predicted("u7", item)[item] | {"observed": stray}
    assert item not in service.recommended("u7", limit=100)


@on_sqlite
def test_a_stray_newer_than_the_model_is_not_folded_in(service):
    service.load(two_camps())
    service.rate(("a", "i1", 5), ("b", "i1", 5), ("b", "i2", 99))
    assert service.predicted("a", "i3")["i3"]["rating"] == service.predicted("b", "i3")["i3"]["rating"]


@on_sqlite
def test_a_scale_makes_every_rating_within_it_count(service):
    service.load([*LUNCH, ("E", "Korean", 99)])
    assert service.get()["strays"] == 1
    service.load(LUNCH, scale=[0, 100])
    assert service.get()["strays"] == 0


@pytest.mark.parametrize("seed", range(5))
def test_long_tails_and_rare_levels_are_no_strays(seed):
    random = np.random.default_rng(seed)
    for values in (
        random.lognormal(3, 2, 20_000),
        random.pareto(1.2, 20_000),
        random.standard_t(3, 20_000),
        random.choice([1, 4, 5], 20_000, p=[0.002, 0.198, 0.8]),
        random.choice([1, 5], 20_000, p=[0.998, 0.002]),
    ):
        values = np.append(values, [1.7e9, 1.8e9]).astype(np.float32)
        users = np.arange(len(values), dtype=np.int32) // 20
        assert find_strays(users[:-2], values[:-2]).tolist() == []
        assert find_strays(users, values).tolist() == [20_000, 20_001]


@on_sqlite
@pytest.mark.parametrize("unit", [1e-44, 1e-38, 1e-29])
@pytest.mark.parametrize("settings", [{}, {"method": "classic"}, {"feedback": "events"}])
def test_ratings_too_small_for_float32_still_fit(service, settings, unit):
    rows = [row for row in two_camps(300, 250)[::3] if row[2] > 3 or "feedback" not in settings]
    service.load([(user, item, rating * unit) for user, item, rating in rows], **settings)
    assert {camp(item) for item in service.recommended("u0", limit=3)} == {0}
    assert len(service.get("/items/i0/neighbors")["neighbors"]) == (10 if unit > 1e-30 else 0)


@on_sqlite
def test_one_rating_past_the_end_does_not_widen_everyones_intervals(service):
    service.load([*two_camps(), ("loud", "i0", 8)])
    assert service.get()["strays"] == 0
    assert max(row["high"] for row in service.predicted("u0").values()) == 5
