"""Click rates with their uncertainty, where one user sees many lists and those are not independent trials.

Each user is a cluster. The variance is the bias-reduced cluster-robust one (CR2), and its degrees of freedom
follow Satterthwaite, so that a few heavy users count as few.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from rankwise.models.experiments import ALPHA


@dataclass(frozen=True)
class ClickRate:
    """The share of lists that were clicked."""

    rate: float
    lists: float
    design_effect: float
    """How many of these lists say as much as one independent list would."""
    freedom: float
    """The degrees of freedom of that estimate. With one user there are none."""

    def of_part(self, lists: int, clicks: int, users: int) -> "ClickRate":
        """The rate of some of these lists, which are taken to be as alike as all are."""
        design_effect = 1.0 if lists == users else min(self.design_effect, lists)
        return ClickRate(clicks / lists, lists, design_effect, max(0, min(self.freedom, users - 1)))

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, on the effective number of lists."""
        if not self.freedom:
            return 0.0, 1.0
        rate = self.rate
        pull = float(stdtrit(self.freedom, 1 - ALPHA / 2)) ** 2 * self.design_effect / self.lists
        centre, radius = rate + pull / 2, sqrt(pull * rate * (1 - rate) + pull**2 / 4)
        low, high = (centre - radius) / (1 + pull), (centre + radius) / (1 + pull)
        return max(0.0, min(low, rate)), min(1.0, max(high, rate))


def click_rate(lists: ArrayLike, clicks: ArrayLike, users: ArrayLike) -> ClickRate:
    """The rate where, for each i, `users[i]` users saw `lists[i]` lists and clicked `clicks[i]` of them."""
    seen, clicked, count = (np.asarray(values, np.float64) for values in (lists, clicks, users))
    total = float(count @ seen)
    rate = float(count @ clicked) / total
    if count.sum() < 2:
        return ClickRate(rate, total, total, 0.0)
    pairs = float(count @ (seen * (seen - 1)))
    if 0 < rate < 1:
        variance = float(count @ ((clicked - rate * seen) ** 2 / (1 - seen / total))) / total**2
        design_effect = max(1.0, variance * total / (rate * (1 - rate)))
    else:  # Nothing shows how alike one user's lists are, so assume the worst.
        design_effect = 1 + pairs / total
    correlation = min(1.0, (design_effect - 1) * total / pairs) if pairs else 0.0
    spread = seen * (1 + (seen - 1) * correlation)
    freedom = float((count @ spread) ** 2 / (count @ spread**2))
    return ClickRate(rate, total, design_effect, min(freedom, float(count.sum()) - 1))
