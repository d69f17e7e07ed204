"""The content of a catalogue's items, and how alike two items are by it."""

from array import array
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import Matrix, Vector, kernel
from rankwise.linalg.sparse import Csr, SparseRows
from rankwise.linalg.topk import top_k
from rankwise.models.lists.content.sketches import WORDS, sketch_cosines
from rankwise.models.lists.content.terms import Kind

# What a term of each kind weighs, times its inverse document frequency to the power RARITY.
KIND_WEIGHTS = {Kind.WORD: 1.0, Kind.GRAM: 0.25, Kind.TAG: 1.5, Kind.VALUE: 0.7}
RARITY = 0.7
# The part of the embedding in an item that has terms too, against 1 for those.
EMBEDDING = 0.5
BYTES_PER_TERM = 150


@dataclass(frozen=True)
class Content:
    """Each item's terms and the sketch of its embedding, by key."""

    terms: SparseRows = field(default_factory=lambda: SparseRows.empty(0, 0))
    """(items, terms)."""
    kinds: NDArray[np.uint8] = field(default_factory=lambda: np.empty(0, np.uint8))
    sketches: NDArray[np.uint64] = field(default_factory=lambda: np.empty((0, 1), np.uint64))
    """(items, WORDS), or only the first column while no item has an embedding."""
    versions: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, np.int32))
    """How often each item's content has changed."""

    def with_items(
        self, size: int, keys: NDArray[np.int32], terms: SparseRows, kinds: NDArray[np.uint8], sketches: bytes
    ) -> Self:
        """A copy for `size` items, in which those with `keys` have these rows of `terms` and `sketches`."""
        starts, rows = np.pad(self.terms.starts, (0, size - len(self.versions)), "edge"), np.arange(size)
        old = replace(self.terms, starts=starts, width=len(kinds))
        new = np.frombuffer(sketches, np.uint64).reshape(len(keys), WORDS)
        table = np.zeros((size, WORDS if new.any() else self.sketches.shape[1]), np.uint64)
        table[: len(self.sketches), : self.sketches.shape[1]] = self.sketches
        new, versions = new[:, : table.shape[1]], np.pad(self.versions, (0, size - len(self.versions)))
        versions[keys] += _differing(old.take(keys), terms) | (table[keys] != new).any(axis=1)
        table[keys], rows[keys] = new, size + np.arange(len(keys))
        return type(self)(SparseRows.stacked([old, terms]).take(rows), kinds, table, versions)

    @property
    def longest_embedding(self) -> int:
        """The length of the longest embedding, or 0."""
        return int(self.sketches[:, 0].max(initial=0))

    @property
    def nbytes(self) -> int:
        """About how much memory it takes, with its postings, the vocabulary and the catalogue's sketches."""
        return 16 * self.terms.size + BYTES_PER_TERM * len(self.kinds) + 2 * self.sketches.nbytes


def term_rows(items: Iterable[list[int]]) -> SparseRows:
    """Some items' terms as a table, which is as wide as its last term needs."""
    terms, starts = array("i"), array("i", [0])
    for own in items:
        terms.extend(own)
        starts.append(len(terms))
    columns = np.array(terms, np.int32)
    ones, width = np.ones(len(columns), np.float32), int(columns.max(initial=-1)) + 1
    return SparseRows(np.array(starts, np.int64), columns, ones, width)


def _differing(these: SparseRows, those: SparseRows) -> NDArray[np.bool_]:
    """Which rows have other columns in one table than in the other."""
    differing = these.counts != those.counts
    alike = np.flatnonzero(~differing)
    these, those = these.take(alike), those.take(alike)
    differing[alike[these.entry_rows()[these.columns != those.columns]]] = True
    return np.asarray(differing)


class Similarity:
    """The cosine of items' content: of their TF-IDF vectors and of their embeddings, laid end to end."""

    def __init__(self, content: Content, counted: NDArray[np.bool_] | None = None) -> None:
        """For callers who may not know everything, `counted` marks the items that they may know of. Metadata
        then counts for nothing."""
        self.content, self._starts, self._terms = content, content.terms.starts, content.terms.columns
        shown = np.ones(len(content.versions), bool) if counted is None else counted
        self.versions: NDArray[np.int32] = np.where(shown, content.versions, np.int32(-1))
        """For each item, a number that changes with its content, and with whether it is counted."""
        counts = _frequencies(self._starts, self._terms, shown, len(content.kinds))
        weights = np.array([KIND_WEIGHTS[kind] for kind in Kind])[content.kinds]
        # A term that only one item has, such as its URL, would only dilute the others.
        weights[(counts < 2) | ((content.kinds == Kind.VALUE) & (counted is not None))] = 0
        rarities = np.log1p(np.count_nonzero(shown) / np.maximum(counts, 1)) ** RARITY
        self._squares = ((weights * rarities) ** 2).astype(np.float32)
        lengths = np.sqrt(_sums(self._starts, self._terms, self._squares))
        embedded = EMBEDDING * (content.sketches[:, 0] > 0)
        self.described: NDArray[np.bool_] = (np.diff(self._starts) > 0) | (embedded > 0)
        """Which items have any content."""
        parts = np.maximum((lengths > 0) + embedded, 1e-12)
        self._scales = np.array(
            [(lengths > 0) / np.maximum(lengths, 1e-12), np.sqrt(embedded)] / np.sqrt(parts), np.float32
        )

    def cosines(self, key: int) -> NDArray[np.float32]:
        """Every item's cosine to one item, from 0 to 1."""
        sketches, own = self.content.sketches, self.content.terms.row(key)[0]
        return _cosines(
            own,
            self._squares,
            self._scales[:, key].copy(),
            sketches[key],
            self._postings.csr,
            self._scales,
            sketches,
        )

    @property
    def is_ready(self) -> bool:
        """Whether `cosines` will be quick. Its first call reads every item's terms."""
        return "_postings" in vars(self) or not self.content.terms.size

    @cached_property
    def _postings(self) -> SparseRows:
        """The items that have each term."""
        return self.content.terms.transposed()

    def nearest(
        self, keys: NDArray[np.int32], among: NDArray[np.int32], count: int
    ) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """For each of `keys`, its `count` nearest of the keys `among`: their indices there and their cosines,
        (keys, count), best first. Where they run out, the cosine is 0."""
        terms, sketches = self.content.terms, self.content.sketches
        postings = terms.take(among).transposed()
        return _nearest(terms.csr, postings.csr, self._squares, self._scales, sketches, keys, among, count)


@kernel
def _frequencies(
    starts: Vector[np.int64], terms: Vector[np.int32], counted: Vector[np.bool_], width: int
) -> NDArray[np.int32]:
    """How many of the `counted` items have each term."""
    counts = np.zeros(width, np.int32)
    for key in range(len(counted)):
        for term in terms[starts[key] : starts[key + 1]]:
            counts[np.uint32(term)] += counted[key]
    return counts


@kernel
def _sums(
    starts: Vector[np.int64], terms: Vector[np.int32], values: Vector[np.float32]
) -> NDArray[np.float32]:
    """For each item, the sum of its terms' `values`."""
    sums = np.empty(len(starts) - 1, np.float32)
    for key in range(len(sums)):
        total = np.float32(0)
        for entry in range(starts[key], starts[key + 1]):
            total += values[np.uint32(terms[np.uint64(entry)])]
        sums[key] = total
    return sums


@kernel
def _cosines(
    own_terms: Vector[np.int32],
    squares: Vector[np.float32],
    own_scales: Vector[np.float32],
    own_sketch: Vector[np.uint64],
    postings: Csr,
    scales: Matrix[np.float32],
    sketches: Matrix[np.uint64],
) -> NDArray[np.float32]:
    """One item's cosines to some others, which the last three arguments describe. `scales` (2, others) are
    those of the terms and of the embedding."""
    products, (firsts, holders, _) = np.zeros(len(sketches), np.float32), postings
    for term in own_terms:
        square = squares[term]
        for entry in range(np.uint64(firsts[term]), np.uint64(firsts[term + 1])):
            products[np.uint32(holders[entry])] += square
    for other in range(len(products)):
        products[other] *= scales[0, other] * own_scales[0]
    if own_scales[1]:
        cosines = sketch_cosines(sketches, own_sketch)
        for other in range(len(products)):
            products[other] += cosines[other] * scales[1, other] * own_scales[1]
    return products


@kernel
def _nearest(
    rows: Csr,
    postings: Csr,
    squares: Vector[np.float32],
    scales: Matrix[np.float32],
    sketches: Matrix[np.uint64],
    keys: Vector[np.int32],
    among: Vector[np.int32],
    count: int,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    found, cosines = np.zeros((len(keys), count), np.int32), np.zeros((len(keys), count), np.float32)
    starts, terms, _ = rows
    their_scales, their_sketches = np.ascontiguousarray(scales[:, among]), sketches[among]
    for at, key in enumerate(keys):
        own = terms[starts[key] : starts[key + 1]]
        products = _cosines(
            own, squares, scales[:, key].copy(), sketches[key], postings, their_scales, their_sketches
        )
        for rank, other in enumerate(top_k(products, count)):
            found[at, rank], cosines[at, rank] = other, products[other]
    return found, cosines
