"""The list model: all that a fit learns for personal lists. docs/lists.md gives the whole method."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import read_only
from rankwise.models.lists.affinity import Affinity
from rankwise.models.lists.audiences import Audiences
from rankwise.models.lists.normalizer import Normalizer
from rankwise.models.lists.ranker import Ranker
from rankwise.models.lists.trend import Trend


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

    @cached_property
    def audiences(self) -> Audiences:
        """The items' vectors as directions."""
        return Audiences.of(self.affinity)

    @cached_property
    def all_traits(self) -> NDArray[np.float32]:
        """The `traits`, and then the trend if there is one."""
        if not self.trend.ordered:
            return read_only(self.traits)
        trends = np.log(np.vstack([self.trend.counts + 0.3, self.trend.first_ages + 0.01]))
        return read_only(np.hstack([self.traits, trends.T]).astype(np.float32))
