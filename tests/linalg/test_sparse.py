import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from rankwise.linalg.sparse import SparseRows
from tests.planted import planted_ratings, sparse_rows


def test_entries_in_any_order_become_sorted_rows():
    expected = csr_array(planted_ratings(40, 30).to_dense())
    cells = expected.tocoo()
    order = np.random.default_rng(0).permutation(cells.nnz)
    matrix = SparseRows.from_entries(cells.row[order], cells.col[order], cells.data[order], cells.shape)
    assert_array_equal(matrix.starts, expected.indptr)
    assert_array_equal(matrix.columns, expected.indices)
    assert_array_equal(matrix.values, expected.data)


def test_a_stored_zero_is_an_entry():
    matrix = SparseRows.from_entries([0, 2], [1, 1], [0, 4], (3, 3))
    assert matrix.counts.tolist() == [1, 0, 1]
    assert matrix.column_counts().tolist() == matrix.transposed().counts.tolist() == [0, 2, 0]


def test_operations_match_those_on_the_dense_matrix():
    matrix = planted_ratings(40, 30, density=0.05)
    dense = matrix.to_dense()
    assert_array_equal(matrix.transposed().to_dense(), dense.T)
    assert_array_equal(matrix.take([7, 0, 7, 39]).to_dense(), dense[[7, 0, 7, 39]])
    assert_array_equal(matrix.with_values(-matrix.values).to_dense(), -dense)
    assert_allclose(matrix.row_sums(), dense.sum(axis=1))
    assert_allclose(matrix.row_norms(), np.linalg.norm(dense, axis=1), rtol=1e-6)
    assert matrix.take([]).height == 0


@pytest.mark.parametrize(("row", "column"), [(-1, 0), (2, 0), (0, 2), (0, 2**32)])
def test_a_cell_outside_the_shape_is_refused(row, column):
    with pytest.raises(IndexError):
        SparseRows.from_entries([row], [column], [1], (2, 2))


def test_values_must_match_the_cells():
    with pytest.raises(ValueError, match="length"):
        SparseRows.from_entries([0, 1], [0, 1], [1], (2, 2))
    with pytest.raises(ValueError, match="expected 2 values"):
        sparse_rows(np.eye(2)).with_values([1])
