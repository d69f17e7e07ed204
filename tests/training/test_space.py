from functools import cache

import numpy as np
import pytest

from rankwise.models.neighbors.precision.report import measure_precision
from rankwise.models.neighbors.svd import AXES, fit_space
from rankwise.training import space as budget
from rankwise.training.options import FitOptions
from rankwise.training.space import affordable_rank, fit_measured_space
from tests.planted import DEGENERATE_TABLES, planted_ratings, sparse_rows

# With so little structure, the target needs far more than 128 ranks.
NOISY = planted_ratings(600, 420, density=0.06)


def fitted(design=NOISY, **options):
    space, report = fit_measured_space(design, FitOptions(**options), lambda _: None)
    return len(space.values), report


@cache
def measured_whole():
    return measure_precision(NOISY, fit_space(NOISY, 420))


@pytest.mark.parametrize("axis", AXES)
@pytest.mark.parametrize(("work", "worst"), [(10**9, 0.005), (0, 0.06)], ids=["measured", "extrapolated"])
def test_estimates_above_the_kept_ranks_lie_within_their_margin(monkeypatch, axis, work, worst):
    monkeypatch.setattr(budget, "SPARSE_WORK", work)
    report, truth = fitted(max_rank=64)[1], measured_whole().among(axis)
    precision, margin = report.estimates[axis]
    errors = np.abs(precision - truth.precision)
    assert errors.max() < worst
    assert np.mean(errors <= margin) > 0.9
    assert precision[-1] == pytest.approx(1, abs=1e-3)
    assert report.needed_rank(axis, 0.9) == pytest.approx(truth.smallest_rank(0.9), rel=6 * worst)


def test_the_automatic_rank_grows_until_both_axes_reach_the_target():
    kept, report = fitted()
    needed = max(report.among(axis).smallest_rank(0.9) for axis in AXES)
    assert 128 < needed <= kept < 1.25 * needed
    assert fitted(target_precision=0.6)[0] == 128
    assert fitted(target_precision=0.6, neighbor_rank=150)[0] == 150


def test_the_automatic_rank_stops_at_the_budget(monkeypatch):
    monkeypatch.setattr(budget, "SPARSE_WORK", 140 * len(NOISY.values))
    kept, report = fitted()
    assert kept == affordable_rank(NOISY) == 140
    assert report.items.smallest_rank(0.9) is None
    assert report.needed_rank("items", 0.9) > 140


def test_neighbours_are_best_near_the_planted_rank():
    random = np.random.default_rng(0)
    alike = np.arange(800)[:, None] % 8 == np.arange(400) % 8
    report = fitted(sparse_rows(1.0 * (random.random(alike.shape) < np.where(alike, 0.12, 0.02))))[1]
    for axis in AXES:
        quality = report.among(axis).quality
        assert quality.better_below(report.needed_rank(axis, 0.9)) in (8, 16)
        assert quality.better_below(8) is None


def test_no_rank_foretells_noise_better_than_another():
    """It would, if the held-out ratings had shaped the space."""
    report = fitted(sparse_rows(1.0 * (np.random.default_rng(0).random((600, 400)) < 0.1)))[1]
    for axis in AXES:
        assert np.ptp(report.among(axis).quality.ndcg) < 0.03


@pytest.mark.parametrize("max_rank", [1, None])
@pytest.mark.parametrize("name", DEGENERATE_TABLES)
def test_degenerate_tables_get_finite_estimates(name, max_rank):
    design = DEGENERATE_TABLES[name]
    for precision, margin in fitted(design, max_rank=max_rank)[1].estimates.values():
        assert len(precision) == min(design.height, design.width)
        assert np.all((precision >= 0) & (precision <= 1) & (margin >= 0))
