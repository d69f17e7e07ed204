"""Relevance: how much an item deserves a place on a user's list. docs/lists.md gives the whole method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import History
from app.linalg.jit import Matrix, Vector, kernel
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
        affinity, log_chances = self.affinity, np.log(np.maximum(chances, MIN_CHANCE), dtype=np.float32)
        priors = np.arcsinh(affinities / SOFTNESS) + CHANCE_POWER * log_chances
        # This is no feature, since a ranker would learn that people go on to rate what is like a hated item.
        if len(sources.hated):
            priors -= self.penalties(sources, rows)
        return describe(affinity, self._all_traits, sources, rows, affinities, log_chances), priors

    def penalties(self, sources: Sources, rows: NDArray[np.int32]) -> NDArray[np.float32]:
        """What some items' log scores lose for being like those that the user hates."""
        return _penalties(self.affinity.vectors, self.affinity.gains, sources.hated, sources.items, rows)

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
        query = np.append(0, (direction * self.affinity.gains)[1:]).astype(np.float32)
        codes, scale = quantize_query(query)
        products = dots(self.affinity.vectors, np.arange(len(self.support), dtype=np.int32), codes)
        length = float(np.sqrt(query @ direction)) or 1.0
        return np.asarray(products * self._units * (scale / length))

    @cached_property
    def _units(self) -> NDArray[np.float32]:
        return _units(
            self.affinity.vectors, self.affinity.gains, np.arange(len(self.support), dtype=np.int32)
        )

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
def _units(
    vectors: Matrix[np.int8], gains: Vector[np.float32], items: Vector[np.int32]
) -> NDArray[np.float32]:
    """1 over each item's length. Directions count by their gains, but for the first, which is popularity."""
    units = np.empty(len(items), np.float32)
    for position, item in enumerate(items):
        square = np.float32(0)
        for k in range(len(gains)):
            square += gains[k] * np.float32(vectors[item, k]) ** 2 * np.float32(k > 0)
        units[position] = 1 / np.sqrt(square) if square > 0 else 0
    return units


@kernel
def _cosines(
    vectors: Matrix[np.int8],
    gains: Vector[np.float32],
    item: int,
    unit: np.float32,
    others: Vector[np.int32],
    units: Vector[np.float32],
) -> NDArray[np.float32]:
    """One item's cosines to some others, given the `_units` of both."""
    query = np.empty(len(gains), np.float32)
    for k in range(len(gains)):
        query[k] = gains[k] * np.float32(vectors[item, k]) * unit * np.float32(k > 0)
    codes, scale = quantize_query(query)
    cosines = dots(vectors, others, codes)
    for at in range(len(cosines)):
        cosines[at] *= units[at] * np.float32(scale)
    return cosines


@kernel
def _penalties(
    vectors: Matrix[np.int8],
    gains: Vector[np.float32],
    hated: Vector[np.int32],
    others: Vector[np.int32],
    rows: Vector[np.int32],
) -> NDArray[np.float32]:
    penalties, nearest = np.zeros(len(rows), np.float32), np.zeros(len(rows), np.float32)
    units, hated_units = _units(vectors, gains, rows), _units(vectors, gains, hated)
    for at in range(len(hated)):
        cosines = _cosines(vectors, gains, hated[at], hated_units[at], rows, units)
        for position in range(len(rows)):
            nearest[position] = max(nearest[position], cosines[position])
    alike = np.flatnonzero(nearest > LIKE_HATED)
    other_units = _units(vectors, gains, others[: len(others) if len(alike) else 0])
    for row in alike:
        allowed = np.float32(LIKE_HATED)
        for cosine in _cosines(vectors, gains, rows[row], units[row], others, other_units):
            allowed = max(allowed, cosine)
        penalties[row] = PENALTY * max(nearest[row] - allowed, 0)
    return penalties
