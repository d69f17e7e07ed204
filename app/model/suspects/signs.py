"""Signs that a script wrote a profile. Each is a log likelihood ratio, script against person: (users,)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.suspects.habits import Habits
from app.model.suspects.taste import RANK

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
class Signs:
    blind_choice: Floats
    """Obscure items are chosen as readily as hits."""
    no_taste: Floats
    """The items do not go together."""
    blind_ratings: Floats
    """Good items are rated no higher than bad ones."""
    no_leaning: Floats
    """The ratings are neither kinder nor harsher than the items' averages."""

    def evidence(self) -> Floats:
        """Every script lacks taste. The other signs are optional, so their absence counts for little."""
        return (
            self.no_taste
            + _any_or_none(self.blind_choice)
            + _any_or_none(self.blind_ratings, self.no_leaning)
        )


def read_signs(habits: Habits, coherence: Floats) -> Signs:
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
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf")) if weights.any() else 0.0
