import numpy as np

from app.models.biases import predict_by_biases
from tests.planted import sparse_rows


def test_planted_biases_are_recovered():
    random = np.random.default_rng(0)
    table = 3 + random.normal(0, 0.5, (200, 1)) + random.normal(0, 0.5, 300)
    observed = random.random(table.shape) < 0.5
    predicted = predict_by_biases(sparse_rows(table, observed), *np.nonzero(~observed))
    np.testing.assert_allclose(predicted, table[~observed], atol=0.2)


def test_an_unseen_user_and_item_get_the_mean():
    assert predict_by_biases(sparse_rows([[1, 5], [3, 0]]), np.int32([-1]), np.int32([-1])) == [3]
