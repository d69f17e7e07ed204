"""The catalogue laid over a model's items, so that what the model knows by row can be had by key."""

import unicodedata
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from app.model.index import ABSENT, Index
from app.model.popularity import Popularity
from app.serving.catalogue import Catalogue

EXAMPLES_PER_TAG = 32


class Shelf:
    """An item that the model lacks stands for a blend of typical items with its tags, or else for zero."""

    def __init__(self, catalogue: Catalogue, items: Index, popularity: Popularity) -> None:
        self.catalogue, self.items, self.popularity = catalogue, items, popularity
        self.rows = items.rows(np.arange(len(catalogue), dtype=np.int32))
        """The model's row of each key, or ABSENT."""
        self._places = self.rows.astype(np.intp)  # or numpy would convert them for every request
        self._cold = np.flatnonzero(self.rows == ABSENT)

    def by_key(self, by_row: NDArray[Any], missing: float = 0) -> NDArray[Any]:
        by_key = (
            by_row.take(self._places, mode="clip") if len(by_row) else np.empty(len(self.rows), by_row.dtype)
        )
        by_key[self._cold] = missing
        return by_key

    def spread(self, by_row: NDArray[np.float32]) -> NDArray[np.float32]:
        """`by_key`, with tagged newcomers given their blend."""
        by_key = self.by_key(by_row)
        if self._blends:
            item_tags, tag_examples = self._blends
            by_key[self._cold] = item_tags @ (tag_examples @ by_row)
        return by_key

    def blend(
        self, keys: NDArray[np.int32], of_rows: Callable[[NDArray[np.int32]], NDArray[Any]]
    ) -> NDArray[np.float64]:
        """`spread` for a few keys, of a function that gives a vector for each row."""
        rows = self.rows[keys]
        warm = np.flatnonzero(rows != ABSENT)
        known = of_rows(rows[warm])
        vectors = np.zeros((len(keys), known.shape[1]))
        vectors[warm] = known
        if len(warm) < len(keys) and self._blends:
            item_tags, tag_examples = self._blends
            weights = item_tags[np.searchsorted(self._cold, keys[rows == ABSENT])] @ tag_examples
            needed = np.unique(weights.indices).astype(np.int32)
            vectors[rows == ABSENT] = weights[:, needed] @ of_rows(needed)
        return vectors

    def search(self, words: str, keys: NDArray[np.int32], limit: int) -> list[int]:
        """The first of `keys` whose title, or else id, holds every word, whatever the case or accents."""
        wanted, labels, found = _folded(words).split(), self._labels, []
        for key in keys.tolist():
            if all(word in labels[key] for word in wanted):
                found.append(key)
                if len(found) == limit:
                    break
        return found

    @cached_property
    def _labels(self) -> list[str]:
        return [
            _folded(title or name)
            for title, name in zip(self.catalogue.titles, self.catalogue.names, strict=True)
        ]

    @cached_property
    def _blends(self) -> tuple[csr_array, csr_array] | None:
        """Cold items × tags and tags × rows, each row summing to 1 or 0. Rare tags weigh more."""
        newcomers, rarities, examples = [], [], []
        for tag in sorted({tag for key in self._cold.tolist() for tag in self.catalogue.tags[key]}):
            keys = self.catalogue.tagged[tag]
            rows = self.rows[keys]
            if len(rated := np.sort(rows[rows != ABSENT])):
                by_support = rated[np.argsort(-self.popularity.support[rated], kind="stable")]
                examples.append(by_support[:: -(-len(rated) // EXAMPLES_PER_TAG)])
                newcomers.append(np.searchsorted(self._cold, keys[rows == ABSENT]))
                rarities.append(np.log1p(len(self.items) / len(rated)))
        if not examples:
            return None
        item_tags = _incidence(newcomers, rarities, len(self._cold)).T.tocsr()
        item_tags.data /= np.repeat(item_tags.sum(axis=1), np.diff(item_tags.indptr))
        return item_tags, _incidence(examples, [1 / len(rows) for rows in examples], len(self.items))


def _incidence(columns: list[NDArray[Any]], weights: list[float], width: int) -> csr_array:
    counts = [len(row) for row in columns]
    parts = (np.repeat(weights, counts), np.concatenate(columns), np.cumsum([0, *counts]))
    return csr_array(parts, shape=(len(columns), width))


def _folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    return "".join(c for c in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(c))
