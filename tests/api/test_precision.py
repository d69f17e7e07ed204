import math
import re

import numpy as np
import pytest

from rankwise.serving import ranks
from tests.databases import on_sqlite
from tests.service import LUNCH, two_camps

pytestmark = on_sqlite


@pytest.mark.parametrize("axis", ["users", "items"])
def test_the_report_has_a_row_for_every_rank(service, axis):
    service.load(two_camps())
    report = service.get("/precision", axis=axis, target=0.95)
    rows = report["ranks"]
    assert [row["rank"] for row in rows] == list(range(1, 41))
    assert all(row["precision"] + row["precision_loss"] == pytest.approx(1) for row in rows)
    assert rows[0]["precision"] == 0
    assert [rows[-1][field] for field in ("precision", "neighbor_recall")] == pytest.approx([1, 1], abs=1e-3)
    assert rows[-1]["frobenius_error"] == pytest.approx(0, abs=1e-3)
    assert report["target_met"]
    assert report["recommended_rank"] == next(row["rank"] for row in rows if row["precision"] >= 0.95)


def test_above_max_rank_only_the_estimate_is_known(service):
    service.load(two_camps(), max_rank=3)
    report = service.get("/precision", ranks="2,20", target=0.999)
    kept, beyond = report["ranks"]
    assert (beyond["rank"], beyond["precision"]) == (20, None)
    assert kept["spectral_precision"] < beyond["spectral_precision"] < 1
    assert (report["target_met"], report["recommended_rank"]) == (False, 3)
    assert (kept["estimated_precision"], kept["estimated_margin"]) == (kept["precision"], kept["margin"])
    service.configure(max_rank=None)
    service.fit()
    (measured,) = service.get("/precision", ranks=20)["ranks"]
    assert beyond["estimated_precision"] == pytest.approx(
        measured["precision"], abs=beyond["estimated_margin"]
    )


def test_following_the_advice_meets_the_target(service):
    service.load(two_camps(), max_rank=3, target_precision=0.98)
    report = service.get("/precision")
    assert f"about rank {report['needed_rank']} (0.1 MB of vectors and " in report["advice"]
    assert f"Raise the highest rank kept from 3 to {report['suggested_max_rank']}." in report["advice"]
    service.configure(max_rank=report["suggested_max_rank"])
    assert service.get("/precision")["advice"].endswith(" The next fit will keep enough ranks.")
    service.fit()
    after = service.get("/precision")
    assert (after["target_met"], after["suggested_max_rank"]) == (True, None)
    assert after["advice"].startswith(f"Rank {after['needed_rank']} is the smallest that keeps 98% precision")


def test_the_advice_names_a_lower_rank_that_serves_better_and_a_majority_of_ties(service):
    random = np.random.default_rng(0)
    rows = {(user, 8 * n + user % 8) for user in range(1000) for n in random.integers(100, size=10).tolist()}
    service.load([(*pair, 1) for pair in rows], target_precision=0.999)
    report = service.get("/precision")
    assert re.search(r"\. \d\d% of comparisons are ties", report["advice"])
    graded = {
        row["rank"]: row["neighbor_ndcg"] for row in report["ranks"] if row["neighbor_ndcg"] is not None
    }
    assert report["better_rank"] == max(graded, key=graded.get)
    better = f"Rank {report['better_rank']} finds better neighbours"
    assert f"{better}, so switch to it from rank {report['recommended_rank']}." in report["advice"]
    service.configure(user_neighbor_rank=report["better_rank"])
    assert f"{better}, and is in use." in service.get("/precision")["advice"]


def test_the_advice_asks_for_a_switch_only_from_another_rank(service):
    service.load(LUNCH, target_precision=0.95)
    finding = "Rank 3 is the smallest that keeps 95% precision among items."
    assert service.get("/precision", axis="items")["advice"] == f"{finding} It is in use."
    service.configure(item_neighbor_rank=2)
    assert service.get("/precision", axis="items")["advice"] == f"{finding} Switch to it from rank 2."


def test_the_advice_keeps_a_rank_in_use_that_is_as_good_as_the_best(service, monkeypatch):
    monkeypatch.setattr(ranks, "_better_rank", lambda *_: 2)
    monkeypatch.setattr(ranks, "_cheaper_rank", lambda *_: 1)
    service.load(LUNCH, target_precision=0.95, item_neighbor_rank=1)
    advice = service.get("/precision", axis="items")["advice"]
    assert advice.endswith(" Rank 1 finds as good neighbours for less work, and is in use.")


def test_each_rank_has_its_cost(service):
    service.load(two_camps(), max_rank=10)
    low, high = service.get("/precision", ranks="2,30")["ranks"]
    assert (low["bytes"], high["bytes"]) == (100 * 2 * 5, 100 * 30 * 5)
    assert 0 < low["search_ms"] <= high["search_ms"]


def test_each_axis_may_have_a_rank_of_its_own(service):
    def ranks():
        return [service.get(f"/{path}/neighbors")["rank"] for path in ("users/u0", "items/i0")]

    service.load(two_camps(), neighbor_rank=5, item_neighbor_rank=7)
    assert (service.get()["max_rank"], ranks()) == (None, [5, 7])
    service.configure(user_neighbor_rank=3, item_neighbor_rank=None)
    assert ranks() == [3, 5]
    assert "user_neighbor_rank 3" in service.configure(max_rank=2, neighbor_rank=1, status=422)["detail"]


def test_a_small_table_is_counted_exactly(service):
    service.load(LUNCH)
    assert {row["margin"] for row in service.get("/precision")["ranks"]} == {0}


def test_a_table_of_ties_has_null_figures(service):
    service.load([(n, n, 1) for n in range(10)])
    report = service.get("/precision")
    assert (report["tied_share"], report["triplets"], report["target_met"]) == (1, 0, False)
    assert {row["precision"] for row in report["ranks"]} == {None}


def test_epsilon_adds_the_johnson_lindenstrauss_dimension(service):
    service.load(two_camps())
    assert service.get("/precision")["johnson_lindenstrauss_dimension"] is None
    dimension = service.get("/precision", epsilon=0.5)["johnson_lindenstrauss_dimension"]
    assert dimension == math.ceil(8 * math.log(60) / 0.5**2)
