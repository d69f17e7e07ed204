"""The item index: the catalogue laid over a model's items, so that lists can treat all items alike."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app import timestamps
from app.caches import drop_oldest
from app.data.interactions import ABSENT, Index
from app.filters.conditions import Condition
from app.linalg.jit import read_only
from app.linalg.topk import gathered
from app.models.affinity import Affinity
from app.models.content.affinity import ColdTargets, cold_affinities
from app.models.content.blends import Blends, fit_blends
from app.models.content.similarity import Similarity
from app.models.popularity import TRUSTED_SUPPORT, Popularity
from app.models.sources import Sources
from app.serving.catalogue import Catalogue, ItemFilter
from app.serving.token_counts import STEP, in_steps, popularity_in_steps

Positions = NDArray[np.int32]

MASKS_KEPT = 16


class ItemIndex:
    """Gives every item a position: first the model's items, in the order of its rows, then the newer ones.

    An item that the model lacks is *cold*. It stands for a blend of the fitted items nearest to it in
    content, or else for zero. An item with fewer than `floor` ratings is treated as cold too.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        fitted: Index,
        popularity: Popularity,
        list_support: NDArray[np.int64] | None = None,
        floor: int = 0,
        support: NDArray[np.int64] | None = None,
        earlier: dict[tuple[bool, bool], Blends] | None = None,
    ) -> None:
        """`list_support` is each item's number of users in the list model, if that knows more than
        `popularity`. The indexes of one model share their latest blends in `earlier`."""
        self.catalogue, self.fitted, self.popularity, self.floor = catalogue, fitted, popularity, floor
        self.support = popularity.support if support is None else support
        self._list_support, self._earlier = list_support, {} if earlier is None else earlier
        newer = np.flatnonzero(fitted.rows(np.arange(len(catalogue), dtype=np.int32)) == ABSENT)
        self.positions = Index.of(np.append(fitted.keys, newer.astype(np.int32)))
        self.rows = fitted.rows(self.positions.keys)
        """The model's row at each position, or ABSENT for a cold item."""
        self.rows[self.padded(self.support) < max(floor, 1)] = ABSENT
        self.cold = np.flatnonzero(self.rows == ABSENT).astype(np.int32)
        self.has_cold_rows = len(self.cold) > len(newer)
        """Whether any of the model's own items is cold."""
        self._available: tuple[NDArray[np.bool_], float] = (np.empty(0, bool), -np.inf)
        self._masks: dict[str, tuple[list[int], NDArray[np.bool_]]] = {}
        self._cold_targets: ColdTargets | None = None
        self._public: tuple[ItemIndex, int] | None = None
        self.blends = self._fit_blends((floor > 0, support is None)) if len(self.cold) else None
        """What each of `cold` stands for. None if none stands for anything."""
        self._listed = None
        if list_support is not None:
            self._listed = ItemIndex(catalogue, fitted, popularity, None, floor, list_support, self._earlier)

    @property
    def listed(self) -> "ItemIndex":
        """The index for the list model, which in a ratings dataset also has the items with only events."""
        return self._listed or self

    @property
    def has_public(self) -> bool:
        """Whether `public` is at hand. It is made at its first use, and again after an item's launch."""
        return self._public is not None and timestamps.now() < self._public[1]

    @property
    def public(self) -> "ItemIndex":
        """The index for browser tokens. An item with one rater would point straight at their other items.
        Its content leaves out metadata, and the items that may not be shown."""
        if not (self._public and self.has_public):
            until = self.catalogue.next_launch()
            popularity = popularity_in_steps(self.popularity)
            list_support = None if self._list_support is None else in_steps(self._list_support)
            index = ItemIndex(
                self.catalogue, self.fitted, popularity, list_support, STEP, earlier=self._earlier
            )
            self._public = index, until
        return self._public[0]

    def with_catalogue(self, catalogue: Catalogue) -> "ItemIndex":
        """The same model's index over a later catalogue."""
        return ItemIndex(catalogue, self.fitted, self.popularity, self._list_support, earlier=self._earlier)

    def eligible(self, filters: Sequence[ItemFilter] = (), source: int | None = None) -> NDArray[np.bool_]:
        """A new mask of the positions that a list may hold, beside the item with the key `source`."""
        available, until = self._available
        if time.time_ns() // 1000 >= until:
            until = self.catalogue.next_expiry()
            available = self.by_position(self.catalogue.available())
            self._available = available, until
        return self.passing(available, filters, source)

    def passing(
        self, offered: NDArray[np.bool_], filters: Sequence[ItemFilter], source: int | None = None
    ) -> NDArray[np.bool_]:
        """A new mask of the `offered` positions that every filter lets pass."""
        passing = offered.copy()
        for only in filters:
            if only.names_items:
                passing &= self.by_position(only.passing(self.catalogue))
            for condition in only.conditions:
                passing &= self.holding(condition, source)
        return passing

    def holding(self, condition: Condition, source: int | None) -> NDArray[np.bool_]:
        """The positions for which a condition is true. A few masks are kept until their columns change."""
        attributes = self.catalogue.attributes
        if condition.reads_source:
            return self.by_position(
                condition.holds(attributes, None if source is None else attributes.of(source))
            )
        versions = [attributes.column(name).version for name, _, _ in condition.names]
        if not (kept := self._masks.get(condition.text)) or kept[0] != versions:
            kept = self._masks[condition.text] = (
                versions,
                read_only(self.by_position(condition.holds(attributes))),
            )
            drop_oldest(self._masks, MASKS_KEPT)
        return kept[1]

    def by_position(self, by_key: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """A mask of item keys as one of positions."""
        if len(by_key) != len(self.rows):
            raise ValueError("expected an entry for each item")
        return gathered(by_key, self.positions.keys)

    def rows_of(self, keys: NDArray[np.int32]) -> NDArray[np.int32]:
        """The model's row of each key, or ABSENT for a cold or unknown item."""
        rows = self.fitted.rows(keys)
        return np.append(self.rows, np.int32(ABSENT))[rows] if self.has_cold_rows else rows

    def are_placed(self, positions: Positions) -> NDArray[np.bool_]:
        """Which items have a vector: the fitted ones, and the cold ones that stand for a blend."""
        placed: NDArray[np.bool_] = self.rows[positions] != ABSENT
        if self.blends:
            placed[~placed] = self.blends.weights[self.cold.searchsorted(positions[~placed])].any(axis=1)
        return placed

    def padded(self, by_row: NDArray[Any]) -> NDArray[Any]:
        """Per-item values, extended with zeros to the items added since the fit."""
        missing = len(self.rows) - len(by_row)
        return np.append(by_row, np.zeros(missing, by_row.dtype)) if missing else by_row

    def shown_counts(self, by_row: NDArray[Any]) -> NDArray[np.float32]:
        """Counts of each item's users, by position, as far as the caller may see them."""
        counts = self.padded(by_row).astype(np.float32)
        if not self.floor:
            return counts
        return in_steps(counts) * (self.listed.rows != ABSENT)

    def blended(self, by_row: NDArray[np.float32]) -> NDArray[np.float32]:
        """Per-item scores by position, in which each cold item has that of its blend."""
        if not len(self.cold):
            return by_row
        scores = np.array(self.padded(by_row))
        scores[self.cold] = self.blends.matrix @ by_row if self.blends else 0
        return scores

    def cold_affinities(self, affinity: Affinity, sources: Sources) -> NDArray[np.float32]:
        """For each of `cold`, the blend of the model's `affinity`, without scoring every neighbour."""
        if not self.blends:
            return np.zeros(len(self.cold), np.float32)
        if not self._cold_targets:
            self._cold_targets = ColdTargets.of(affinity, self.blends)
        return cold_affinities(affinity, sources, self._cold_targets)

    def vectors(
        self, positions: Positions, of_rows: Callable[[NDArray[np.int32]], NDArray[Any]]
    ) -> NDArray[np.float64]:
        """A vector for each of a few positions, given those of the model's rows. Cold items get a blend."""
        if not (len(self.cold) and (cold := self.rows.take(positions) == ABSENT).any()):
            return of_rows(positions).astype(np.float64)
        known = of_rows(positions[~cold])
        vectors = np.zeros((len(positions), known.shape[1]))
        vectors[~cold] = known
        if self.blends:
            weights = self.blends.matrix[self.cold.searchsorted(positions[cold])]
            needed = np.unique(weights.indices).astype(np.int32)
            vectors[cold] = weights[:, needed] @ of_rows(needed)
        return vectors

    def content_cosines(self, position: int) -> NDArray[np.float32]:
        """Each item's cosine to one item by their content."""
        keys, similarity = self.positions.keys, self._similarity
        if not similarity.described[key := keys.item(position)]:
            return np.zeros(len(keys), np.float32)
        return similarity.cosines(key).take(keys)

    @property
    def has_similarity(self) -> bool:
        """Whether `content_cosines` is ready. Its first call reads every item's terms."""
        return "_similarity" in vars(self) and self._similarity.is_ready

    @cached_property
    def trust(self) -> NDArray[np.float32]:
        """By row, from 0 to 1. The direction of an item with few users is mostly chance."""
        return (self.support / (self.support + TRUSTED_SUPPORT)).astype(np.float32)

    @cached_property
    def relative_support(self) -> NDArray[np.float32]:
        """By position: each item's users, as a share of the most that any has."""
        return np.asarray(self.padded(self.support) / self.support.max(initial=1), np.float32)

    @cached_property
    def _similarity(self) -> Similarity:
        return Similarity(self.catalogue.content, self.catalogue.available() if self.floor else None)

    def _fit_blends(self, kind: tuple[bool, bool]) -> Blends | None:
        keys = self.fitted.keys[: len(self.support)]
        usable = self.rows[: len(keys)] != ABSENT
        if self.floor:
            usable &= self.catalogue.available()[keys]
        blends = self._earlier[kind] = fit_blends(
            self._similarity,
            self.positions.keys[self.cold],
            keys,
            self.support * usable,
            self._earlier.get(kind),
        )
        # The matrix is made here, so that no request on the event loop has to.
        return blends if blends.weights.any() and blends.matrix.nnz else None
