"""The list model: all that a fit learns for personal lists. docs/methods/lists.md gives the whole method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rankwise.models.lists.affinity import Affinity
from rankwise.models.lists.audiences import Audiences
from rankwise.models.lists.normalizer import Normalizer
from rankwise.models.lists.ranker import Ranker
from rankwise.models.lists.tail_rows import Recent
from rankwise.models.lists.trend import AGES, Trend

# An item has just appeared if it has a row younger than this age for each of its users.
NEW_AGE = 0.1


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
    recent: Recent | None = None
    """The newest entries of a log with an order, from which its tail starts. The `trend` counts the
    others."""
    link_units: NDArray[np.float64] | None = None
    """What a cosine of 1 comes to in the affinity's `together`, and in its forward transitions."""
    link_totals: NDArray[np.float32] | None = None
    """(3, n_items): the sums whose roots those cosines were divided by. For `together`, and then for the
    transitions that leave each item and for those that arrive at it."""
    skips_lone_views: bool | None = None
    """Whether the fit passed over the users whose whole history is one view."""
    buying_again: float | None = None
    """From 0 to 1: how far people buy the same items again, so that the ranker has learnt of it."""

    @cached_property
    def audiences(self) -> Audiences:
        """The items' vectors as directions."""
        return Audiences.of(self.affinity)

    @cached_property
    def just_appeared(self) -> NDArray[np.bool_]:
        """Which items were taken up only in the newest part of the log. With no order, none has."""
        if not self.recent:
            return np.zeros(len(self.support), bool)
        is_new = self.recent.times >= self.trend.times[np.argmax(AGES < NEW_AGE)]
        new_rows = np.bincount(self.recent.items[is_new], minlength=len(self.support))
        return new_rows >= self.support
