"""Relevance: how much an item deserves a place on a user's list. docs/lists.md gives the whole method."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import History
from app.linalg.jit import Matrix, Vector, kernel, unchecked
from app.linalg.quantized import dots, quantize_query
from app.models.affinity import Affinity
from app.models.features import FEATURES_BEFORE_TRAITS, describe
from app.models.ranker import Ranker
from app.models.sources import Normalizer, Sources, weigh
from app.models.trend import Trend

# A list is the items of highest affinity, of which this many are put in order by the ranker.
SHORTLIST = 100
# asinh(affinity / SOFTNESS) is the logarithm of a good affinity, and stays finite through 0.
SOFTNESS = 0.1
CHANCE_POWER, MIN_CHANCE = 0.7, 1e-4
# The log score falls by PENALTY for each unit of cosine to a hated item, beyond LIKE_HATED and beyond the
# cosine to any other item of the user's.
LIKE_HATED, PENALTY = 0.5, 4.0
MAX_LOG_SCORE = 60


@dataclass(frozen=True)
class ListModel:
    """Everything that personal lists are computed from. A table too small to validate has no `ranker`."""

    normalizer: Normalizer
    affinity: Affinity
    trend: Trend
    traits: NDArray[np.float32]
    """(n_items, t): what the ranker knows of each item, besides its trend."""
    support: NDArray[np.int64]
    """Each item's number of users."""
    ranker: Ranker | None

    def sources(self, history: History) -> Sources:
        """What a user's list starts from."""
        return weigh(history, self.normalizer, self.trend)

    def inputs(
        self,
        sources: Sources,
        rows: NDArray[np.int32],
        affinities: NDArray[np.float32],
        chances: NDArray[np.float64],
    ) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """For some distinct items: the ranker's features (f, rows), and the log scores that it corrects."""
        if not len(rows) == len(affinities) == len(chances):
            raise ValueError("expected an affinity and a chance for each row")
        return _inputs_directly(
            self.affinity, self._all_traits, self._units, sources, rows, affinities, chances
        )

    def penalties(self, sources: Sources, rows: NDArray[np.int32]) -> NDArray[np.float32]:
        """What some items' log scores lose for being like those that the user hates."""
        vectors, gains = self.affinity.vectors, self.affinity.gains
        return _penalties(vectors, gains, self._units, sources.hated, sources.items, rows)

    def scores(
        self,
        sources: Sources,
        rows: NDArray[np.int32],
        affinities: NDArray[np.float32],
        chances: NDArray[np.float64],
    ) -> NDArray[np.float64]:
        """The relevance of some distinct items, which is positive."""
        features, logs = self.inputs(sources, rows, affinities, chances)
        if self.ranker:
            logs += self.ranker.corrections(features)
        return np.exp(np.minimum(logs, MAX_LOG_SCORE), dtype=np.float64)

    def directions(self, rows: NDArray[np.int32]) -> NDArray[np.float32]:
        """Some items' vectors at length 1, which say who their audience is apart from its size."""
        return np.asarray(self.affinity.vectors[rows, : len(self.affinity.gains)] * self._units[rows, None])

    def cosines(self, direction: NDArray[np.floating]) -> NDArray[np.float32]:
        """Every item's cosine to one of the `directions`, or to a blend of them."""
        affinity, unit = self.affinity, direction.astype(np.float32)
        unit /= math.sqrt(unit[1:] * affinity.gains[1:] @ unit[1:]) or 1.0
        return _cosines(affinity.vectors, affinity.gains, self._units, unit, self._every_row)

    @cached_property
    def _every_row(self) -> NDArray[np.int32]:
        return np.arange(len(self.support), dtype=np.int32)

    @cached_property
    def _units(self) -> NDArray[np.float32]:
        return _units(self.affinity.vectors, self.affinity.gains)

    @property
    def feature_count(self) -> int:
        """The number of the ranker's features."""
        return FEATURES_BEFORE_TRAITS + int(self._all_traits.shape[1])

    @cached_property
    def _all_traits(self) -> NDArray[np.float32]:
        if not self.trend.ordered:
            return self.traits
        trends = np.log(np.vstack([self.trend.counts + 0.3, self.trend.first_ages + 0.01]))
        return np.ascontiguousarray(np.hstack([self.traits, trends.T]), np.float32)


def below_shortlist(affinities: NDArray[np.float32], last: float, floor: float) -> NDArray[np.float64]:
    """Scores for the items after a shortlist, which ended with the affinity `last` and the score `floor`."""
    logs = np.arcsinh(np.append(affinities, last).astype(np.float64) / SOFTNESS)
    return np.asarray(0.999 * floor * np.exp(logs[:-1] - logs[-1]))


@kernel
def _units(vectors: Matrix[np.int8], gains: Vector[np.float32]) -> NDArray[np.float32]:
    """1 over each item's length. Directions count by their gains, but for the first, which is popularity."""
    units = np.empty(len(vectors), np.float32)
    for item in range(len(vectors)):
        square = np.float32(0)
        for k in range(len(gains)):
            square += gains[k] * np.float32(vectors[item, k]) ** 2 * np.float32(k > 0)
        units[item] = 1 / np.sqrt(square) if square > 0 else 0
    return units


@kernel
def _direction(
    vectors: Matrix[np.int8], units: Vector[np.float32], item: int, rank: int
) -> NDArray[np.float32]:
    direction, unit = np.empty(rank, np.float32), units[item]
    for k in range(rank):
        direction[k] = np.float32(vectors[item, k]) * unit
    return direction


@kernel
def _cosines(
    vectors: Matrix[np.int8],
    gains: Vector[np.float32],
    units: Vector[np.float32],
    direction: Vector[np.float32],
    rows: Vector[np.int32],
) -> NDArray[np.float32]:
    """Some items' cosines to a `direction` of length 1."""
    query = np.empty(len(gains), np.float32)
    for k in range(len(gains)):
        query[k] = gains[k] * direction[k] * np.float32(k > 0)
    codes, scale = quantize_query(query)
    cosines = dots(vectors, rows, codes)
    for at in range(len(cosines)):
        cosines[at] *= units[np.uint32(rows[at])] * np.float32(scale)
    return cosines


@kernel
def _penalties(
    vectors: Matrix[np.int8],
    gains: Vector[np.float32],
    units: Vector[np.float32],
    hated: Vector[np.int32],
    others: Vector[np.int32],
    rows: Vector[np.int32],
) -> NDArray[np.float32]:
    penalties, nearest = np.zeros(len(rows), np.float32), np.zeros(len(rows), np.float32)
    for item in hated:
        cosines = _cosines(vectors, gains, units, _direction(vectors, units, item, len(gains)), rows)
        for at in range(len(rows)):
            nearest[at] = max(nearest[at], cosines[at])
    for at in range(len(rows)):
        if nearest[at] > LIKE_HATED:
            allowed, direction = np.float32(LIKE_HATED), _direction(vectors, units, rows[at], len(gains))
            for cosine in _cosines(vectors, gains, units, direction, others):
                allowed = max(allowed, cosine)
            penalties[at] = PENALTY * max(nearest[at] - allowed, 0)
    return penalties


@kernel
def _inputs(
    affinity: Affinity,
    traits: Matrix[np.float32],
    units: Vector[np.float32],
    sources: Sources,
    rows: Vector[np.int32],
    affinities: Vector[np.float32],
    chances: Vector[np.float64],
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    # This is no feature, since a ranker would learn that people go on to rate what is like a hated item.
    priors = -_penalties(affinity.vectors, affinity.gains, units, sources.hated, sources.items, rows)
    log_chances = np.empty(len(rows), np.float32)
    for at in range(len(rows)):
        log_chances[at] = np.log(np.float32(max(chances[at], MIN_CHANCE)))
        priors[at] += np.arcsinh(affinities[at] / np.float32(SOFTNESS)) + CHANCE_POWER * log_chances[at]
    return describe(affinity, traits, sources, rows, affinities, log_chances), priors


_inputs_directly = unchecked(_inputs)
