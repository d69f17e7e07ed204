"""Click rates with their uncertainty, where one user sees many lists and those are not independent trials.

Each user is a cluster. The variance is the bias-reduced cluster-robust one (CR2), and its degrees of freedom
follow Satterthwaite, so that a few heavy users count as few.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb, sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

ALPHA = 0.05


@dataclass(frozen=True)
class ClickRate:
    """The share of lists that were clicked."""

    rate: float
    effective_lists: float
    """How many independent lists would give a rate as precise."""
    freedom: float
    """The degrees of freedom of that estimate. With one user there are none."""

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, on the effective number of lists."""
        if not self.freedom:
            return 0.0, 1.0
        rate, pull = self.rate, float(stdtrit(self.freedom, 1 - ALPHA / 2)) ** 2 / self.effective_lists
        centre, radius = rate + pull / 2, sqrt(pull * rate * (1 - rate) + pull**2 / 4)
        low, high = (centre - radius) / (1 + pull), (centre + radius) / (1 + pull)
        return max(0.0, min(low, rate)), min(1.0, max(high, rate))


def click_rate(lists: ArrayLike, clicks: ArrayLike, users: ArrayLike) -> ClickRate:
    """The rate where, for each i, `users[i]` users saw `lists[i]` lists and clicked `clicks[i]` of them."""
    seen, clicked, count = (np.asarray(values, np.float64) for values in (lists, clicks, users))
    total = float(count @ seen)
    rate = float(count @ clicked) / total
    if count.sum() < 2:
        return ClickRate(rate, 1.0, 0.0)
    pairs = float(count @ (seen * (seen - 1)))
    if 0 < rate < 1:
        variance = float(count @ ((clicked - rate * seen) ** 2 / (1 - seen / total))) / total**2
        design_effect = max(1.0, variance * total / (rate * (1 - rate)))
    else:  # Nothing shows how alike one user's lists are, so assume the worst.
        design_effect = 1 + pairs / total
    correlation = min(1.0, (design_effect - 1) * total / pairs) if pairs else 0.0
    spread = seen * (1 + (seen - 1) * correlation)
    freedom = float((count @ spread) ** 2 / (count @ spread**2))
    return ClickRate(rate, total / design_effect, min(freedom, float(count.sum()) - 1))


def p_value(rates: Sequence[ClickRate]) -> float | None:
    """How often equal variants would differ as much as the most different two of these do, with
    Bonferroni's correction. None unless at least two variants have two users each."""
    if len(rates := [each for each in rates if each.freedom]) < 2:
        return None
    return min(1.0, comb(len(rates), 2) * min(_welch(*pair) for pair in combinations(rates, 2)))


def _welch(a: ClickRate, b: ClickRate) -> float:
    """The two-sided t test of two rates. Their variances are taken at the pooled rate, so that a variant
    with no clicks does not seem certain."""
    if a.rate == b.rate:
        return 1.0
    pooled = float(np.average([a.rate, b.rate], weights=[a.effective_lists, b.effective_lists]))
    of_a, of_b = (pooled * (1 - pooled) / each.effective_lists for each in (a, b))
    freedom = (of_a + of_b) ** 2 / (of_a**2 / a.freedom + of_b**2 / b.freedom)
    return 2 * float(stdtr(freedom, -abs(a.rate - b.rate) / sqrt(of_a + of_b)))
