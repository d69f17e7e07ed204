"""Relevance: how much an item deserves a place on a user's list. docs/lists.md gives the whole method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import History
from app.linalg.jit import Matrix, Vector, kernel
from app.linalg.quantized import dots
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
# The log score falls by PENALTY for each unit of cosine to a hated item beyond LIKE_HATED.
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
        affinity = self.affinity
        log_chances, priors = _priors(
            affinity.vectors, affinity.scales, affinity.lengths, sources.hated, rows, affinities, chances
        )
        return describe(affinity, self._all_traits, sources, rows, affinities, log_chances), priors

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
def _priors(
    vectors: Matrix[np.int8],
    scales: Vector[np.float32],
    lengths: Vector[np.float32],
    hated: Vector[np.int32],
    rows: Vector[np.int32],
    affinities: Vector[np.float32],
    chances: Vector[np.float64],
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The log chances, and the log scores without a ranker. The penalty for being like a hated item is no
    feature, since a ranker would learn that people go on to rate such items."""
    units = scales[rows] / np.maximum(lengths[rows], np.float32(1e-30))
    closest = np.full(len(rows), LIKE_HATED, np.float32)
    for item in hated:
        products, unit = (
            dots(vectors, rows, vectors[item].astype(np.int16)),
            scales[item] / max(lengths[item], 1e-30),
        )
        for position in range(len(rows)):
            closest[position] = max(
                closest[position], products[position] * units[position] * np.float32(unit)
            )
    log_chances = np.log(np.maximum(chances, MIN_CHANCE).astype(np.float32))
    priors = np.arcsinh(affinities / np.float32(SOFTNESS)) + np.float32(CHANCE_POWER) * log_chances
    return log_chances, priors - np.float32(PENALTY) * (closest - np.float32(LIKE_HATED))
