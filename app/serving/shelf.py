"""The catalogue laid over a model's items, so that lists can treat all items alike."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from app import timestamps
from app.model.index import ABSENT, Index
from app.model.popularity import Popularity, default_min_support
from app.serving.catalogue import Catalogue
from app.serving.filters import ItemFilter

EXAMPLES_PER_TAG = 32


class Shelf:
    """Every item has a place: first the model's, in the order of its rows, then the newcomers, by key.
    A newcomer stands for a blend of typical items with its tags, or else for zero. So does an item with
    fewer than `floor` ratings."""

    def __init__(self, catalogue: Catalogue, items: Index, popularity: Popularity, floor: int = 0) -> None:
        self.catalogue, self.items, self.popularity, self.floor = catalogue, items, popularity, floor
        unfitted = np.flatnonzero(items.rows(np.arange(len(catalogue), dtype=np.int32)) == ABSENT)
        self.places = Index.of(np.append(items.keys, unfitted.astype(np.int32)))
        self.rows = items.rows(self.places.keys)
        """By place: the model's row, or ABSENT."""
        self.rows[np.flatnonzero(popularity.support < floor)] = ABSENT
        self._newcomers = np.flatnonzero(self.rows == ABSENT)
        self._available: tuple[NDArray[np.bool_], float] = (np.empty(0, bool), -np.inf)
        self._blends = self._make_blends()

    @cached_property
    def public(self) -> "Shelf":
        """For browser tokens. An item with one rater would point straight at that rater's other items."""
        return Shelf(
            self.catalogue, self.items, self.popularity, default_min_support(self.popularity.support)
        )

    def rows_of(self, keys: NDArray[np.int32]) -> NDArray[np.int32]:
        rows = self.items.rows(keys)
        return np.append(self.rows, np.int32(ABSENT))[rows] if self.floor else rows

    def eligible(self, only: ItemFilter, passed: NDArray[np.int32]) -> NDArray[np.bool_]:
        """By place: what a list may hold, without the keys `passed`."""
        if only.passes_all:
            available, until = self._available
            if timestamps.now() >= until:
                until = self.catalogue.next_expiry()
                available = self.catalogue.available()[self.places.keys]
                self._available = available, until
            eligible = available.copy()
        else:
            eligible = only.eligible(self.catalogue).take(self.places.keys)
        if len(passed):
            eligible[self.places_of(passed)] = False
        return eligible

    def places_of(self, keys: NDArray[np.int32]) -> NDArray[np.int32]:
        """Passing over keys that are newer than this catalogue."""
        places = self.places.rows(keys)
        return places.compress(places != ABSENT)

    def padded(self, by_row: NDArray[Any], missing: float = 0) -> NDArray[Any]:
        """By place."""
        if len(by_row) == len(self.rows):
            return by_row
        return np.append(by_row, np.full(len(self.rows) - len(by_row), missing, by_row.dtype))

    def spread(self, by_row: NDArray[np.float32]) -> NDArray[np.float32]:
        """`padded`, with newcomers given their blend."""
        by_place = np.array(self.padded(by_row))
        by_place[self._newcomers] = self._blends[0] @ (self._blends[1] @ by_row) if self._blends else 0
        return by_place

    def outshines_newcomers(
        self, bar: float, of_rows: Callable[[NDArray[np.int32]], NDArray[np.float32]]
    ) -> bool:
        """Whether no newcomer's blend of these values could reach a positive `bar`."""
        if not self._blends:
            return True
        examples = self._blends[1]
        by_tag = np.add.reduceat(
            examples.data * of_rows(examples.indices.astype(np.int32)), examples.indptr[:-1]
        )
        return bool(by_tag.max() < 0.999 * bar)

    def blend(
        self, places: NDArray[np.int32], of_rows: Callable[[NDArray[np.int32]], NDArray[Any]]
    ) -> NDArray[np.float64]:
        """`spread` for a few places, of a function that gives a vector for each row."""
        new = self.rows[places] == ABSENT
        known = of_rows(places[~new])
        vectors = np.zeros((len(places), known.shape[1]))
        vectors[~new] = known
        if new.any() and self._blends:
            item_tags, tag_examples = self._blends
            weights = item_tags[self._newcomers.searchsorted(places[new])] @ tag_examples
            needed = np.unique(weights.indices).astype(np.int32)
            vectors[new] = weights[:, needed] @ of_rows(needed)
        return vectors

    def _make_blends(self) -> tuple[csr_array, csr_array] | None:
        """Newcomers × tags and tags × rows, each row summing to 1 or 0. Rare tags weigh more."""
        newcomers, rarities, examples = [], [], []
        new_keys = self.places.keys[self._newcomers].tolist()
        for tag in sorted({tag for key in new_keys for tag in self.catalogue.tags[key]}):
            places = self.places.rows(self.catalogue.tagged[tag])
            rows = self.rows[places]
            if len(rated := np.sort(rows[rows != ABSENT])):
                by_support = rated[np.argsort(-self.popularity.support[rated], kind="stable")]
                examples.append(by_support[:: -(-len(rated) // EXAMPLES_PER_TAG)])
                newcomers.append(np.searchsorted(self._newcomers, places[rows == ABSENT]))
                rarities.append(np.log1p(len(self.items) / len(rated)))
        if not examples:
            return None
        item_tags = _incidence(newcomers, rarities, len(self._newcomers)).T.tocsr()
        item_tags.data /= np.repeat(item_tags.sum(axis=1), np.diff(item_tags.indptr))
        return item_tags, _incidence(examples, [1 / len(rows) for rows in examples], len(self.items))


def _incidence(columns: list[NDArray[Any]], weights: list[float], width: int) -> csr_array:
    counts = [len(row) for row in columns]
    parts = (np.repeat(weights, counts), np.concatenate(columns), np.cumsum([0, *counts]))
    return csr_array(parts, shape=(len(columns), width))
