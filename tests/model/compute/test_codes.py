import numpy as np
import pytest
from numpy.testing import assert_array_equal

from app.model.compute.codes import dots, encode_query, encode_rows


@pytest.mark.parametrize(("width", "rank"), [(1, 1), (64, 64), (128, 128), (128, 65), (130, 7), (1024, 1024)])
def test_products_of_codes_are_those_of_whole_numbers(width, rank):
    vectors = np.random.default_rng(0).standard_normal((50, width), np.float32)
    vectors[0], vectors[1] = 1, 0  # the largest product there is, and a row with no step
    (codes, steps), (query, _) = encode_rows(vectors), encode_query(vectors[0, :rank])
    assert np.all(np.abs(codes[:, :width] * steps[:, None] - vectors) <= steps[:, None] / 2)
    rows = np.int32([49, 0, 1, 7, 0])
    expected = codes[rows, :rank].astype(np.int64) @ query[:rank]
    assert_array_equal(dots(codes, rows, query), expected.astype(np.float32))
