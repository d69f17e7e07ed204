import numpy as np
import pytest

from app.model.imputation.leanings import LEANING_SHRINKAGE, leaning_weight, user_leanings
from app.model.imputation.solve import Side, solve
from app.model.imputation.tiles import add_gram, invert
from tests.planted import sparse_rows

SIZES = [16, 32, 64]


def positive_definite(random, size):
    root = random.standard_normal((size, 2 * size))
    return np.float32(root @ root.T / (2 * size))


def uneven_rows(random, height, width):
    """From an empty row to a full one."""
    observed = random.random((height, width)) < np.linspace(0, 1, height)[:, None]
    return sparse_rows(random.standard_normal((height, width)), observed)


def entries(rows, row):
    span = slice(rows.starts[row], rows.starts[row + 1])
    return rows.columns[span], rows.values[span]


def plain_solve(columns, values, other, prior_mean, precision, noise):
    """The posterior mean, covariance and expected squared error of one row."""
    size = len(precision)
    # The second moment of (y, x), where y is the rating less the other side's bias.
    moment, pick = np.zeros((size + 1, size + 1)), np.insert(np.eye(size), 1, 0, axis=0)
    pick[0, 0] = -1
    for column, value in zip(columns, values, strict=True):
        mean = np.r_[value - other.means[column, 0], 1, other.means[column, 1:]]
        moment += other.trust[column] * np.outer(mean, mean)
    spreads = np.sqrt(other.trust[columns] @ other.variances[columns])
    moment += pick @ (other.correlation * np.outer(spreads, spreads)) @ pick.T
    gram, pull = moment[1:, 1:], moment[0, 1:]
    covariance = np.linalg.inv(precision + gram / noise)
    mean = covariance @ (precision @ prior_mean + pull / noise)
    return mean, covariance, moment[0, 0] - 2 * mean @ pull + mean @ gram @ mean + np.sum(gram * covariance)


@pytest.mark.parametrize("size", SIZES)
def test_solve_agrees_with_numpy(size):
    random = np.random.default_rng(size)
    rows, shared = uneven_rows(random, 70, 150), positive_definite(random, size)
    other = Side(
        means=np.float32(random.normal(0, 0.3, (150, size))),
        variances=np.float32(random.uniform(0.01, 0.1, (150, size))),
        correlation=shared / np.sqrt(np.outer(shared.diagonal(), shared.diagonal())),
        trust=np.float32(random.uniform(0.5, 2, 150)),
    )
    priors, precision = np.float32(random.normal(0, 0.2, (70, size))), 10 * positive_definite(random, size)

    solution = solve(rows, other, priors.copy(), precision, 0.6)

    plain = [plain_solve(*entries(rows, row), other, priors[row], precision, 0.6) for row in range(70)]
    means, covariances, errors = map(np.array, zip(*plain, strict=True))
    np.testing.assert_allclose(solution.means, means, atol=1e-4)
    np.testing.assert_allclose(solution.variances, covariances.diagonal(axis1=1, axis2=2), rtol=1e-3)
    np.testing.assert_allclose(solution.covariance, covariances.sum(axis=0), atol=1e-3)
    np.testing.assert_allclose(solution.errors, errors, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("size", SIZES)
def test_invert_agrees_with_numpy(size):
    matrix = positive_definite(np.random.default_rng(0), size)
    inverse = matrix.copy()
    invert(inverse, np.empty(size, np.float32))
    np.testing.assert_allclose(inverse, np.linalg.inv(matrix), atol=1e-4)


@pytest.mark.parametrize("size", SIZES)
def test_add_gram_adds_the_counted_rows_to_the_lower_triangle(size):
    chunk, gram = np.random.default_rng(0).random((9, size), np.float32), np.ones((size, size), np.float32)
    add_gram(chunk, 7, gram)
    np.testing.assert_allclose(np.tril(gram), np.tril(1 + chunk[:7].T @ chunk[:7]), rtol=1e-5)


def test_leanings_agree_with_numpy():
    random = np.random.default_rng(0)
    rows = uneven_rows(random, 20, 30)
    users, items, bearings = (random.random(shape, np.float32) for shape in [(20, 16), (30, 16), (31, 5)])
    fitted = users[:, :1] + items[:, 0] + users[:, 1:] @ items[:, 1:].T
    residuals = np.where(rows.to_dense() != 0, rows.to_dense() - fitted, 0)
    expected = residuals @ bearings[:-1] / (rows.counts + LEANING_SHRINKAGE)[:, None]
    np.testing.assert_allclose(user_leanings(rows, users, items, bearings), expected, atol=1e-5)


def test_a_correction_is_weighted_only_as_far_as_it_helps():
    corrections, noise = np.random.default_rng(0).standard_normal((2, 10_000))
    assert leaning_weight(3 * corrections + noise, corrections) == pytest.approx(3, abs=0.1)
    assert leaning_weight(noise - corrections, corrections) == 0
    assert leaning_weight(noise, 0 * corrections) == 0
