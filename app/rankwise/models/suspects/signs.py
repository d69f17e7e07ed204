"""Signs that a script wrote a profile, from what the user rates and how, beside everyone else."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import Vector, kernel
from rankwise.linalg.sparse import Csr, SparseRows, Table
from rankwise.models.popularity import PRIOR_RATINGS, Popularity
from rankwise.models.suspects.coherence import RANK

# The obscure items are the least rated ones, which together have this share of the ratings.
OBSCURE_SHARE = 0.25
_MIN_CONTRAST = 1e-3
Floats = NDArray[np.float64]
# Real people are odd in more ways than any model allows, so no sign counts for more than this.
MAX_EVIDENCE = 6.0
# A script strays from its ideal value by this much, through its targets and its decoys.
OBSCURITY_SLACK = 0.08
AGREEMENT_SLACK = 0.15
GENEROSITY_SLACK = 0.05
COHERENCE_SLACK = 0.3
_MEDIAN_SQUARED_NORMAL = 0.455
_TAIL_DEGREES = 8


@dataclass(frozen=True)
class Habits:
    """What each user rates and how, in units of the ratings' deviation. Arrays are (users,). An item's
    quality is its shrunk mean without the user's own rating."""

    counts: NDArray[np.int64]
    """At least 1, to divide by."""
    obscurity: NDArray[np.float64]
    """The share of the user's items that are obscure."""
    catalogue_obscurity: float
    """The share of all rated items that are obscure."""
    generosity: NDArray[np.float64]
    """The mean of rating less quality."""
    agreement: NDArray[np.float64]
    """The slope of rating on quality."""
    contrast: NDArray[np.float64]
    """The sum of squares of quality about its mean, which is the precision of `agreement`."""


def measure_habits(ratings: Table, popularity: Popularity) -> Habits:
    """Compare each user's ratings with everyone else's."""
    unit = popularity.deviation or 1.0
    support = popularity.support
    obscure = support < np.quantile(support, OBSCURE_SHARE, weights=support, method="inverted_cdf")
    weights = support + PRIOR_RATINGS
    obscurity, rating, quality, squares, products = ratings.stack(
        _user_sums,
        popularity.mean,
        1 / unit,
        obscure.astype(np.float64),
        (popularity.shrunk_means - popularity.mean) / unit * weights,
        1 / (weights - 1),
    ).T
    counts = np.maximum(ratings.counts, 1)
    contrast = np.maximum(squares - quality**2 / counts, _MIN_CONTRAST)
    agreement = (products - rating * quality / counts) / contrast
    return Habits(
        counts,
        obscurity / counts,
        float(obscure[support > 0].mean()),
        (rating - quality) / counts,
        agreement,
        contrast,
    )


def _user_sums(ratings: SparseRows, *arguments: Any) -> NDArray[np.float64]:
    return _sums(ratings.csr, *arguments).T


@kernel
def _sums(
    csr: Csr,
    mean: float,
    per_unit: float,
    obscure: Vector[np.float64],
    item_totals: Vector[np.float64],
    per_other_rating: Vector[np.float64],
) -> NDArray[np.float64]:
    """Each user's sums of obscurity, rating, quality, quality² and rating × quality: (5, users)."""
    starts, columns, values = csr
    sums = np.zeros((5, len(starts) - 1))
    for user in range(len(starts) - 1):
        obscurity = ratings = qualities = squares = products = 0.0
        for entry in range(starts[user], starts[user + 1]):
            item, rating = columns[entry], (values[entry] - mean) * per_unit
            quality = (item_totals[item] - rating) * per_other_rating[item]
            obscurity += obscure[item]
            ratings += rating
            qualities += quality
            squares += quality * quality
            products += rating * quality
        for row, total in enumerate((obscurity, ratings, qualities, squares, products)):
            sums[row, user] = total
    return sums


@dataclass(frozen=True)
class Signs:
    """Log likelihood ratios, script against person, for each user."""

    blind_choice: Floats
    """Obscure items are chosen as readily as hits."""
    no_taste: Floats
    """The items do not go together."""
    blind_ratings: Floats
    """Good items are rated no higher than bad ones."""
    no_bias: Floats
    """The ratings are neither kinder nor harsher than the items' averages."""

    def evidence(self) -> Floats:
        """All the signs together. Every script lacks taste. The other signs are optional, so their absence
        counts for little."""
        return (
            self.no_taste + _any_or_none(self.blind_choice) + _any_or_none(self.blind_ratings, self.no_bias)
        )


def read_signs(habits: Habits, coherence: Floats) -> Signs:
    """Turn measures of each user into evidence."""
    blind = habits.catalogue_obscurity
    return Signs(
        _sign(
            np.minimum(habits.obscurity, blind),
            blind,
            blind * (1 - blind) / habits.counts + OBSCURITY_SLACK**2,
        ),
        _lack_of_taste(coherence, habits.counts),
        _sign(habits.agreement, 0, 1 / habits.contrast + AGREEMENT_SLACK**2),
        _sign(habits.generosity, 0, 1 / habits.counts + GENEROSITY_SLACK**2),
    )


def _lack_of_taste(coherence: Floats, counts: NDArray[np.int64]) -> Floats:
    """A script's coherence is about χ² over its degrees of freedom. A person's grows with each item."""
    others = counts - 1
    growth = max(weighted_median((coherence - 1) / np.maximum(others, 1), np.sqrt(others)), 0)
    noise = np.full(len(counts), 2 / RANK + COHERENCE_SLACK**2)
    return _log_ratio(np.log(np.maximum(coherence, 1)), 0, np.log1p(growth * others), noise)


def _sign(values: Floats, scripted: float, noise: Floats) -> Floats:
    return _log_ratio(values, scripted, weighted_median(values, noise**-0.5), noise)


def _log_ratio(values: Floats, scripted: float, usual: Floats | float, noise: Floats) -> Floats:
    """Scripts scatter about `scripted` with variance `noise`. People scatter about `usual`, and also
    differ from each other, by an amount taken from medians so that a minority of fakes cannot set it."""
    squares = (values - usual) ** 2
    variety = max(weighted_median(squares / _MEDIAN_SQUARED_NORMAL - noise, noise**-0.5), 0)
    ratio = _log_density((values - scripted) ** 2, noise) - _log_density(squares, noise + variety)
    return np.clip(ratio, -MAX_EVIDENCE, MAX_EVIDENCE)


def _log_density(squares: Floats, variance: Floats) -> Floats:
    """Of Student's t, up to a constant."""
    tail: Floats = (_TAIL_DEGREES + 1) * np.log1p(squares / variance / _TAIL_DEGREES)
    return -(np.log(variance) + tail) / 2


def _any_or_none(*signs: Floats) -> Floats:
    """The evidence when a script is as likely to show any one of these signs as to show none."""
    evidence: Floats = np.log((1 + np.exp(signs).sum(axis=0)) / (1 + len(signs)))
    return evidence


def weighted_median(values: Floats, weights: Floats) -> float:
    """The median under these weights, or 0 if they are all 0."""
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf")) if weights.any() else 0.0
