"""The verdict of an A/B test, in simulated months of daily readings and against its published boundary."""

from math import log, sqrt

import numpy as np
import pytest
from scipy.stats import chi2

from benchmarks.ab_tests import EQUAL, GAINS, winners
from rankwise.models.experiments import ALPHA, EFFECT_SPREAD, Figures, capped, revenue_interval, verdict


def clickers(clicked, users):
    return Figures.of([1, 0], [clicked, users - clicked])


@pytest.mark.parametrize("name", EQUAL)
def test_equal_variants_seldom_get_a_winner(name):
    assert winners(EQUAL[name], 60).count(None) >= 57


def test_a_gain_of_three_points_is_found():
    assert winners(GAINS["Clicks, one list for each user"], 40).count(1) >= 32


@pytest.mark.parametrize(("step", "winner"), [(0.999, None), (1.001, "b")])
def test_a_winner_is_named_at_the_normal_mixture_boundary(step, winner):
    users = 10**8
    t, rho2 = users / 2, EFFECT_SPREAD**2
    margin = sqrt(2 * (t * rho2 + 1) * log(sqrt(t * rho2 + 1) / ALPHA) / (t**2 * rho2))
    a, b = (Figures.of([mean - 1, mean + 1], [users / 2] * 2) for mean in (0, step * margin))
    assert verdict({"a": a, "b": b}).winner == winner


def test_a_winner_must_beat_every_other_variant():
    two_good = verdict({"a": clickers(100, 1000), "b": clickers(300, 1000), "c": clickers(310, 1000)})
    assert two_good.winner is None
    assert two_good.p_value < ALPHA


def test_one_user_decides_nothing():
    assert verdict({"a": clickers(0, 100_000), "b": clickers(1, 2)}).p_value == 1
    assert verdict({"a": clickers(0, 100), "b": clickers(1, 1)}).p_value is None
    worse = Figures.of_buyers(np.array([10.0] * 50 + [1e9]), 1000)
    better = Figures.of_buyers(np.full(150, 10.0), 1000)
    assert verdict(capped({"a": worse, "b": better})).winner == "b"


def test_at_one_price_the_interval_of_revenue_is_poissons():
    expected = chi2.ppf([0.025, 0.975], [2 * 20, 2 * 21]) / 2 * 5 / 1000
    assert revenue_interval(np.full(20, 5.0), 1000) == pytest.approx(tuple(expected))


def test_the_interval_of_revenue_holds_the_truth_with_skewed_prices():
    random = np.random.default_rng(0)
    truth = 0.03 * np.exp(3.5)
    runs = [revenue_interval(random.lognormal(3, 1, random.binomial(2000, 0.03)), 2000) for _ in range(1000)]
    assert np.mean([low <= truth <= high for low, high in runs]) >= 0.93
