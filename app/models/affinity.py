"""Affinity: how strongly a user's items point to every item, and the search for the strongest."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.linalg.jit import Matrix, OutMatrix, OutVector, Vector, kernel, unchecked
from app.linalg.quantized import dots, quantize_query
from app.linalg.shards import MIN_SHARD_WORK, map_shards, scan_shards
from app.linalg.sparse import checked_indices
from app.linalg.topk import bar_for, marked, top_k
from app.models.item_weights import ItemWeights, add_item_weights
from app.models.sources import ALL, CENTRED, GROWTH, NEAR, SENT, Sources
from app.models.transitions import Transitions

BACKWARD = 0.5


class Affinity(NamedTuple):
    """A linear score, which picks a user's shortlist and explains it. For item j it is

        t_j (b_j + Σ_i [w_i (V_i g V_j + ℓ L_ij) + n_i (T_ij + s_i V_i M V_j) + c_i B_ij] + h_j)

    over the user's sources i. V is `vectors` (n_items, r) times `scales` (n_items,), g is `gains` (r,), L is
    `item_weights` and ℓ its gain, t is `target_scales`, b is `baseline` and s is `weights`. T and M are the
    sparse and the low-rank `transitions`, B is `together`, and h is `repeat_gain` times the user's habit.
    `source_weights` gives w and n, and c is the weight in the cart. `lengths` are those of the rows of V, and
    `hits` the items that a search tries first.
    """

    vectors: Matrix[np.int8]
    scales: Vector[np.float32]
    lengths: Vector[np.float32]
    hits: Vector[np.int32]
    gains: Vector[np.float32]
    item_weights: ItemWeights
    item_weight_gain: float
    baseline: Vector[np.float32]
    target_scales: Vector[np.float32]
    weights: Vector[np.float32]
    slopes: Vector[np.float32]
    transitions: Transitions
    together: ItemWeights
    repeat_gain: float

    def at(self, sources: Sources, targets: NDArray[np.int32] | None = None) -> NDArray[np.float32]:
        """A user's affinity to some `targets`, or to every item."""
        width = len(self.scales)
        rows = np.arange(width, dtype=np.int32) if targets is None else checked_indices(targets, width)
        return _at_directly(self, sources, rows)

    def shares(self, sources: Sources, targets: NDArray[np.int32]) -> NDArray[np.float32]:
        """What each source adds to the affinity of each of `targets`: (targets, sources)."""
        items, targets = sources.items, checked_indices(targets, len(self.scales))
        static, recent = source_weights(self, sources)
        queries = self.vectors_of(items) * self.gains * static[:, None]
        if len(self.transitions.low_rank):
            queries += (
                self.vectors_of(items) * (recent * self.weights[items])[:, None] @ self.transitions.low_rank
            )
        shares = self.vectors_of(targets) @ queries.T
        shares += (targets[:, None] == items) * sources.habits * self.repeat_gain / self.target_scales[items]
        distinct, repeated = np.unique(targets, return_inverse=True)
        linked = np.zeros((len(distinct), len(items)), np.float32)
        for table, weights in (
            (self.item_weights, static * self.item_weight_gain),
            (self.transitions.forward, recent),
            (self.transitions.backward, recent * BACKWARD),
            (self.together, sources.weights[SENT]),
        ):
            _add_links(table, items, weights, distinct, linked)
        shares += linked[repeated]
        return np.multiply(shares, self.target_scales[targets, None], dtype=np.float32)

    def vectors_of(self, items: NDArray[np.int32]) -> NDArray[np.float32]:
        """Rows of V."""
        return np.multiply(self.vectors[items, : len(self.gains)], self.scales[items, None], dtype=np.float32)


class Query(NamedTuple):
    """What one user's sources add up to: a quantised vector to multiply V by, the sum of the sparse terms,
    and the weight of the baseline."""

    vector: OutVector[np.int16]
    scale: float
    linked: OutVector[np.float32]
    baseline: float


@kernel
def source_weights(affinity: Affinity, sources: Sources) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each source's w and n. Also checks the items, which costs far less here than in Python."""
    items, weights = sources.items, sources.weights
    if len(items) and not 0 <= items.min() <= items.max() < len(affinity.scales):
        raise IndexError("no such item")
    static = (
        affinity.weights[items] * (weights[ALL] + weights[NEAR]) + affinity.slopes[items] * weights[CENTRED]
    )
    return static, weights[NEAR]


@kernel
def _add_links(
    table: ItemWeights,
    items: Vector[np.int32],
    weights: Vector[np.float32],
    targets: Vector[np.int32],
    out: OutMatrix[np.float32],
) -> None:
    """Add each source's weighted link to each of some distinct `targets` to `out` (targets, sources)."""
    linked, strengths = table
    row_of = np.full(len(linked), -1, np.int32)
    for row in range(len(targets)):
        row_of[targets[row]] = row
    for source in np.flatnonzero(weights):
        item = items[source]
        for link in range(linked.shape[1]):
            at = row_of[linked[item, link]]
            if at >= 0:
                out[at, source] += weights[source] * strengths[item, link]


@kernel
def summed_vectors(
    vectors: Matrix[np.int8], scales: Vector[np.float32], items: Vector[np.int32], weights: Vector[np.float32]
) -> NDArray[np.float32]:
    """Σ_i weights_i V_i, with the padding of `vectors`."""
    total = np.zeros(vectors.shape[1], np.float32)
    for position in range(len(items)):
        if weights[position]:
            item = np.uint32(items[position])
            weight = weights[position] * scales[item]
            for k in range(len(total)):
                total[k] += weight * np.float32(vectors[item, k])
    return total


@kernel
def moved_on(vector: Vector[np.float32], low_rank: Matrix[np.float32]) -> NDArray[np.float32]:
    """A sum of item vectors times M: where people go from those items."""
    moved = np.zeros(len(vector), np.float32)
    for row in range(len(low_rank)):
        weight = vector[row]
        for k in range(low_rank.shape[1]):
            moved[k] += weight * low_rank[row, k]
    return moved


@kernel
def query_of(affinity: Affinity, sources: Sources) -> Query:
    """What a user's sources add up to."""
    items, transitions, gains = sources.items, affinity.transitions, affinity.gains
    static, recent = source_weights(affinity, sources)
    latest = summed_vectors(affinity.vectors, affinity.scales, items, recent * affinity.weights[items])
    vector = moved_on(latest, transitions.low_rank)[: len(gains)]
    vector += summed_vectors(affinity.vectors, affinity.scales, items, static)[: len(gains)] * gains
    linked = np.zeros(len(affinity.scales), np.float32)
    add_item_weights(affinity.item_weights, items, static * np.float32(affinity.item_weight_gain), linked)
    add_item_weights(transitions.forward, items, recent, linked)
    add_item_weights(transitions.backward, items, recent * np.float32(BACKWARD), linked)
    add_item_weights(affinity.together, items, sources.weights[SENT], linked)
    for position, item in enumerate(items):
        linked[item] += affinity.repeat_gain * sources.habits[position] / affinity.target_scales[item]
    codes, scale = quantize_query(vector)
    # What is rising matters to everyone. What is merely popular matters less, the more is known of a user.
    return Query(codes, scale, linked, 1.0 if len(transitions.low_rank) else max(len(items), 1) ** -GROWTH)


@kernel
def _total(
    scale: np.float32, within_rank: np.float32, linked: np.float32, baseline: np.float32
) -> np.float32:
    return scale * (within_rank + linked + baseline)


@kernel
def _affinities_at(affinity: Affinity, query: Query, rows: Vector[np.int32]) -> NDArray[np.float32]:
    """A query's affinity to some items."""
    targets, scales, baseline, linked = (
        affinity.target_scales,
        affinity.scales,
        affinity.baseline,
        query.linked,
    )
    scale, gain = np.float32(query.scale), np.float32(query.baseline)
    out = dots(affinity.vectors, rows, query.vector)
    for position in range(len(rows)):
        j = np.uint32(rows[position])
        out[position] = _total(targets[j], out[position] * scale * scales[j], linked[j], gain * baseline[j])
    return out


@kernel
def _may_reach(
    affinity: Affinity, query: Query, eligible: Vector[np.bool_], threshold: np.float32, first: int, stop: int
) -> NDArray[np.bool_]:
    """Which eligible items of a block could have an affinity of `threshold`. Cauchy–Schwarz tells
    without reading V."""
    square = 0.0
    for code in query.vector:
        square += np.float64(code) * code
    reach, gain = np.float32(1.001 * np.sqrt(square) * query.scale), np.float32(query.baseline)
    scales, lengths, baseline, linked = (
        affinity.target_scales,
        affinity.lengths,
        affinity.baseline,
        query.linked,
    )
    may, least = np.empty(stop - first, np.bool_), np.float32(threshold - 0.001 * abs(threshold))
    for position in range(len(may)):
        j = np.uint64(first + position)
        bound = _total(scales[j], reach * lengths[j], linked[j], gain * baseline[j])
        may[position] = (bound >= least) & eligible[j]
    return may


@kernel
def _at(affinity: Affinity, sources: Sources, rows: Vector[np.int32]) -> NDArray[np.float32]:
    return _affinities_at(affinity, query_of(affinity, sources), rows)


def strongest(
    affinity: Affinity, sources: Sources, eligible: NDArray[np.bool_], count: int
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The `count` eligible items of highest affinity, best first: exactly, without scoring every item.

    Any few items set a threshold that the top must reach. Only items whose bound reaches it are scored.
    """
    if len(eligible) < len(affinity.scales) or count < 1:
        raise ValueError("expected an entry of eligible for each item, and a positive count")
    search = partial(_search_directly, affinity, sources, np.ascontiguousarray(eligible, bool), count)
    if len(affinity.scales) <= MIN_SHARD_WORK:
        return search(0, len(affinity.scales))
    rows, scores = map(
        np.concatenate, zip(*map_shards(search, scan_shards(len(affinity.scales))), strict=True)
    )
    best = np.argsort(-scores, kind="stable")[:count]
    return rows[best], scores[best]


@kernel
def _search(
    affinity: Affinity,
    sources: Sources,
    eligible: Vector[np.bool_],
    count: int,
    first: int,
    stop: int,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    query, hits = query_of(affinity, sources), affinity.hits[eligible[affinity.hits]]
    threshold = bar_for(_affinities_at(affinity, query, hits), count)
    rows = marked(_may_reach(affinity, query, eligible, threshold, first, stop), first)
    scores = _affinities_at(affinity, query, rows)
    best = top_k(scores, count)
    return rows[best], scores[best]


_at_directly, _search_directly = unchecked(_at), unchecked(_search)
