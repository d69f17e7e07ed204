"""The settings that a fit follows."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import Interactions
from app.data.scale import without_strays
from app.models.popularity import default_like_threshold
from app.training.imputation import ImputerOptions


@dataclass(frozen=True)
class FitOptions:
    """A dataset's settings, as far as they shape its model."""

    events: bool = False
    scale: tuple[float, float] | None = None
    like_threshold: float | None = None
    max_rank: int = 128
    imputer: ImputerOptions = field(default_factory=ImputerOptions)

    def usable(self, interactions: Interactions) -> Interactions:
        """What a fit learns from. Where there is a scale, no rating is a stray."""
        return interactions if self.events or self.scale else without_strays(interactions)

    def threshold_for(self, ratings: NDArray[np.float32]) -> float | None:
        """The rating from which an item counts as liked. None for events, which all do."""
        if self.events:
            return None
        return default_like_threshold(ratings) if self.like_threshold is None else self.like_threshold
