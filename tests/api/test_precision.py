import math

import pytest

from tests.service import LUNCH, two_camps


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
