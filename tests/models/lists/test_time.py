"""Transitions and the trend."""

import numpy as np
import pytest

from rankwise.models.lists.transitions import SHRINKAGE, TIE, WINDOW, fit_transitions
from rankwise.models.lists.trend import HALF_LIVES, fit_trend
from rankwise.models.lists.type_weights import TypeWeights
from tests.models.lists.test_affinity import dense
from tests.planted import log_of, walks

ITEMS = 30


def transitions(rows):
    return fit_transitions(log_of(rows, shape=(50, ITEMS)), TypeWeights(), np.eye(ITEMS, dtype=np.float32))[0]


def test_transitions_follow_their_formula():
    rows, counts = walks(50, ITEMS, 25, stray=0.6), np.zeros((ITEMS, ITEMS))
    for user in range(50):
        path = [row[1] for row in rows if row[0] == user]
        for place, item in enumerate(path):
            for distance, later in enumerate(path[place + 1 : place + 1 + WINDOW], 1):
                counts[item, later] += (
                    (item != later) / distance / (path.count(item) * path.count(later)) ** 0.5
                )
    expected = counts / np.sqrt(np.outer(counts.sum(axis=1) + SHRINKAGE, counts.sum(axis=0) + SHRINKAGE))
    found = transitions(rows)
    np.testing.assert_allclose(dense(found.forward), expected, rtol=1e-4)
    np.testing.assert_allclose(dense(found.backward), expected.T, rtol=1e-4)


def test_items_of_one_visit_follow_each_other_alike():
    forward = dense(transitions([(0, 3, 1, 5), (0, 4, 1, 5)]).forward)
    assert forward[3, 4] == forward[4, 3] == pytest.approx(TIE / (TIE + SHRINKAGE))


def trend(rows):
    return fit_trend(log_of(rows), TypeWeights())


def steady_log():
    """Row n is by user n, of item n // 100."""
    return [(row, row // 100, 1, row) for row in range(2000)]


def test_a_count_halves_with_each_half_life_of_newer_rows():
    ages = (1999 - np.arange(2000)) / 2000
    expected = (0.5 ** (ages / HALF_LIVES[2])).reshape(20, 100).sum(axis=1)
    np.testing.assert_allclose(trend(steady_log()).counts[2], expected, rtol=0.12)


def test_one_row_from_the_far_future_does_not_age_the_rest():
    plain, strayed = (trend(steady_log() + more) for more in ([], [(0, 0, 1, 10**9)]))
    np.testing.assert_allclose(strayed.counts[1, 1:], plain.counts[1, 1:], rtol=0.1, atol=0.01)


def test_one_user_cannot_set_the_trend():
    flooded = trend(steady_log() + [(0, 0, 1000, 3000 + n) for n in range(5000)])
    assert flooded.current().argmax() == 19
    assert flooded.counts[:, 0].max() < 5
