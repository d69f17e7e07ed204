"""Which variant of an A/B test is better, from one figure for each user.

Two variants are compared by Robbins's normal-mixture sequential probability ratio test (mSPRT). Its
likelihood ratio is a martingale while the variants are equal, so by Ville's inequality it passes 1 / ALPHA
in at most ALPHA of such tests, however often it is read. The variance is estimated, which makes this the
asymptotic confidence sequence of Waudby-Smith et al.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from math import comb, exp, log1p
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaincinv

ALPHA = 0.05
EFFECT_SPREAD = 0.25
"""The standard deviation of the mixture over true differences, in standard deviations of a user's figure.
It decides at what size of test the method is keenest, and has no bearing on false winners."""
CAP_QUANTILE = 0.99


@dataclass(frozen=True)
class Figures:
    """One variant's evidence: for each i, `users[i]` users have the figure `values[i]`."""

    values: NDArray[np.float64]
    users: NDArray[np.float64]

    @classmethod
    def of(cls, values: ArrayLike, users: ArrayLike) -> Self:
        """From any sequences of numbers."""
        return cls(np.asarray(values, np.float64), np.asarray(users, np.float64))

    @classmethod
    def of_buyers(cls, amounts: NDArray[np.float64], users: int) -> Self:
        """Revenue, where only those who spent any of these `amounts` are listed, among so many users."""
        others = max(users - len(amounts), 0)
        return cls.of(np.append(amounts, 0), np.append(np.ones(len(amounts)), others))

    @property
    def count(self) -> float:
        """How many users there are."""
        return float(self.users.sum())

    @property
    def mean(self) -> float:
        """The figure of the average user."""
        return float(self.users @ self.values) / self.count

    @property
    def variance(self) -> float:
        """Of one user's figure."""
        return float(self.users @ (self.values - self.mean) ** 2) / self.count

    def without_best(self) -> "Figures":
        """The same, less the one user whose figure is highest."""
        users = self.users.copy()
        users[np.where(users > 0, self.values, -np.inf).argmax()] -= 1
        return Figures(self.values, users)


@dataclass(frozen=True)
class Verdict:
    """What a test shows so far."""

    p_value: float | None
    """Of the two variants that differ most surely. None until two variants have two users each."""
    winner: str | None
    """The variant that beats each of the others."""


def verdict(variants: Mapping[str, Figures]) -> Verdict:
    """Compare each pair of the variants that have two users, with Bonferroni's correction."""
    compared = {name: figures for name, figures in variants.items() if figures.count >= 2}
    if len(compared) < 2:
        return Verdict(None, None)

    best_first = sorted(compared, key=lambda name: -compared[name].mean)
    pairs = comb(len(compared), 2)
    p_values = {
        (ahead, behind): min(1.0, pairs * _p_value(compared[ahead], compared[behind]))
        for ahead, behind in combinations(best_first, 2)
    }
    leader, *others = best_first
    has_won = all(p_values[leader, other] < ALPHA for other in others)
    return Verdict(min(p_values.values()), leader if has_won else None)


def _p_value(ahead: Figures, behind: Figures) -> float:
    """One over the mixture's likelihood ratio."""
    # No one user may decide a test, as one buyer could in a variant with a small share.
    ahead = ahead.without_best()
    lead = ahead.mean - behind.mean
    if lead <= 0:
        return 1.0

    # A small variant that has met no buyer yet seems to have no variance, so the pooled one is a floor.
    both = Figures(np.append(ahead.values, behind.values), np.append(ahead.users, behind.users))
    effective_users = ahead.count * behind.count / both.count
    own_variance = ahead.variance / ahead.count + behind.variance / behind.count
    variance = max(own_variance, both.variance / effective_users)
    if not variance:
        return 1.0

    information = effective_users * EFFECT_SPREAD**2
    log_ratio = (lead**2 / variance * information / (1 + information) - log1p(information)) / 2
    return exp(-max(log_ratio, 0.0))


def capped(variants: Mapping[str, Figures]) -> dict[str, Figures]:
    """Revenue from `Figures.of_buyers`, with the largest amounts cut to what CAP_QUANTILE of all buyers stay
    within. Otherwise one huge order would drown any difference."""
    amounts = np.concatenate([[], *(figures.values[figures.values > 0] for figures in variants.values())])
    cap = np.quantile(amounts, CAP_QUANTILE, method="lower") if len(amounts) else 0.0
    return {name: Figures(np.minimum(own.values, cap), own.users) for name, own in variants.items()}


def revenue_interval(amounts: NDArray[np.float64], users: int) -> tuple[float, float | None]:
    """The 95% interval of revenue per user, given what each buyer spent. With no buyer it has no upper end.

    It is Fay and Feuer's gamma interval for a weighted sum of rare events, which leans as revenue does.
    """
    if not len(amounts):
        return 0.0, None
    largest = float(amounts.max())
    shares = amounts / largest
    low = _gamma_quantile(shares, ALPHA / 2)
    high = _gamma_quantile(np.append(shares, 1), 1 - ALPHA / 2)
    return low * largest / users, high * largest / users


def _gamma_quantile(weights: NDArray[np.float64], probability: float) -> float:
    """Of the gamma distribution with the mean and variance of a Poisson sum of these weights."""
    mean = weights.sum()
    variance = weights @ weights
    return float(gammaincinv(mean**2 / variance, probability) * variance / mean)
