"""A model that is being served: its arrays, and what requests derive from them."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankwise.caches import drop_oldest
from rankwise.data.events import positive
from rankwise.data.interactions import NO_HISTORY, Interactions, Type
from rankwise.linalg.partitions import joined
from rankwise.linalg.sparse import SparseRows
from rankwise.models.model import Model
from rankwise.models.neighbors.svd import Axis, CosineSearch

SEARCHES_KEPT = 8


@dataclass(frozen=True)
class ServedModel:
    """One published model in memory."""

    model: Model
    version: int
    revision: int
    """The dataset's revision when the fit read it. Users who changed later are not in it as they are now."""
    summary: dict[str, Any]
    """What the fit reported of itself."""
    searches: dict[tuple[Axis, int], CosineSearch] = field(default_factory=dict)
    windows: dict[float, NDArray[np.int64]] = field(default_factory=dict)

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

    def users_within(self, days: float) -> NDArray[np.int64]:
        """Each item's users over the last `days`. Counting reads the whole log, so a few counts are kept."""
        if (counts := self.windows.get(days)) is None:
            chart, log = self.model.chart, self.model.data.interactions
            counts = self.windows[days] = (
                chart.users_within(log, days) if chart else np.zeros(log.width, np.int64)
            )
            drop_oldest(self.windows, SEARCHES_KEPT)
        return counts

    def search(self, axis: Axis, rank: int) -> CosineSearch:
        """The search of one axis at one rank. Making it reads every vector, so the last few are kept."""
        if not (search := self.searches.get((axis, rank))):
            search = self.searches[axis, rank] = self.model.space.search(axis, rank)
            drop_oldest(self.searches, SEARCHES_KEPT)
        return search
