from types import SimpleNamespace

import numpy as np
import pytest

from rankwise.data.interactions import Interactions
from rankwise.data.splits import hold_out
from rankwise.linalg.sparse import SparseRows
from rankwise.models.interaction_svd import fit_interaction_svd
from rankwise.models.ratings.bayesian.training import MAX_RANK
from rankwise.models.ratings.biases import predict_by_biases
from rankwise.models.ratings.classic import fit_classic
from rankwise.training.imputation import ImputerOptions, fit_imputer, tune_imputer
from tests.planted import DEGENERATE_TABLES, planted_ratings, sparse_rows

METHODS = ["auto", "bayesian", "classic"]
LUNCH = sparse_rows([[9, 2, 1, 8], [8, 5, 6, 10], [7, 9, 8, 9], [2, 3, 4, 8], [0, 9, 0, 7]])
KOREAN, HAMBURGER = 0, 2


def fit(ratings, **options):
    options, split = ImputerOptions(**options), hold_out(Interactions.of_matrix(ratings))
    tuned = split and tune_imputer(split, fit_interaction_svd(split.train.matrix()), options)
    return fit_imputer(ratings, fit_interaction_svd(ratings), options, tuned)


def cells(rows):
    return np.repeat(np.arange(rows.height, dtype=np.int32), rows.counts), rows.columns


def predicted(imputer, split):
    return imputer.predict(imputer.fold_in(split.train), *cells(split.held))


def rmse(ratings, truth):
    return np.sqrt(np.mean((np.clip(ratings, truth.min(), truth.max()) - truth) ** 2))


def with_unknown_user(rows):
    return SparseRows(np.append(rows.starts, rows.starts[-1]), rows.columns, rows.values, rows.width)


@pytest.fixture(scope="module")
def split():
    parts = hold_out(Interactions.of_matrix(planted_ratings(1500, 200, density=0.2)), seed=1)
    return SimpleNamespace(train=parts.train.matrix(), held=parts.held.matrix())


@pytest.fixture(scope="module")
def imputers(split):
    return {method: fit(split.train, method=method) for method in METHODS}


def test_auto_recovers_planted_tastes_far_better_than_biases_or_classic(split, imputers):
    truth = split.held.values
    error = rmse(predicted(imputers["auto"], split).rating, truth)
    assert imputers["auto"].method == "bayesian"
    # The planted noise and the rounding to stars alone come to about 0.42.
    assert error < 0.48
    assert error < 0.7 * rmse(predicted(imputers["classic"], split).rating, truth)
    assert error < 0.6 * rmse(predict_by_biases(split.train, split.train, *cells(split.held)), truth)


@pytest.mark.parametrize("method", ["bayesian", "classic"])
def test_intervals_cover_four_ratings_in_five(split, imputers, method):
    answer, truth = predicted(imputers[method], split), split.held.values
    assert np.all((answer.low <= answer.rating) & (answer.rating <= answer.high))
    assert 0.77 < np.mean((answer.low <= truth) & (truth <= answer.high)) < 0.84


@pytest.mark.parametrize("threshold", [1, 2, 3.7, 4, 5])
def test_chances_match_how_often_the_threshold_is_reached(split, imputers, threshold):
    imputer = imputers["bayesian"]
    chances = imputer.chance(imputer.fold_in(split.train), *cells(split.held), threshold)
    reached = split.held.values >= threshold
    for group in np.array_split(np.argsort(chances), 5):
        assert chances[group].mean() == pytest.approx(reached[group].mean(), abs=0.08)


def test_forecasts_agree_with_numpy(split, imputers):
    model, (users, items) = imputers["bayesian"].model, cells(split.held)
    user_factors, size = imputers["bayesian"].fold_in(split.train), model.items.means.shape[1]
    items = np.where(users % 10 == 0, -1, items)
    p, p_variance, profile, noise = np.split(user_factors[users], [size, 2 * size, -1], axis=1)
    q, q_variance = model.items.means[items], model.items.variances[items]
    mean = p[:, 0] + q[:, 0] + (p * q)[:, 1:].sum(axis=1)
    mean += model.residual_weight * (profile * model.item_embeddings[items]).sum(axis=1)
    variance = ((p**2 + p_variance) * (q**2 + q_variance) - (p * q) ** 2)[:, 1:].sum(axis=1)
    variance += p_variance[:, 0] + q_variance[:, 0] + noise[:, 0] / model.items.confidence[items] ** 2

    ratings, spreads = imputers["bayesian"].moments(user_factors, users, items)

    np.testing.assert_allclose(ratings, model.scale.centre + model.scale.unit * mean, atol=1e-4)
    np.testing.assert_allclose(spreads, model.scale.unit * np.sqrt(variance), rtol=1e-3)


def test_unknown_users_and_items_get_wider_intervals(split, imputers):
    imputer, popular = imputers["bayesian"], split.train.column_counts().argmax()
    user_factors = imputer.fold_in(with_unknown_user(split.train))
    answer = imputer.predict(
        user_factors, np.int32([0, len(user_factors) - 1, 0]), np.int32([popular, popular, -1])
    )
    known, unknown_user, unseen_item = answer.high - answer.low
    assert known < min(unknown_user, unseen_item)


def test_an_erratic_user_gets_wider_intervals(split, imputers):
    imputer, steady = imputers["bayesian"], split.train.take([split.train.counts.argmax()])
    erratic = steady.with_values(np.random.default_rng(0).permutation(steady.values))
    answers = [imputer.predict(imputer.fold_in(row), *cells(steady)) for row in (steady, erratic)]
    assert np.mean(answers[1].high - answers[1].low) > 1.2 * np.mean(answers[0].high - answers[0].low)


def test_folded_in_users_are_served_as_well_as_by_a_refit(split, imputers):
    without = fit(split.train.take(np.arange(150, 1500)))
    tested = cells(split.held)[0] < 150
    folded, refitted = (
        rmse(predicted(imputer, split).rating[tested], split.held.values[tested])
        for imputer in (without, imputers["auto"])
    )
    assert folded < 1.01 * refitted


def test_one_row_folds_in_as_it_does_among_all(split, imputers):
    imputer = imputers["bayesian"]
    alone = imputer.fold_in(split.train.take([7]))
    np.testing.assert_allclose(alone[0], imputer.fold_in(split.train)[7], atol=1e-4)


@pytest.mark.parametrize(("unit", "offset"), [(0.25, -0.25), (5, -15), (25, -25), (1e-4, 0), (1, 1e4)])
def test_the_unit_and_offset_do_not_matter(split, imputers, unit, offset):
    train = split.train.with_values(split.train.values * unit + offset)
    imputer = fit(train)
    answer = imputer.predict(imputer.fold_in(train), *cells(split.held))
    expected = predicted(imputers["auto"], split)
    np.testing.assert_allclose((answer.rating - offset) / unit, expected.rating, atol=0.02)
    np.testing.assert_allclose((answer.high - offset) / unit, expected.high, atol=0.02)


def test_what_a_user_chose_to_rate_informs_their_ratings():
    random = np.random.default_rng(0)
    same_camp = np.arange(1000)[:, None] % 2 == np.arange(100) % 2
    observed = random.random((1000, 100)) < np.where(same_camp, 0.2, 0.02)
    imputer = fit(sparse_rows(random.normal(np.where(same_camp, 4, 2), 0.5), observed))
    # These ratings are alike and middling, so only the choice of items tells the camp.
    newcomer = SparseRows.from_entries([0] * 8, np.arange(0, 16, 2), [3.8] * 8, (1, 100))
    own, other = imputer.predict(imputer.fold_in(newcomer), np.int32([0, 0]), np.int32([50, 51])).rating
    assert own > other + 1


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", DEGENERATE_TABLES)
def test_degenerate_tables_give_finite_answers_near_the_ratings(name, method):
    table = DEGENERATE_TABLES[name]
    imputer = fit(table, method=method)
    user_factors = imputer.fold_in(with_unknown_user(table))
    pairs = np.int32([0, 0, table.height, table.height]), np.int32([0, -1, 0, -1])
    answer, chances = imputer.predict(user_factors, *pairs), imputer.chance(user_factors, *pairs, 3)
    assert np.all((table.values.min() - 1 <= answer.rating) & (answer.rating <= table.values.max() + 1))
    assert answer.low is None or np.isfinite([answer.low, answer.high]).all()
    assert np.all((chances >= 0) & (chances <= 1))


def test_a_tiny_table_gets_classic_without_intervals():
    imputer, pairs = fit(LUNCH), (np.int32([4, 4]), np.int32([KOREAN, HAMBURGER]))
    answer = imputer.predict(imputer.fold_in(LUNCH), *pairs)
    korean, hamburger = imputer.chance(imputer.fold_in(LUNCH), *pairs, 8)
    assert (imputer.method, answer.low, answer.high) == ("classic", None, None)
    assert answer.rating[1] > answer.rating[0]
    assert hamburger > korean


def test_classic_with_a_rank_and_a_fill_is_plain_classic(split):
    plain = fit_classic(split.train, 3, 2.5)
    expected = plain.predict(plain.fold_in(split.train), *cells(split.held))
    imputer = fit(split.train, method="classic", rank=3, fill=2.5)
    np.testing.assert_array_equal(predicted(imputer, split).rating, expected)


def test_classic_finds_the_planted_rank():
    split = hold_out(Interactions.of_matrix(planted_ratings(300, 60, density=1.5)))
    tuned = tune_imputer(split, fit_interaction_svd(split.train.matrix()), ImputerOptions("classic"))
    assert (tuned.imputer.method, tuned.imputer.rank) == ("classic", 4)


@pytest.mark.parametrize(("items", "rank", "expected"), [(80, 2, 2), (10, 40, 10), (80, 1024, MAX_RANK)])
def test_an_explicit_rank_is_honoured_as_far_as_it_can_be(items, rank, expected):
    imputer = fit(planted_ratings(100, items), method="bayesian", rank=rank)
    assert imputer.rank == expected
    assert np.count_nonzero(imputer.model.items.means.any(axis=0)) == 1 + expected
