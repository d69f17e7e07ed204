import numpy as np
import pytest
from numpy.testing import assert_allclose

from rankwise.models.neighbors.precision.report import (
    AxisPrecision,
    johnson_lindenstrauss_dimension,
    measure_precision,
)
from rankwise.models.neighbors.svd import fit_space
from tests.planted import DEGENERATE_TABLES, planted_ratings, sparse_rows


def report_on(design, max_rank):
    return measure_precision(design, fit_space(design, max_rank))


@pytest.mark.parametrize(
    ("shape", "tolerance"), [((40, 30), 1e-6), ((500, 200), 1e-5), ((700, 500), 3e-3), ((500, 700), 3e-3)]
)
def test_figures_from_the_spectrum_match_lapack(shape, tolerance):
    design = planted_ratings(*shape, density=0.1)
    values = np.linalg.svd(design.to_dense().astype(np.float64), compute_uv=False)
    report = report_on(design, 12)
    stated = [report.spectral_precision(rank) for rank in range(1, len(values) + 1)]
    assert_allclose(stated, np.log(np.cumsum(values)) / np.log(values.sum()), rtol=tolerance)
    errors = [np.linalg.norm(values[rank:]) / np.linalg.norm(values) for rank in range(1, 13)]
    assert_allclose(report.frobenius_error, errors, atol=1e-5)
    assert report.spectral_precision(0) is report.spectral_precision(len(values) + 1) is None


def test_rank_one_loses_everything_and_full_rank_nothing():
    report = report_on(sparse_rows(np.random.default_rng(0).uniform(1, 5, (12, 8))), 128)
    assert report.users.precision[[0, -1]].tolist() == report.items.precision[[0, -1]].tolist() == [0, 1]
    assert (report.frobenius_error[-1], report.spectral_precision(8)) == (0, 1)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_only_the_spectral_estimate_depends_on_the_unit(unit):
    design = planted_ratings(500, 400)
    plain, scaled = report_on(design, 8), report_on(design.with_values(design.values * unit), 8)
    assert_allclose(scaled.users.precision, plain.users.precision, atol=1e-3)
    assert_allclose(scaled.items.neighbor_recall[1:], plain.items.neighbor_recall[1:], atol=5e-3)
    assert_allclose(scaled.value_sums / unit, plain.value_sums, rtol=1e-3)
    assert (scaled.spectral_precision(4) is None) == (unit < 1)


def test_a_table_of_ties_has_no_precision():
    users = report_on(sparse_rows(np.eye(10)), 15).users
    assert (users.precision, users.margin, users.tied_share, users.triplets) == (None, None, 1, 0)
    assert users.smallest_rank(0.5) is None


def test_the_smallest_rank_is_the_first_to_reach_the_target():
    axis = AxisPrecision(np.array([0, 0.9, 0.8, 0.95]), np.zeros(4), None, 0.0, 30, True)
    assert [axis.smallest_rank(target) for target in (0.9, 0.91, 0.99)] == [2, 4, None]


@pytest.mark.parametrize("name", DEGENERATE_TABLES)
def test_degenerate_tables_give_shares_or_none(name):
    design = DEGENERATE_TABLES[name]
    report = report_on(design, 15)
    assert len(report.frobenius_error) == min(15, design.height, design.width)
    figures = [report.frobenius_error, report.spectral_precision(1)]
    for axis in (report.users, report.items):
        figures += [axis.precision, axis.margin, axis.neighbor_recall, axis.tied_share]
    assert all(figure is None or np.all((figure >= 0) & (figure <= 1)) for figure in figures)
    assert np.isfinite(report.value_sums).all()


def test_johnson_lindenstrauss_dimension():
    assert johnson_lindenstrauss_dimension(1000, 0.1) == 5527
    assert johnson_lindenstrauss_dimension(1, 0.5) == 1
    with pytest.raises(ValueError, match="epsilon"):
        johnson_lindenstrauss_dimension(1000, 0)
