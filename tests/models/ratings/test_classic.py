import numpy as np
import pytest
from numpy.testing import assert_allclose

from rankwise.models.ratings.classic import fit_classic
from tests.planted import DEGENERATE_TABLES, planted_ratings, sparse_rows

LUNCH = sparse_rows([[9, 2, 1, 8], [8, 5, 6, 10], [7, 9, 8, 9], [2, 3, 4, 8], [0, 9, 0, 7]])
FILLS = ["user_mean", "item_mean", 2.5]


def imputed(model, rows):
    users, items = np.indices((rows.height, rows.width), np.int32).reshape(2, -1)
    return model.predict(model.fold_in(rows), users, items).reshape(rows.height, rows.width)


def imputed_densely(ratings, rank, fill):
    table = np.where(ratings.to_dense() != 0, ratings.to_dense().astype(np.float64), np.nan)
    if isinstance(fill, str):
        fill = np.nanmean(table, axis=int(fill == "user_mean"), keepdims=True)
    filled = np.where(np.isnan(table), fill, table)
    means, spreads = filled.mean(axis=1, keepdims=True), filled.std(axis=1, keepdims=True)
    left, values, right = np.linalg.svd((filled - means) / spreads, full_matrices=False)
    return left[:, :rank] * values[:rank] @ right[:rank] * spreads + means


def test_the_lunch_table_gives_the_published_matrix():
    published = [
        [7.6667, 0.5676, 3.4658, 8.2999],
        [7.9954, 4.9950, 6.0085, 10.0010],
        [7.0268, 9.0288, 7.9505, 8.9940],
        [2.7065, 3.7590, 2.6934, 7.8411],
        [4.3160, 8.2652, 6.2650, 7.1538],
    ]
    assert_allclose(imputed(fit_classic(LUNCH, 2, 5.0), LUNCH), published, atol=1e-4)


def test_by_default_the_newcomer_prefers_hamburgers():
    korean, _, hamburger, _ = imputed(fit_classic(LUNCH, None, "user_mean"), LUNCH)[4]
    assert hamburger > korean + 0.1


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("shape", [(40, 30), (400, 200), (200, 400)])
def test_it_matches_filling_the_matrix_densely(shape, fill):
    ratings = planted_ratings(*shape, density=0.5)
    assert_allclose(
        imputed(fit_classic(ratings, 4, fill), ratings), imputed_densely(ratings, 4, fill), atol=5e-3
    )


@pytest.mark.parametrize("fill", FILLS)
def test_a_user_folded_in_alone_gets_the_same_taste(fill):
    ratings = planted_ratings(40, 30)
    model = fit_classic(ratings, 4, fill)
    assert_allclose(model.fold_in(ratings.take([7]))[0], model.fold_in(ratings)[7], atol=1e-5)


def test_an_unknown_user_is_the_average_user():
    model = fit_classic(LUNCH, 2, "user_mean")
    assert_allclose(
        imputed(model, sparse_rows([[0, 0, 0, 0]]))[0], imputed(model, LUNCH).mean(axis=0), rtol=1e-5
    )


def test_an_unseen_item_gets_the_users_mean():
    model = fit_classic(LUNCH, 2, "user_mean")
    assert_allclose(model.predict(model.fold_in(LUNCH), np.array([0, 4]), np.array([-1, -1])), [5, 8])


@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("fill", FILLS[:2])
def test_predictions_scale_with_the_unit(fill, unit):
    scaled = LUNCH.with_values(LUNCH.values * unit)
    expected = imputed(fit_classic(LUNCH, None, fill), LUNCH)
    assert_allclose(imputed(fit_classic(scaled, None, fill), scaled) / unit, expected, atol=1e-4)


@pytest.mark.parametrize("fill", FILLS)
@pytest.mark.parametrize("rank", [None, 15])
@pytest.mark.parametrize("name", DEGENERATE_TABLES)
def test_degenerate_tables_give_finite_ratings(name, rank, fill):
    ratings = DEGENERATE_TABLES[name]
    model = fit_classic(ratings, rank, fill)
    assert 1 <= model.rank <= min(ratings.height, ratings.width)
    assert np.isfinite(imputed(model, ratings)).all()
