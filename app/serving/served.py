"""A model that is being served, with what requests derive from it once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from app.model.cosines import CosineSearch
from app.model.fit import Model
from app.model.imputation.liking import Liking, liking_of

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

    @cached_property
    def user_support(self) -> NDArray[np.int64]:
        return self.model.table.ratings.counts

    @cached_property
    def liking(self) -> Liking | None:
        """None for a classic model."""
        return liking_of(self.model.ratings.imputer if self.model.ratings else None, self.model.popularity)

    def search(self, axis: Axis, rank: int) -> CosineSearch:
        if not (search := self._searches.get((axis, rank))):
            space = self.model.space
            if axis == "users":
                search = CosineSearch.of(space.user_vectors, space.user_codes, rank)
            else:
                search = CosineSearch.of(space.item_vectors, space.item_codes, rank)
            if len(self._searches) >= SEARCHES_KEPT:
                self._searches.clear()
            self._searches[axis, rank] = search
        return search

    @cached_property
    def _searches(self) -> dict[tuple[Axis, int], CosineSearch]:
        return {}
