"""Intervals of click rates, where users differ in how much they click and some see very many lists."""

import numpy as np
import pytest
from scipy.stats import binomtest

from rankwise.models.click_rates import click_rate

RUNS = 1000


def simulated(random, users, rate, spread=1.2):
    lists = np.ceil(random.lognormal(1, spread, users)).astype(int)
    own_rates = random.beta(4 * rate, 4 * (1 - rate), users)
    return lists, random.binomial(lists, own_rates), np.ones(users)


def test_intervals_hold_the_true_rate_where_independent_trials_would_not():
    random, held, naive = np.random.default_rng(0), [], []
    for _ in range(RUNS):
        lists, clicks, users = simulated(random, 1000, 0.1)
        as_trials = click_rate([1, 1], [0, 1], [(lists - clicks).sum(), clicks.sum()])
        for outcomes, (low, high) in (
            (held, click_rate(lists, clicks, users).interval),
            (naive, as_trials.interval),
        ):
            outcomes.append(low <= 0.1 <= high)
    assert 0.93 <= np.mean(held) <= 0.97
    assert np.mean(naive) < 0.7


def test_with_one_list_for_each_user_the_interval_is_wilsons():
    expected = binomtest(100, 1000).proportion_ci(method="wilson")
    assert click_rate([1, 1], [0, 1], [900, 100]).interval == pytest.approx(tuple(expected), abs=1e-4)


def test_one_user_or_no_click_proves_nothing():
    alone, unclicked = click_rate([500], [400], [1]), click_rate([5], [0], [20])
    assert alone.interval == (0, 1)
    assert unclicked.interval[0] == 0 < 0.1 < unclicked.interval[1]
