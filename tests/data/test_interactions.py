import numpy as np
from numpy.testing import assert_array_equal

from rankwise.data.interactions import Interactions, Type
from tests.planted import planted_ratings


def test_a_pairs_rating_is_found_among_its_events():
    view, rating = Type.VIEW, Type.RATING
    items, types = np.int32([0, 1, 1, 1, 2, 2]), np.uint8([view, view, rating, view, view, rating])
    log = Interactions(np.array([0, 5, 6]), items, np.float32([1, 1, 4.5, 1, 1, 2]), 3, types=types)
    users, asked = np.int32([0, 0, 0, 1, 1, -1, 0, 2]), np.int32([0, 1, 2, 2, 1, 1, -1, 0])
    assert log.ratings_at(users, asked) == [(1, 4.5), (3, 2.0)]


def test_stacked_users_keep_their_order():
    table = planted_ratings(9, 12, density=0.5)
    parts = [Interactions.of_matrix(table).take(np.int32(rows)) for rows in ([0, 1], [], range(2, 9))]
    assert_array_equal(Interactions.stacked(parts).matrix().to_dense(), table.to_dense())


def test_a_history_sums_each_items_events_and_keeps_them_in_order():
    columns = (
        np.int32([1, 0, 1, 1]),
        np.int32([2, 0, 0, 2]),
        np.float64([1, 2, 3, 4]),
        np.int64([9000, 5000, 6000, 7001]),
    )
    events = Interactions.of(*columns, np.ones(4, np.uint8), (3, 3))
    assert events.history(1).times.tolist() == [6000, 7000, 9000]
    assert [part.tolist() for part in events.history(1).totals()] == [[0, 2], [3, 5]]
    assert events.matrix().to_dense().tolist() == [[2, 0, 0], [3, 0, 5], [0, 0, 0]]
