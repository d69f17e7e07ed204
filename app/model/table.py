"""What a fit is given."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from app.model.imputation.choice import ImputerOptions
from app.model.index import Index
from app.model.matrices.sparse import SparseRows
from app.model.outliers import without_strays
from app.model.popularity import default_like_threshold


@dataclass(frozen=True)
class Table:
    """Ratings, or summed event weights, with a row per user and a column per item."""

    users: Index
    items: Index
    ratings: SparseRows
    rounded: bool = True
    """Whether float32 has changed some rating, as it does 3.7 and not 3.5."""


@dataclass(frozen=True)
class FitOptions:
    events: bool = False
    scale: tuple[float, float] | None = None
    like_threshold: float | None = None
    max_rank: int = 128
    imputer: ImputerOptions = field(default_factory=ImputerOptions)

    def learnable(self, ratings: SparseRows) -> SparseRows:
        """The ratings that a fit learns from. Where there is a scale, none is a stray."""
        return ratings if self.events or self.scale else without_strays(ratings)

    def threshold_for(self, ratings: NDArray[np.float32]) -> float | None:
        if self.events:
            return None
        return default_like_threshold(ratings) if self.like_threshold is None else self.like_threshold
