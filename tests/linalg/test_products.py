import numpy as np
import pytest
from numpy.testing import assert_allclose

from rankwise.linalg import shards
from rankwise.linalg.products import gram_times, times, transposed_times
from tests.planted import planted_ratings


@pytest.mark.parametrize("cores", [1, 5])
@pytest.mark.parametrize("count", [1, 16, 37])
def test_products_match_numpy(monkeypatch, cores, count):
    monkeypatch.setattr(shards, "core_count", lambda: cores)
    monkeypatch.setattr(shards, "MIN_SHARD_WORK", 1)
    matrix = planted_ratings(90, 50, density=0.05)
    dense, random = matrix.to_dense(), np.random.default_rng(0)
    by_item, by_user = random.standard_normal((50, count)), random.standard_normal((90, count))
    assert_allclose(times(matrix, by_item), dense @ by_item, atol=1e-4)
    assert_allclose(transposed_times(matrix, by_user), dense.T @ by_user, atol=1e-4)
    assert_allclose(gram_times(matrix, by_item), dense.T @ dense @ by_item, atol=1e-3)


def test_a_mismatched_shape_is_refused():
    with pytest.raises(ValueError, match="expected 5 rows"):
        times(planted_ratings(9, 5), np.ones((4, 1)))
