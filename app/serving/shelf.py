"""The catalogue laid over a model's items, so that lists can treat all items alike."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from app import timestamps
from app.model.index import ABSENT, Index
from app.model.popularity import Popularity
from app.serving.catalogue import Catalogue
from app.serving.filters import ItemFilter

EXAMPLES_PER_TAG = 32


class Shelf:
    """Every item has a place: first the model's, in the order of its rows, then the newcomers, by key.
    A newcomer stands for a blend of typical items with its tags, or else for zero."""

    def __init__(self, catalogue: Catalogue, items: Index, popularity: Popularity) -> None:
        self.catalogue, self.items, self.popularity = catalogue, items, popularity
        self._newcomers = np.flatnonzero(
            items.rows(np.arange(len(catalogue), dtype=np.int32)) == ABSENT
        ).astype(np.int32)
        self.places = Index.of(np.append(items.keys, self._newcomers))
        self.rows = items.rows(self.places.keys)
        """By place: the model's row, or ABSENT."""
        self._available: tuple[NDArray[np.bool_], float] = (np.empty(0, bool), -np.inf)
        self._blends = self._make_blends()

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
        if not len(self._newcomers):
            return by_row
        return np.append(by_row, np.full(len(self._newcomers), missing, by_row.dtype))

    def spread(self, by_row: NDArray[np.float32]) -> NDArray[np.float32]:
        """`padded`, with tagged newcomers given their blend."""
        if not self._blends:
            return self.padded(by_row)
        item_tags, tag_examples = self._blends
        return np.concatenate([by_row, item_tags @ (tag_examples @ by_row)], dtype=np.float32)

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
        new = places >= len(self.items)
        known = of_rows(places[~new])
        vectors = np.zeros((len(places), known.shape[1]))
        vectors[~new] = known
        if new.any() and self._blends:
            item_tags, tag_examples = self._blends
            weights = item_tags[places[new] - len(self.items)] @ tag_examples
            needed = np.unique(weights.indices).astype(np.int32)
            vectors[new] = weights[:, needed] @ of_rows(needed)
        return vectors

    def _make_blends(self) -> tuple[csr_array, csr_array] | None:
        """Newcomers × tags and tags × rows, each row summing to 1 or 0. Rare tags weigh more."""
        newcomers, rarities, examples = [], [], []
        for tag in sorted({tag for key in self._newcomers.tolist() for tag in self.catalogue.tags[key]}):
            keys = self.catalogue.tagged[tag]
            rows = self.items.rows(keys)
            if len(rated := np.sort(rows[rows != ABSENT])):
                by_support = rated[np.argsort(-self.popularity.support[rated], kind="stable")]
                examples.append(by_support[:: -(-len(rated) // EXAMPLES_PER_TAG)])
                newcomers.append(np.searchsorted(self._newcomers, keys[rows == ABSENT]))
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
