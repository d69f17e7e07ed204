"""Tilts a list toward the content of the ratings that came with its request.

Three romances from a guest say little about who else is like them, and a lot about what they want.
"""

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import is_hated
from rankwise.models.lists.shortlists import SHORTLIST
from rankwise.serving.context import Context
from rankwise.serving.items import Positions
from rankwise.serving.scorers import Attribution, Candidates, Scorer
from rankwise.timestamps import SENT_AT

# The log score rises by this for each unit of mean cosine to the liked items, and falls as much for the
# hated.
CONTENT_GAIN = 5.0
LATEST_RATINGS = 8


def with_stated_taste(context: Context, user: int, scorer: Scorer) -> Scorer:
    """A personal scorer, tilted if the user's request has ratings of items that the catalogue describes."""
    if context.events or not context.has_sent_ratings:
        return scorer
    history = context.net_history(user)
    oldest_first = np.argsort(history.times)
    sent = history.where(oldest_first[history.times[oldest_first] >= SENT_AT][-LATEST_RATINGS:])
    hated = is_hated(sent.values, sent.types, context.require_model().model.lists.normalizer.hated_below)
    cosines = np.array([context.items.content_cosines(item) for item in sent.items.tolist()])
    return _Tilted(scorer, np.where(hated, -1, 1) @ cosines / len(cosines)) if cosines.any() else scorer


class _Tilted:
    """Multiplies a shortlist's scores by at least 1, so that it stays ahead of the rest."""

    least_score = 0.0

    def __init__(self, scorer: Scorer, likeness: NDArray[np.float64]) -> None:
        self.basis = scorer.basis
        self._scorer = scorer
        self._likeness = likeness - likeness.min(initial=0)

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        positions, scores = self._scorer.candidates(eligible, count)
        scores[:SHORTLIST] *= np.exp(CONTENT_GAIN * self._likeness[positions[:SHORTLIST]])
        return Candidates(positions, scores)

    def attribute(self, positions: Positions) -> Attribution:
        return self._scorer.attribute(positions)
