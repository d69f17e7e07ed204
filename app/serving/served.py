"""A model that is being served, with what requests derive from it once."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from app.model.fit import Model
from app.model.imputation.liking import Liking, liking_of
from app.model.neighbors.cosines import CosineSearch

Axis = Literal["users", "items"]
SEARCHES_KEPT = 8


@dataclass(frozen=True)
class Served:
    id: str
    version: int
    revision: int
    carried_from: int | None
    size: int
    model: Model
    searches: dict[tuple[Axis, int], CosineSearch] = field(default_factory=dict)

    @cached_property
    def user_support(self) -> NDArray[np.int64]:
        return self.model.table.ratings.counts

    @cached_property
    def typical_peak(self) -> float:
        """The median over users of their largest value, which no one user can move."""
        ratings = self.model.table.ratings
        return float(np.median(np.maximum.reduceat(ratings.values, ratings.starts[:-1])))

    @cached_property
    def liking(self) -> Liking | None:
        """None for a classic model."""
        return liking_of(self.model.ratings.imputer if self.model.ratings else None, self.model.popularity)

    def prepare_search(self, axis: Axis, rank: int) -> CosineSearch:
        """Reads every vector. The oldest of `searches` makes way."""
        space = self.model.space
        if axis == "users":
            search = CosineSearch.of(space.user_vectors, space.user_codes, rank)
        else:
            search = CosineSearch.of(space.item_vectors, space.item_codes, rank)
        self.searches[axis, rank] = search
        for oldest in list(self.searches)[:-SEARCHES_KEPT]:
            self.searches.pop(oldest, None)
        return search
