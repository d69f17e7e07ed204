"""Relative ranking precision: the share of triplets (i, j, k) whose cosine order survives each rank.

Triplets come in groups: an anchor i and several partners, every two of which are a j and a k. That
reuses each cosine. Groups are independent and triplets are not, so the margin is taken over groups.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import Matrix, OutMatrix, OutVector, Vector, inner_kernel, kernel
from rankwise.linalg.partitions import Partitions, joined
from rankwise.linalg.shards import even_shards, map_shards
from rankwise.linalg.sparse import Csr, SparseRows, Table
from rankwise.linalg.svd import reciprocals

TIE = 1e-9
MAX_EXACT_ROWS = 128
PARTNERS = 8
GROUPS_PER_ROUND, MAX_GROUPS = 48_000, 384_000
UNTIED_PER_GROUP = 16
Z_95 = 1.96
# Of the rows whose only entry is in one column, this many count, or this share of the rows with several.
MAX_ALIKE, MAX_ALIKE_SHARE = 100, 0.05


@dataclass(frozen=True)
class TripletTally:
    """Sums over groups, of n untied triplets of which s (per rank) survive."""

    drawn: int
    untied: int  # Σ n
    untied_squares: int  # Σ n²
    survived: NDArray[np.float64]  # Σ s, Σ s² and Σ s n, shape (3, r)
    exact: bool

    def __add__(self, other: "TripletTally") -> "TripletTally":
        return TripletTally(
            self.drawn + other.drawn,
            self.untied + other.untied,
            self.untied_squares + other.untied_squares,
            self.survived + other.survived,
            self.exact,
        )

    def precision(self) -> NDArray[np.float64] | None:
        """The share of untied triplets that survive each rank, or None if there are none."""
        return self.survived[0] / self.untied if self.untied else None

    def margin(self) -> NDArray[np.float64] | None:
        """Half the width of the 95% interval of the ratio Σ s / Σ n."""
        share = self.precision()
        if share is None:
            return None
        if self.exact:
            return np.zeros_like(share)
        scatter = self.survived[1] - 2 * share * self.survived[2] + share**2 * self.untied_squares
        # Few groups can agree by luck. The rule of three bounds what they may have missed.
        floor = min(1.0, 3 * self.untied_squares / self.untied**2)
        margin: NDArray[np.float64] = np.maximum(Z_95 * np.sqrt(np.maximum(scatter, 0)) / self.untied, floor)
        return margin


def tally_triplets(
    rows: Table, vectors: NDArray[np.float32], seed: int = 0, groups: int = GROUPS_PER_ROUND
) -> TripletTally:
    """Compare the cosines of `rows` (m, width) with those of their `vectors` (m, r), in rounds of `groups`.
    There is more than one round only where many triplets are tied."""
    counted = _counted_rows(rows)
    height = len(counted)
    tally_groups = partial(_tally_groups, rows.by_columns(), reciprocals(rows.row_norms()), vectors, counted)
    if height <= MAX_EXACT_ROWS:
        anchors = np.arange(height)
        return tally_groups(anchors, np.tile(anchors[1:], (height, 1)), exact=True)
    random = np.random.default_rng(seed)

    def draw_round() -> TripletTally:
        anchors = np.sort(random.integers(height, size=groups))
        return tally_groups(anchors, random.integers(1, height, (groups, PARTNERS)), exact=False)

    tally = draw_round()
    for _ in range(MAX_GROUPS // groups - 1):
        if tally.untied >= UNTIED_PER_GROUP * groups:
            break
        tally += draw_round()
    return tally


def _counted_rows(rows: Table) -> NDArray[np.intp]:
    """The rows that triplets are drawn from. Items with the same sole user all point one way, which a low
    rank keeps, so one user with thousands of them would set the rank for everyone. Users are alike."""
    lone = np.flatnonzero(rows.counts == 1)
    columns = joined(rows.gather(_sole_columns))
    order = np.argsort(columns, kind="stable")
    earlier_alike = np.arange(len(order)) - np.searchsorted(columns[order], columns[order])
    most = max(MAX_ALIKE, MAX_ALIKE_SHARE * np.count_nonzero(rows.counts > 1))
    return np.delete(np.arange(rows.height), lone[order[earlier_alike >= most]])


def _sole_columns(rows: SparseRows) -> NDArray[np.int32]:
    return np.asarray(rows.columns[rows.starts[:-1][rows.counts == 1]])


def _tally_groups(
    by_columns: Partitions[SparseRows],
    scales: NDArray[np.float64],
    vectors: NDArray[np.float32],
    counted: NDArray[np.intp],
    anchors: NDArray[np.int64],
    offsets: NDArray[np.int64],
    *,
    exact: bool,
) -> TripletTally:
    """`anchors` are places among the m `counted` rows. Partners lie at `offsets` (groups, p), from 1 to
    m − 1, after their anchor, so none is the anchor."""
    partners = counted[(anchors[:, None] + offsets) % max(len(counted), 1)]
    anchors = counted[anchors]
    cosines = by_columns.sum(_dots, anchors, partners) * scales[anchors, None] * scales[partners]

    def tally_shard(first: int, stop: int) -> TripletTally:
        groups, survived = slice(first, stop), np.zeros((3, vectors.shape[1]))
        sums = _count_survivors(vectors, anchors[groups], partners[groups], cosines[groups], survived)
        return TripletTally(*sums, survived, exact)

    head, *tail = map_shards(tally_shard, even_shards(len(anchors), partners.shape[1] * 4 * vectors.shape[1]))
    return sum(tail, head)


def _dots(rows: SparseRows, anchors: NDArray[np.int64], partners: NDArray[np.int64]) -> NDArray[np.float64]:
    def shard_dots(first: int, stop: int) -> NDArray[np.float64]:
        return _sparse_dots(rows.csr, rows.width, anchors[first:stop], partners[first:stop])

    work = partners.shape[1] * (rows.size // max(rows.height, 1))
    return joined(map_shards(shard_dots, even_shards(len(anchors), work)))


@kernel
def _sparse_dots(
    csr: Csr, width: int, anchors: Vector[np.int64], partners: Matrix[np.int64]
) -> NDArray[np.float64]:
    """Products (groups, p). A run of equal anchors is spread out once, and meets each partner once."""
    starts, columns, values = csr
    products = np.zeros(partners.shape)
    spread, dots, met_by = np.zeros(width), np.zeros(len(starts)), np.zeros(len(starts), np.int64)
    for group in range(len(anchors)):
        anchor = anchors[group]
        if group == 0 or anchors[group - 1] != anchor:
            for entry in range(starts[anchor], starts[anchor + 1]):
                spread[columns[entry]] = values[entry]
        for position in range(partners.shape[1]):
            partner = partners[group, position]
            if met_by[partner] != anchor + 1:
                dot = 0.0
                for entry in range(np.uint64(starts[partner]), np.uint64(starts[partner + 1])):
                    dot += spread[np.uint32(columns[entry])] * values[entry]
                dots[partner], met_by[partner] = dot, anchor + 1
            products[group, position] = dots[partner]
        if group + 1 < len(anchors) and anchors[group + 1] != anchor:
            for entry in range(starts[anchor], starts[anchor + 1]):
                spread[columns[entry]] = 0
    return products


@inner_kernel
def _cosines_by_rank(
    vectors: Matrix[np.float32],
    row: int,
    other: int,
    lengths: OutVector[np.float64],
    out: OutVector[np.float64],
) -> None:
    """Running sums give the cosine at every rank. The roots get their own loop, which vectorises."""
    dot = square = other_square = 0.0
    for rank in range(len(out)):
        value, other_value = np.float64(vectors[row, rank]), np.float64(vectors[other, rank])
        dot += value * other_value
        square += value * value
        other_square += other_value * other_value
        out[rank], lengths[rank] = dot, square * other_square
    for rank in range(len(out)):
        out[rank] /= np.sqrt(lengths[rank]) + 1e-300


@kernel
def _count_survivors(
    vectors: Matrix[np.float32],
    anchors: Vector[np.int64],
    partners: Matrix[np.int64],
    cosines: Matrix[np.float64],
    survived: OutMatrix[np.float64],
) -> tuple[int, int, int]:
    """Add to `survived`, and return the other sums of a `TripletTally`."""
    size, ranks = partners.shape[1], vectors.shape[1]
    reduced, scratch, kept = np.zeros((size, ranks)), np.zeros(ranks), np.zeros(ranks)
    drawn = total = squares = 0
    for group in range(len(anchors)):
        untied = 0
        for j in range(size):
            for k in range(j):
                drawn += partners[group, j] != partners[group, k]
                gap = cosines[group, j] - cosines[group, k]
                if abs(gap) < TIE:
                    continue
                if untied == 0:  # most groups of a sparse matrix never get here
                    for position in range(size):
                        _cosines_by_rank(
                            vectors, anchors[group], partners[group, position], scratch, reduced[position]
                        )
                untied += 1
                sign = 1.0 if gap > 0 else -1.0
                for rank in range(ranks):
                    kept[rank] += 1.0 if sign * (reduced[j, rank] - reduced[k, rank]) >= TIE else 0.0
        total += untied
        squares += untied * untied
        for rank in range(ranks if untied else 0):
            survived[0, rank] += kept[rank]
            survived[1, rank] += kept[rank] * kept[rank]
            survived[2, rank] += kept[rank] * untied
            kept[rank] = 0
    return drawn, total, squares
