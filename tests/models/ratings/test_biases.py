import numpy as np

from rankwise.models.ratings.biases import predict_by_biases
from tests.planted import sparse_rows


def test_planted_biases_are_recovered():
    random = np.random.default_rng(0)
    table = 3 + random.normal(0, 0.5, (200, 1)) + random.normal(0, 0.5, 300)
    observed = random.random(table.shape) < 0.5
    rated = sparse_rows(table, observed)
    predicted = predict_by_biases(rated, rated, *np.nonzero(~observed))
    np.testing.assert_allclose(predicted, table[~observed], atol=0.2)


def test_an_unseen_user_and_item_get_the_mean():
    train, known = sparse_rows([[1, 5, 0], [3, 0, 0]]), sparse_rows([[0, 0, 0]])
    assert predict_by_biases(train, known, np.int32([0]), np.int32([2])) == [3]
