import numpy as np
from numpy.testing import assert_array_equal

from app.model.matrices.rearranging import overlaid, stacked
from tests.planted import planted_ratings


def test_an_overlay_keeps_the_base_where_the_top_has_gaps():
    base, top = planted_ratings(9, 12, density=0.5), planted_ratings(4, 14, density=0.3)
    rows, columns = np.int32([8, -1, 0, 3]), np.int32([0, -1, 1, 3, 4, 5, 6, 8, 9, 10, 13, -1])
    under = np.zeros((4, 15))
    under[:, columns] = base.to_dense()[rows] * (rows >= 0)[:, None]
    merged = overlaid(base, rows, columns, top)
    assert_array_equal(merged.to_dense(), np.where(top.to_dense() != 0, top.to_dense(), under[:, :14]))
    assert all(np.all(np.diff(merged.row(row)[0]) > 0) for row in range(4))


def test_stacked_rows_keep_their_order():
    table = planted_ratings(9, 12, density=0.5)
    assert_array_equal(
        stacked([table.take(rows) for rows in ([0, 1], [], range(2, 9))]).to_dense(), table.to_dense()
    )
