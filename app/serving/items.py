"""The item index: the catalogue laid over a model's items, so that lists can treat all items alike."""

import time
from collections.abc import Callable, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from app.data.interactions import ABSENT, Index
from app.linalg.topk import gathered
from app.models.popularity import Popularity, default_min_support
from app.serving.catalogue import Catalogue, ItemFilter

Positions = NDArray[np.int32]

EXAMPLES_PER_TAG = 32


class ItemIndex:
    """Gives every item a position: first the model's items, in the order of its rows, then the newer ones.

    An item that the model lacks is *cold*. It stands for a blend of typical items with its tags, or else for
    zero. An item with fewer than `floor` ratings is treated as cold too.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        fitted: Index,
        popularity: Popularity,
        list_support: NDArray[np.int64] | None = None,
        floor: int = 0,
        support: NDArray[np.int64] | None = None,
    ) -> None:
        """`list_support` is each item's number of users in the list model, if that knows more than
        `popularity`."""
        self.catalogue, self.fitted, self.popularity, self.floor = catalogue, fitted, popularity, floor
        self.support = popularity.support if support is None else support
        self._list_support = list_support
        newer = np.flatnonzero(fitted.rows(np.arange(len(catalogue), dtype=np.int32)) == ABSENT)
        self.positions = Index.of(np.append(fitted.keys, newer.astype(np.int32)))
        self.rows = fitted.rows(self.positions.keys)
        """The model's row at each position, or ABSENT for a cold item."""
        self.rows[self.padded(self.support) < max(floor, 1)] = ABSENT
        self.cold = np.flatnonzero(self.rows == ABSENT).astype(np.int32)
        self.has_cold_rows = len(self.cold) > len(newer)
        """Whether any of the model's own items is cold."""
        self._available: tuple[NDArray[np.bool_], float] = (np.empty(0, bool), -np.inf)
        self._blends = self._make_blends()

    @cached_property
    def public(self) -> "ItemIndex":
        """The index for browser tokens. An item with one rater would point straight at their other items."""
        floor = default_min_support(self.support)
        return ItemIndex(self.catalogue, self.fitted, self.popularity, self._list_support, floor)

    @cached_property
    def listed(self) -> "ItemIndex":
        """The index for the list model, which in a ratings dataset also has the items with only events."""
        if (support := self._list_support) is None:
            return self
        floor = self.floor and default_min_support(support)
        return ItemIndex(self.catalogue, self.fitted, self.popularity, None, floor, support)

    def with_catalogue(self, catalogue: Catalogue) -> "ItemIndex":
        """The same model's index over a later catalogue."""
        return ItemIndex(catalogue, self.fitted, self.popularity, self._list_support)

    def eligible(self, filters: Sequence[ItemFilter] = (), source: int | None = None) -> NDArray[np.bool_]:
        """A new mask of the positions that a list may hold, beside the item with the key `source`."""
        available, until = self._available
        if time.time_ns() // 1000 >= until:
            until = self.catalogue.next_expiry()
            available = self.by_position(self.catalogue.available())
            self._available = available, until
        if not filters:
            return available.copy()
        passing = reduce(np.logical_and, (only.passing(self.catalogue, source) for only in filters))
        return available & self.by_position(passing)

    def by_position(self, by_key: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """A mask of item keys as one of positions."""
        if len(by_key) != len(self.rows):
            raise ValueError("expected an entry for each item")
        return gathered(by_key, self.positions.keys)

    def rows_of(self, keys: NDArray[np.int32]) -> NDArray[np.int32]:
        """The model's row of each key, or ABSENT for a cold or unknown item."""
        rows = self.fitted.rows(keys)
        return np.append(self.rows, np.int32(ABSENT))[rows] if self.has_cold_rows else rows

    def padded(self, by_row: NDArray[Any]) -> NDArray[Any]:
        """Per-item values, extended with zeros to the items added since the fit."""
        missing = len(self.rows) - len(by_row)
        return np.append(by_row, np.zeros(missing, by_row.dtype)) if missing else by_row

    def blended(self, by_row: NDArray[np.float32]) -> NDArray[np.float32]:
        """Per-item scores by position, in which each cold item has that of its blend."""
        scores = np.array(self.padded(by_row))
        scores[self.cold] = self._blends[0] @ (self._blends[1] @ by_row) if self._blends else 0
        return scores

    def best_blend(self, score_rows: Callable[[NDArray[np.int32]], NDArray[np.float32]]) -> float:
        """A bound on the score of any cold item, found by scoring only the examples of their tags."""
        if not self._blends:
            return 0.0
        examples = self._blends[1]
        scores = examples.data * score_rows(examples.indices.astype(np.int32))
        return 1.001 * float(np.add.reduceat(scores, examples.indptr[:-1]).max(initial=0))

    def vectors(
        self, positions: Positions, of_rows: Callable[[NDArray[np.int32]], NDArray[Any]]
    ) -> NDArray[np.float64]:
        """A vector for each of a few positions, given those of the model's rows. Cold items get a blend."""
        cold = self.rows[positions] == ABSENT
        known = of_rows(positions[~cold])
        vectors = np.zeros((len(positions), known.shape[1]))
        vectors[~cold] = known
        if cold.any() and self._blends:
            item_tags, tag_examples = self._blends
            weights = item_tags[self.cold.searchsorted(positions[cold])] @ tag_examples
            needed = np.unique(weights.indices).astype(np.int32)
            vectors[cold] = weights[:, needed] @ of_rows(needed)
        return vectors

    def tag_cosines(self, position: int) -> NDArray[np.float32]:
        """Each item's cosine to one item by their tags, of which rare ones weigh more."""
        catalogue, products = self.catalogue, np.zeros(len(self.rows), np.float32)
        for tag in catalogue.tags[self.positions.keys.item(position)]:
            products[catalogue.tagged[tag]] += np.log1p(len(catalogue) / len(catalogue.tagged[tag])) ** 2
        if not products.any():
            return products
        return np.asarray(products[self.positions.keys] / self._tag_lengths / self._tag_lengths[position])

    @cached_property
    def _tag_lengths(self) -> NDArray[np.float32]:
        squares = np.full(len(self.rows), 1e-12, np.float32)
        for keys in self.catalogue.tagged.values():
            squares[keys] += np.log1p(len(self.catalogue) / len(keys)) ** 2
        return np.sqrt(squares[self.positions.keys])

    def _make_blends(self) -> tuple[csr_array, csr_array] | None:
        """Cold items × tags and tags × rows, each row summing to 1 or 0. Rare tags weigh more."""
        members, rarities, examples = [], [], []
        cold_keys = self.positions.keys[self.cold].tolist()
        for tag in sorted({tag for key in cold_keys for tag in self.catalogue.tags[key]}):
            positions = self.positions.rows(self.catalogue.tagged[tag])
            rows = self.rows[positions]
            if len(rated := np.sort(rows[rows != ABSENT])):
                by_support = rated[np.argsort(-self.support[rated], kind="stable")]
                examples.append(by_support[:: -(-len(rated) // EXAMPLES_PER_TAG)])
                members.append(np.searchsorted(self.cold, positions[rows == ABSENT]))
                rarities.append(np.log1p(len(self.support) / len(rated)))
        if not examples:
            return None
        item_tags = _incidence(members, rarities, len(self.cold)).T.tocsr()
        item_tags.data /= np.repeat(item_tags.sum(axis=1), np.diff(item_tags.indptr))
        return item_tags, _incidence(examples, [1 / len(rows) for rows in examples], len(self.support))


def _incidence(columns: list[NDArray[Any]], weights: list[float], width: int) -> csr_array:
    counts = [len(row) for row in columns]
    parts = (np.repeat(weights, counts), np.concatenate(columns), np.cumsum([0, *counts]))
    return csr_array(parts, shape=(len(columns), width))
