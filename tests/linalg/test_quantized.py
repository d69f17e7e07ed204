import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rankwise.linalg.quantized import dots, quantize_query, quantize_rows


@pytest.mark.parametrize(("width", "rank"), [(1, 1), (64, 64), (128, 128), (128, 65), (130, 7), (1024, 1024)])
def test_products_of_codes_are_those_of_whole_numbers(width, rank):
    vectors = np.random.default_rng(0).standard_normal((50, width), np.float32)
    vectors[0], vectors[1] = 1, 0  # the largest product there is, and a row with no scale
    (quantized, scales), (query, _) = quantize_rows(vectors), quantize_query(vectors[0, :rank])
    assert np.all(np.abs(quantized[:, :width] * scales[:, None] - vectors) <= scales[:, None] / 2)
    rows = np.int32([49, 0, 1, 7, 0])
    expected = quantized[rows, :rank].astype(np.int64) @ query[:rank]
    assert_array_equal(dots(quantized, rows, query), expected.astype(np.float32))
