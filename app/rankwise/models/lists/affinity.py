"""Affinity: how strongly a user's items point to every fitted item, and the search for the strongest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import Matrix, OutMatrix, OutVector, Vector, inner_kernel, kernel
from rankwise.linalg.quantized import dots, quantize_query
from rankwise.linalg.sparse import checked_indices
from rankwise.linalg.topk import marked, top_k
from rankwise.models.lists.item_weights import ItemWeights, add_item_weights
from rankwise.models.lists.profile import ALL, CENTRED, GROWTH, NEAR, SENT
from rankwise.models.lists.transitions import Transitions

BACKWARD = 0.5
# The `repeat_gain` of a site on which people often take an item again.
REPEATS = 3.0
# A search passes over each run of this many items of which none is eligible.
SEARCH_BLOCK = 4096
# A search first tries the links of a user's leading rows. One row is worth trying for each this many items.
ITEMS_PER_LEADING_ROW = 6_000
MAX_LEADING_ROWS = 16


class HistoryItems(NamedTuple):
    """A user's profile in terms of the model's rows. A row may stand in for several of their items."""

    rows: OutVector[np.int32]
    weights: OutMatrix[np.float32]
    """(WEIGHTINGS, n), as in the Profile."""
    boosts: OutVector[np.float32]
    """What each row adds to its own affinity, as an item that the user takes again and again does."""
    origins: OutVector[np.int32]
    """For each row: the index, among the Profile's items, of the one that it stands for."""


class Affinity(NamedTuple):
    """A linear score, which picks a user's shortlist and explains it. For item j it is

        t_j (b_j + Σ_i [w_i (V_i g V_j + ℓ L_ij) + n_i (T_ij + s_i V_i M V_j) + c_i B_ij]) + h_j

    over the user's items i. V is `vectors` (n_items, r) times `scales` (n_items,), g is `gains` (r,), L is
    `item_weights` and ℓ its gain, t is `target_scales`, b is `baseline` and s is `weights`. T and M are the
    sparse and the low-rank `transitions`, B is `together`, and h is `repeat_gain` times the user's habit.
    `history_weights` gives w and n, and c is the weight in the cart. `lengths` are those of the rows of V,
    and `hits` the items that a search tries first.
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

    def at(self, history: HistoryItems, targets: NDArray[np.int32]) -> NDArray[np.float32]:
        """A user's affinity to some rows."""
        return affinities_at(self, query_of(self, history), checked_indices(targets, len(self.scales)))

    def shares(self, history: HistoryItems, targets: NDArray[np.int32]) -> NDArray[np.float32]:
        """What each of a user's rows adds to the affinity of each of `targets`: (targets, rows)."""
        rows = history.rows
        targets = checked_indices(targets, len(self.scales))
        static, recent = history_weights(self, history)

        queries = self.vectors_of(rows) * self.gains * static[:, None]
        if len(self.transitions.low_rank):
            latest = self.vectors_of(rows) * (recent * self.weights[rows])[:, None]
            queries += latest @ self.transitions.low_rank
        shares = self.vectors_of(targets) @ queries.T
        shares += (targets[:, None] == rows) * history.boosts / self.target_scales[rows]

        distinct, repeated = np.unique(targets, return_inverse=True)
        linked = np.zeros((len(distinct), len(rows)), np.float32)
        for table, weights in (
            (self.item_weights, static * self.item_weight_gain),
            (self.transitions.forward, recent),
            (self.transitions.backward, recent * BACKWARD),
            (self.together, history.weights[SENT]),
        ):
            _add_links(table, rows, weights, distinct, linked)
        shares += linked[repeated]
        return np.multiply(shares, self.target_scales[targets, None], dtype=np.float32)

    def vectors_of(self, items: NDArray[np.int32]) -> NDArray[np.float32]:
        """Rows of V."""
        return np.multiply(self.vectors[items, : len(self.gains)], self.scales[items, None], dtype=np.float32)


class Query(NamedTuple):
    """What one user's items add up to."""

    vector: OutVector[np.int16]
    """What to multiply V by, quantised with `scale`."""
    scale: float
    linked: OutVector[np.float32]
    """(n_items,): the sum of the sparse terms."""
    baseline: float
    """The weight of the baseline."""
    leading: OutVector[np.int32]
    """A few of the user's rows: those with most weight."""


@kernel
def history_weights(
    affinity: Affinity, history: HistoryItems
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Each row's w and n. Also checks the rows, which costs far less here than in Python."""
    weights = history.weights
    static = np.empty(len(history.rows), np.float32)
    for at, row in enumerate(history.rows):
        if not 0 <= row < len(affinity.scales):
            raise IndexError("no such item")
        static[at] = affinity.weights[row] * (weights[ALL, at] + weights[NEAR, at])
        static[at] += affinity.slopes[row] * weights[CENTRED, at]
    return static, weights[NEAR]


@kernel
def _add_links(
    table: ItemWeights,
    rows: Vector[np.int32],
    weights: Vector[np.float32],
    targets: Vector[np.int32],
    out: OutMatrix[np.float32],
) -> None:
    """Add each row's weighted link to each of some distinct `targets` to `out` (targets, rows)."""
    index_of = np.full(len(table.targets), -1, np.int32)
    for index, target in enumerate(targets):
        index_of[target] = index
    for column in np.flatnonzero(weights):
        row = rows[column]
        for link in range(table.targets.shape[1]):
            index = index_of[table.targets[row, link]]
            if index >= 0:
                out[index, column] += weights[column] * table.strengths[row, link]


@inner_kernel
def summed_vectors(
    vectors: Matrix[np.int8], scales: Vector[np.float32], rows: Vector[np.int32], weights: Vector[np.float32]
) -> NDArray[np.float32]:
    """Σ_i weights_i V_i, with the padding of `vectors`."""
    total = np.zeros(vectors.shape[1], np.float32)
    for position in range(len(rows)):
        if weights[position]:
            row = np.uint32(rows[position])
            weight = weights[position] * scales[row]
            for k in range(len(total)):
                total[k] += weight * np.float32(vectors[row, k])
    return total


@inner_kernel
def moved_on(vector: Vector[np.float32], low_rank: Matrix[np.float32]) -> NDArray[np.float32]:
    """A sum of item vectors times M: where people go from those items."""
    moved = np.zeros(len(vector), np.float32)
    for row in range(len(low_rank)):
        weight = vector[row]
        for k in range(low_rank.shape[1]):
            moved[k] += weight * low_rank[row, k]
    return moved


@kernel
def query_of(affinity: Affinity, history: HistoryItems) -> Query:
    """What a user's items add up to."""
    rows = history.rows
    transitions = affinity.transitions
    rank = len(affinity.gains)
    static, recent = history_weights(affinity, history)

    latest = summed_vectors(affinity.vectors, affinity.scales, rows, recent * affinity.weights[rows])
    vector = moved_on(latest, transitions.low_rank)[:rank]
    vector += summed_vectors(affinity.vectors, affinity.scales, rows, static)[:rank] * affinity.gains
    codes, scale = quantize_query(vector)

    linked = np.zeros(len(affinity.scales), np.float32)
    add_item_weights(affinity.item_weights, rows, static * np.float32(affinity.item_weight_gain), linked)
    add_item_weights(transitions.forward, rows, recent, linked)
    add_item_weights(transitions.backward, rows, recent * np.float32(BACKWARD), linked)
    add_item_weights(affinity.together, rows, history.weights[SENT], linked)
    for at, row in enumerate(rows):
        linked[row] += history.boosts[at] / affinity.target_scales[row]

    # What is rising matters to everyone. What is merely popular matters less, the more is known of a user.
    baseline = 1.0 if len(transitions.low_rank) else max(len(rows), 1) ** -GROWTH
    leading = top_k(static, min(len(linked) // ITEMS_PER_LEADING_ROW, MAX_LEADING_ROWS))
    return Query(codes, scale, linked, baseline, rows[leading])


@kernel
def affinities_at(affinity: Affinity, query: Query, rows: Vector[np.int32]) -> NDArray[np.float32]:
    """A query's affinity to some rows."""
    target_scales = affinity.target_scales
    scales = affinity.scales
    baseline = affinity.baseline
    linked = query.linked
    query_scale = np.float32(query.scale)
    baseline_weight = np.float32(query.baseline)

    out = dots(affinity.vectors, rows, query.vector)
    for position in range(len(rows)):
        row = np.uint32(rows[position])
        within_rank = out[position] * query_scale * scales[row]
        out[position] = target_scales[row] * (within_rank + linked[row] + baseline_weight * baseline[row])
    return out


@inner_kernel
def _promising(affinity: Affinity, query: Query, eligible: Vector[np.bool_]) -> NDArray[np.int32]:
    """Some distinct eligible rows that are likely to be high: the hits, and the links of the leading rows."""
    links = affinity.item_weights.targets[query.leading].ravel()
    rows = np.concatenate((affinity.hits, links))
    untried = eligible.copy()
    count = 0
    for row in rows:
        rows[count] = row
        count += untried[row]
        untried[row] = False
    return rows[:count]


@inner_kernel
def _may_reach(
    affinity: Affinity, query: Query, eligible: Vector[np.bool_], threshold: np.float32
) -> NDArray[np.bool_]:
    """Which eligible rows could have an affinity of `threshold`. Cauchy–Schwarz tells without reading V."""
    square = 0.0
    for code in query.vector:
        square += np.float64(code) * code
    # Both are widened a little, to allow for rounding.
    query_length = np.float32(1.001 * np.sqrt(square) * query.scale)
    least = np.float32(threshold - 0.001 * abs(threshold))

    target_scales = affinity.target_scales
    lengths = affinity.lengths
    baseline = affinity.baseline
    linked = query.linked
    baseline_weight = np.float32(query.baseline)
    may = np.zeros(len(lengths), np.bool_)
    for first in range(0, len(may), SEARCH_BLOCK):
        size = min(SEARCH_BLOCK, len(may) - first)
        any_eligible = False
        for offset in range(size):
            any_eligible |= eligible[np.uint64(first + offset)]
        for offset in range(size if any_eligible else 0):
            row = np.uint64(first + offset)
            bound = query_length * lengths[row] + linked[row] + baseline_weight * baseline[row]
            may[row] = (target_scales[row] * bound >= least) & eligible[row]
    return may


@kernel
def strongest(
    affinity: Affinity, query: Query, eligible: Vector[np.bool_], count: int
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The `count` eligible rows of highest affinity, best first: exactly, without scoring every row.

    Any few rows set a threshold that the top must reach. Only rows whose bound reaches it are scored.
    """
    tried = affinities_at(affinity, query, _promising(affinity, query, eligible))
    leaders = top_k(tried, count)
    threshold = tried[leaders[-1]] if len(leaders) == count else np.float32(-np.inf)
    rows = marked(_may_reach(affinity, query, eligible, threshold), 0)
    affinities = affinities_at(affinity, query, rows)
    best = top_k(affinities, count)
    return rows[best], affinities[best]
