import numpy as np
import pytest

from rankwise.models.interaction_svd import fit_interaction_svd
from rankwise.models.ratings.bayesian.model import PROFILE_SHRINKAGE, residual_weight
from rankwise.models.ratings.bayesian.solve import Factors, add_gram, invert, solve
from rankwise.models.ratings.bayesian.training import fit_bayesian
from rankwise.models.ratings.imputer import Imputer
from tests.planted import planted_ratings, sparse_rows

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
        moment += other.confidence[column] * np.outer(mean, mean)
    spreads = np.sqrt(other.confidence[columns] @ other.variances[columns])
    moment += pick @ (other.correlation * np.outer(spreads, spreads)) @ pick.T
    gram, pull = moment[1:, 1:], moment[0, 1:]
    covariance = np.linalg.inv(precision + gram / noise)
    mean = covariance @ (precision @ prior_mean + pull / noise)
    return mean, covariance, moment[0, 0] - 2 * mean @ pull + mean @ gram @ mean + np.sum(gram * covariance)


@pytest.mark.parametrize("size", SIZES)
def test_solve_agrees_with_numpy(size):
    random = np.random.default_rng(size)
    rows, shared = uneven_rows(random, 70, 150), positive_definite(random, size)
    other = Factors(
        means=np.float32(random.normal(0, 0.3, (150, size))),
        variances=np.float32(random.uniform(0.01, 0.1, (150, size))),
        correlation=shared / np.sqrt(np.outer(shared.diagonal(), shared.diagonal())),
        confidence=np.float32(random.uniform(0.5, 2, 150)),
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


def test_folding_in_is_one_solve_from_the_users_prior_and_a_mean_of_residuals():
    ratings = planted_ratings(300, 200)
    model = fit_bayesian(ratings, fit_interaction_svd(ratings), None)[0]
    items, values = ratings.row(7)
    values, prior = model.scale.standardised(values), model.user_prior
    features = np.r_[model.item_features[items].sum(axis=0) / np.sqrt(len(items)), np.log(len(items)), 1]
    mean, covariance, _ = plain_solve(
        items, values, model.items, features @ prior.weights, prior.precision, model.noise
    )
    residuals = values - mean[0] - model.items.means[items] @ np.r_[1, mean[1:]]
    profile = residuals @ model.item_embeddings[items] / (len(items) + PROFILE_SHRINKAGE)
    (factors,) = Imputer(model, model.scale, None).fold_in(ratings.take([7]))
    np.testing.assert_allclose(factors[:-1], np.r_[mean, covariance.diagonal(), profile], atol=1e-4)


def test_a_correction_is_weighted_only_as_far_as_it_helps():
    corrections, noise = np.random.default_rng(0).standard_normal((2, 10_000))
    assert residual_weight(3 * corrections + noise, corrections) == pytest.approx(3, abs=0.1)
    assert residual_weight(noise - corrections, corrections) == 0
    assert residual_weight(noise, 0 * corrections) == 0
