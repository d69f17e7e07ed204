"""A model that is being served: its arrays, and what requests derive from them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankwise.caches import drop_oldest
from rankwise.data.events import positive
from rankwise.data.interactions import ABSENT, NO_HISTORY, Index, Interactions, Type
from rankwise.linalg.partitions import joined
from rankwise.linalg.sparse import SparseRows
from rankwise.models.lists.audiences import Audiences
from rankwise.models.lists.periods import Periods
from rankwise.models.lists.prospects import Prospects
from rankwise.models.lists.tail import Tail
from rankwise.models.model import Model
from rankwise.models.neighbors.svd import Axis, CosineSearch
from rankwise.models.ratings.bayesian.model import Bayesian

SEARCHES_KEPT = 8


def fitted_first(fitted: Index, key_count: int) -> Index:
    """The index of all keys up to a count: a model's in the order of its rows, and then the others."""
    others = np.flatnonzero(fitted.rows(np.arange(key_count, dtype=np.int32)) == ABSENT)
    return Index.of(np.append(fitted.keys, others.astype(np.int32)))


@dataclass
class ServedModel:
    """One published model in memory."""

    model: Model
    version: int
    revision: int
    """The dataset's revision when the fit read it. Users who changed later are not in it as they are now."""
    summary: dict[str, Any]
    """What the fit reported of itself."""
    searches: dict[tuple[Axis, int], CosineSearch] = field(default_factory=dict)
    tail: Tail = field(init=False)
    """The live counts. They hold only what the fit saw, until they are told of more."""
    periods: Periods = field(init=False)

    def __post_init__(self) -> None:
        self.tail = Tail(self.model.lists, self.model.chart)
        self.periods = Periods(self.model.data.interactions, self.tail)

    def positions_of(self, item_keys: NDArray[np.int32]) -> NDArray[np.int32]:
        """The positions that these items have in an ItemIndex of any catalogue that holds them."""
        known = self._positions.rows(item_keys)
        return np.where(known == ABSENT, item_keys, known)

    @cached_property
    def _positions(self) -> Index:
        """Up to the last fitted key. Every later item's position is its key."""
        fitted = self.model.data.items
        return fitted_first(fitted, int(fitted.keys.max()) + 1)

    def table(self, users: NDArray[np.int32]) -> SparseRows:
        """Some users × items: the ratings or, in an events dataset, the summed events that stand."""
        return self._table_of(self.model.data.interactions.take(users))

    def _table_of(self, log: Interactions) -> SparseRows:
        if log.types is None or not self.model.ratings:
            return positive(log).matrix()
        rated = log.where(log.types == Type.RATING)
        return SparseRows(rated.starts, rated.items, rated.values, len(self.model.popularity.support))

    @cached_property
    def user_support(self) -> NDArray[np.int64]:
        """Each user's number of items in the reduced space. A guest has 0, so as to be no neighbour."""
        log = self.model.data.interactions
        support = log.counts if log.types is None else joined(self._table_of(b).counts for b in log.blocks())
        if (guests := self.model.data.guests) is not None:
            support[guests] = 0
        return support[: len(self.model.space.user_vectors)]

    @cached_property
    def tastes(self) -> Audiences | None:
        """The items by who likes them. Only a Bayesian rating model tells that."""
        model = self.model.ratings.imputer.model if self.model.ratings else None
        return Audiences.of_tastes(model.tastes) if isinstance(model, Bayesian) else None

    @cached_property
    def prospects(self) -> Prospects:
        """What scores the users for an item. Making it reads the whole log."""
        return Prospects(self.model.lists, self.model.data.interactions)

    @cached_property
    def typical_peak(self) -> float:
        """The median over users of their largest value, which no one user can move."""
        tables = map(self._table_of, self.model.data.interactions.blocks())
        peaks = (np.maximum.reduceat(table.values, table.starts[:-1][table.counts > 0]) for table in tables)
        return float(np.median(joined(peaks)))

    @cached_property
    def unknown_factors(self) -> NDArray[np.float32]:
        """The rating model's factors (1, f) of a user who has no ratings."""
        assert self.model.ratings
        width = len(self.model.popularity.support)
        nothing = SparseRows(np.zeros(2, np.int64), NO_HISTORY.items, NO_HISTORY.values, width)
        return self.model.ratings.imputer.fold_in(nothing)

    def search(self, axis: Axis, rank: int) -> CosineSearch:
        """The search of one axis at one rank. Making it reads every vector, so the last few are kept."""
        if not (search := self.searches.get((axis, rank))):
            search = self.searches[axis, rank] = self.model.space.search(axis, rank)
            drop_oldest(self.searches, SEARCHES_KEPT)
        return search
