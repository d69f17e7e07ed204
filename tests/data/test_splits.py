from dataclasses import replace

import numpy as np
import pytest

from rankwise.data.interactions import Interactions
from rankwise.data.splits import hold_out, random_folds
from rankwise.data.timeline import steps_back
from rankwise.timestamps import SECOND, UNDATED
from tests.planted import log_of, planted_ratings, walks

RATINGS = Interactions.of_matrix(planted_ratings(80, 60))
LOG = log_of(walks())


def dense(log):
    return log.matrix().to_dense()


def test_a_random_split_parts_the_ratings():
    split = hold_out(RATINGS)
    assert (split.kind, len(split.held.values)) == ("random", round(0.1 * len(RATINGS.values)))
    assert np.array_equal(dense(split.train) + dense(split.held), dense(RATINGS))
    assert hold_out(RATINGS.take(np.arange(2))) is None


@pytest.mark.parametrize("log", [RATINGS, LOG])
def test_every_pair_is_held_out_once_and_whole(log):
    folds = list(random_folds(log, 3, seed=0))
    np.testing.assert_array_equal(sum(dense(fold.held) for fold in folds), dense(log))
    for fold in folds:
        np.testing.assert_array_equal(dense(fold.train) + dense(fold.held), dense(log))
        assert not (dense(fold.train) * dense(fold.held)).any()
    assert np.ptp([len(fold.held.matrix().values) for fold in folds]) <= 1


def test_the_seed_decides_the_folds():
    first, again, other = (dense(next(random_folds(RATINGS, 3, seed)).held) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_case_knows_all_of_its_users_past_and_nothing_later():
    split = hold_out(LOG)
    assert split.kind == "time"
    assert len(split.train.items) == pytest.approx(0.9 * len(LOG.items), abs=2)
    assert split.train.times.max() < split.later.times.min()
    for case, user in enumerate(split.users):
        (moment,), whole = set(split.held.history(case).times), LOG.history(user)
        assert split.later.times.min() <= moment
        assert split.known.history(case).times.tolist() == whole.times[whole.times < moment].tolist()


@pytest.mark.parametrize(
    "times",
    [
        np.full(len(LOG.items), 10**15),
        10**15 + np.arange(len(LOG.items)),
        LOG.entry_users() * np.int64(SECOND),
    ],
    ids=["one date", "stamped in one load", "one date a user"],
)
def test_dates_with_no_order_are_split_at_random(times):
    assert hold_out(replace(LOG, times=times)).kind == "random"


def test_a_visit_has_no_order_and_undated_entries_are_oldest():
    steps, visits = steps_back(np.int64([5, UNDATED, 9, 5, 9, 7]), np.ones(6, np.float32))
    assert (steps.tolist(), visits.tolist()) == ([3, 5, 0, 3, 0, 2], [2, 3, 0, 2, 0, 1])
