"""Affinity: how strongly a user's items point to every item, and the search for the strongest."""

from dataclasses import astuple, dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy import ascontiguousarray as _dense
from numpy.typing import NDArray

from app.linalg.jit import Matrix, OutVector, Vector, kernel, unchecked
from app.linalg.quantized import dots, quantize_query
from app.linalg.shards import MIN_SHARD_WORK, map_shards, scan_shards
from app.linalg.sparse import SparseRows, checked_indices
from app.linalg.topk import marked, top_k
from app.models.item_weights import ItemWeights, add_item_weights

# The gain of each singular direction is interpolated between these ranks.
KNOTS = (0, 1, 2, 4, 8, 16, 32, 64, 128)
# A list is the items of highest affinity, of which this many are put in order of relevance.
SHORTLIST = 100
LIMIT = 3.0
SAMPLE = 100_000


@dataclass(frozen=True)
class Hyperparameters:
    """The few numbers of the affinity that are learnt from held-out ratings. `bands` (knots,) scales the
    gains. docs/lists.md defines the rest."""

    bands: tuple[float, ...]
    item_weights: float
    baseline: float
    centred_rating: float
    source_popularity: float
    target_popularity: float
    target_leverage: float
    chance_power: float

    @staticmethod
    def from_vector(vector: NDArray[np.float64]) -> "Hyperparameters":
        """The inverse of `to_vector`."""
        return Hyperparameters(tuple(vector[: len(KNOTS)].tolist()), *vector[len(KNOTS) :].tolist())

    def to_vector(self) -> NDArray[np.float64]:
        """All the numbers in one array, for the optimiser."""
        return np.hstack(astuple(self))


# Serves tables too small to learn from, and is where learning starts and what it shrinks to.
DEFAULT = Hyperparameters(
    bands=(1.1, 1.0, 1.0, 1.0, 1.0, 0.9, 0.7, 0.5, 0.3),
    item_weights=0.4,
    baseline=0.5,
    centred_rating=0.15,
    source_popularity=-0.05,
    target_popularity=-0.15,
    target_leverage=0.0,
    chance_power=0.7,
)


class Normalizer(NamedTuple):
    """What puts ratings, or event weights, of any unit on one scale. Events are first taken to log(1 +
    weight / `event_unit`). For ratings `event_unit` is 0."""

    event_unit: float
    spread: float


def fit_normalizer(ratings: SparseRows, *, events: bool) -> Normalizer:
    """The normaliser for a sample of these ratings."""
    values, event_unit = ratings.values[:: len(ratings.values) // SAMPLE + 1].astype(np.float64), 0.0
    if events:
        positive = values[values > 0]
        event_unit = float(positive.min()) if len(positive) else 1.0
        values = np.log1p(np.maximum(values, 0) / event_unit)
    return Normalizer(event_unit, float(values.std()) if len(values) and np.ptp(values) else 1.0)


@kernel
def centred_rating(ratings: Vector[np.float32], event_unit: float, spread: float) -> NDArray[np.float32]:
    """How far each of one user's ratings stands above their own mean: in spreads, within ±LIMIT."""
    levels, mean = np.zeros(len(ratings)), 0.0
    for position, rating in enumerate(ratings):
        levels[position] = np.log1p(max(rating, 0.0) / event_unit) if event_unit else rating
        mean += levels[position] / len(ratings)
    out = np.zeros(len(ratings), np.float32)
    for position, level in enumerate(levels):
        out[position] = min(max((level - mean) / spread, -LIMIT), LIMIT)
    return out


class Affinity(NamedTuple):
    """A user with n items has, for item j, the affinity

        t_j Σ_i [w_i (Σ_k V_ik g_k V_jk + `item_weight_gain` L_ij) + b_j / n]

    where V is `vectors` (n_items, r) times `scales` (n_items,), g is `gains` (r,), L is `item_weights`, t is
    `target_scales` and b is `baseline`. The weight w_i is `weights[i]` + `slopes[i]` × centred_rating.
    `lengths` are those of the rows of V, and `hits` the items that a search tries first.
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
    normalizer: Normalizer
    chance_power: float

    def of_user(self, items: NDArray[np.int32], ratings: NDArray[np.float32]) -> NDArray[np.float32]:
        """Affinity (n_items,) of the user who gave `items` these `ratings`; all 0 if there are none."""
        if not len(items):
            return np.zeros(len(self.scales), np.float32)
        return _at(self, items, ratings, np.arange(len(self.scales), dtype=np.int32))

    def at(
        self, items: NDArray[np.int32], ratings: NDArray[np.float32], targets: NDArray[np.int32]
    ) -> NDArray[np.float32]:
        """`of_user` for a few `targets`."""
        return _at(self, items, ratings, checked_indices(targets, len(self.scales)))

    def shares(
        self, items: NDArray[np.int32], ratings: NDArray[np.float32], targets: NDArray[np.int32]
    ) -> NDArray[np.float32]:
        """What each of `items` adds to the affinity of each of `targets`: (targets, items)."""
        weights, targets = _weights(self, items, ratings), checked_indices(targets, len(self.scales))
        ties = self._vectors(targets) * self.gains @ self._vectors(items).T
        linked, strengths = self.item_weights.targets[items], self.item_weights.strengths[items]
        for tie, target in zip(ties, targets, strict=True):
            tie += self.item_weight_gain * np.sum(strengths, axis=1, where=linked == target)
        shares = ties * weights + self.baseline[targets, None] / max(len(items), 1)
        return np.multiply(shares, self.target_scales[targets, None], dtype=np.float32)

    def _vectors(self, items: NDArray[np.int32]) -> NDArray[np.float32]:
        return np.multiply(self.vectors[items, : len(self.gains)], self.scales[items, None], dtype=np.float32)


class Query(NamedTuple):
    """What one user's items add up to: the quantised vector Σ w_i V_i g, and their summed item-item
    weights."""

    vector: OutVector[np.int16]
    scale: float
    linked: OutVector[np.float32]


@kernel
def _weights(affinity: Affinity, items: Vector[np.int32], ratings: Vector[np.float32]) -> NDArray[np.float32]:
    """Also checks the caller's arrays, which costs far less here than in Python."""
    weights, slopes = affinity.weights, affinity.slopes
    if len(items) != len(ratings):
        raise ValueError("items and ratings differ in length")
    out = centred_rating(ratings, affinity.normalizer.event_unit, affinity.normalizer.spread)
    for position, item in enumerate(items):
        if not 0 <= item < len(weights):
            raise IndexError("no such item")
        out[position] = weights[item] + slopes[item] * out[position]
    return out


@kernel
def add_vectors(
    vectors: Matrix[np.int8],
    scales: Vector[np.float32],
    items: Vector[np.int32],
    weights: Vector[np.float32],
    vector: OutVector[np.float32],
) -> None:
    """Add Σ_i w_i V_i to `vector` (r,)."""
    for position in range(len(items)):
        item = np.uint32(items[position])
        weight = weights[position] * scales[item]
        for k in range(len(vector)):
            vector[k] += weight * np.float32(vectors[item, k])


@kernel
def query_of(affinity: Affinity, items: Vector[np.int32], ratings: Vector[np.float32]) -> Query:
    """The query of the user who gave `items` these `ratings`."""
    weights, gains = _weights(affinity, items, ratings), affinity.gains
    vector, linked = np.zeros(len(gains), np.float32), np.zeros(len(affinity.scales), np.float32)
    add_vectors(affinity.vectors, affinity.scales, items, weights, vector)
    for k in range(len(vector)):
        vector[k] *= gains[k]
    add_item_weights(affinity.item_weights.targets, affinity.item_weights.strengths, items, weights, linked)
    codes, scale = quantize_query(vector)
    return Query(codes, scale, linked)


@kernel
def _total(
    scale: np.float32, within_rank: np.float32, linked: np.float32, baseline: np.float32
) -> np.float32:
    return scale * (within_rank + linked + baseline)


@kernel
def affinities_at(affinity: Affinity, query: Query, rows: Vector[np.int32]) -> NDArray[np.float32]:
    """A query's affinity to some items."""
    targets, scales, baseline, linked = (
        affinity.target_scales,
        affinity.scales,
        affinity.baseline,
        query.linked,
    )
    scale, gain = np.float32(query.scale), np.float32(affinity.item_weight_gain)
    out = dots(affinity.vectors, rows, query.vector)
    for position in range(len(rows)):
        j = np.uint32(rows[position])
        out[position] = _total(targets[j], out[position] * scale * scales[j], gain * linked[j], baseline[j])
    return out


@kernel
def may_reach(affinity: Affinity, query: Query, threshold: float, first: int, stop: int) -> NDArray[np.bool_]:
    """Which items of a block could have an affinity of `threshold`. Cauchy–Schwarz tells without reading
    V."""
    square = 0.0
    for code in query.vector:
        square += np.float64(code) * code
    reach, gain = np.float32(1.001 * np.sqrt(square) * query.scale), np.float32(affinity.item_weight_gain)
    scales, lengths, baseline, linked = (
        affinity.target_scales,
        affinity.lengths,
        affinity.baseline,
        query.linked,
    )
    may, least = np.empty(stop - first, np.bool_), np.float32(threshold - 0.001 * abs(threshold))
    for position in range(len(may)):
        j = np.uint64(first + position)
        may[position] = _total(scales[j], reach * lengths[j], gain * linked[j], baseline[j]) >= least
    return may


@kernel
def _at(
    affinity: Affinity, items: Vector[np.int32], ratings: Vector[np.float32], rows: Vector[np.int32]
) -> NDArray[np.float32]:
    return affinities_at(affinity, query_of(affinity, items, ratings), rows)


def strongest(
    affinity: Affinity,
    items: NDArray[np.int32],
    ratings: NDArray[np.float32],
    eligible: NDArray[np.bool_],
    count: int,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The `count` eligible items of highest affinity, best first: exactly, without scoring every item.

    Any few items set a threshold that the top must reach. Only items whose bound reaches it are scored.
    """
    if len(eligible) < len(affinity.scales) or count < 1:
        raise ValueError("expected an entry of eligible for each item, and a positive count")
    user = _dense(items, np.int32), _dense(ratings, np.float32), _dense(eligible, bool)
    search = partial(_search_directly, affinity, *user, count)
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
    items: Vector[np.int32],
    ratings: Vector[np.float32],
    eligible: Vector[np.bool_],
    count: int,
    first: int,
    stop: int,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    query, hits = query_of(affinity, items, ratings), affinity.hits[eligible[affinity.hits]]
    scores = affinities_at(affinity, query, hits)
    threshold = scores[top_k(scores, count)[-1]] if len(hits) >= count else -np.inf
    rows = marked(may_reach(affinity, query, threshold, first, stop) & eligible[first:stop], first)
    scores = affinities_at(affinity, query, rows)
    reaching = marked(scores >= threshold, 0)
    best = reaching[top_k(scores[reaching], count)]
    return rows[best], scores[best]


_search_directly = unchecked(_search)
