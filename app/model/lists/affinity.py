"""How strongly a user's items point to every item."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.model.compute.codes import dots, encode_query
from app.model.compute.kernels import Matrix, OutVector, Vector, kernel
from app.model.lists.enthusiasm import Yardstick, enthusiasm
from app.model.lists.links import Links, follow_links
from app.model.matrices.sparse import checked_indices


class Affinity(NamedTuple):
    """A user with n items has, for item j, the affinity

        t_j Σ_i [w_i (Σ_k V_ik g_k V_jk + `link_gain` L_ij) + b_j / n]

    where V is `directions` (n_items, r) times `steps` (n_items,), g is `gains` (r,), L is `links`, t is
    `target_scales` and b is `baseline`. The weight w_i is `weights[i]` + `slopes[i]` × enthusiasm.
    `lengths` are those of the rows of V, and `hits` the items that a search tries first.
    """

    directions: Matrix[np.int8]
    steps: Vector[np.float32]
    lengths: Vector[np.float32]
    hits: Vector[np.int32]
    gains: Vector[np.float32]
    links: Links
    link_gain: float
    baseline: Vector[np.float32]
    target_scales: Vector[np.float32]
    weights: Vector[np.float32]
    slopes: Vector[np.float32]
    yardstick: Yardstick
    chance_power: float

    def of_user(self, items: NDArray[np.int32], ratings: NDArray[np.float32]) -> NDArray[np.float32]:
        """Affinity (n_items,) of the user who gave `items` these `ratings`; all 0 if there are none."""
        if not len(items):
            return np.zeros(len(self.steps), np.float32)
        return _at(self, items, ratings, np.arange(len(self.steps), dtype=np.int32))

    def at(
        self, items: NDArray[np.int32], ratings: NDArray[np.float32], targets: NDArray[np.int32]
    ) -> NDArray[np.float32]:
        """`of_user` for a few `targets`."""
        return _at(self, items, ratings, checked_indices(targets, len(self.steps)))

    def shares(
        self, items: NDArray[np.int32], ratings: NDArray[np.float32], targets: NDArray[np.int32]
    ) -> NDArray[np.float32]:
        """What each of `items` adds to the affinity of each of `targets`: (targets, items)."""
        weights, targets = _weights(self, items, ratings), checked_indices(targets, len(self.steps))
        ties = self._places(targets) * self.gains @ self._places(items).T
        linked, strengths = self.links.targets[items], self.links.strengths[items]
        for tie, target in zip(ties, targets, strict=True):
            tie += self.link_gain * np.sum(strengths, axis=1, where=linked == target)
        shares = ties * weights + self.baseline[targets, None] / max(len(items), 1)
        return np.multiply(shares, self.target_scales[targets, None], dtype=np.float32)

    def _places(self, items: NDArray[np.int32]) -> NDArray[np.float32]:
        return np.multiply(
            self.directions[items, : len(self.gains)], self.steps[items, None], dtype=np.float32
        )


class Pull(NamedTuple):
    """What one user's items add up to: a taste Σ w_i V_i g, as codes with a step, and their summed links."""

    taste: OutVector[np.int16]
    step: float
    linked: OutVector[np.float32]


@kernel
def _weights(affinity: Affinity, items: Vector[np.int32], ratings: Vector[np.float32]) -> NDArray[np.float32]:
    """Also checks the caller's arrays, which costs far less here than in Python."""
    weights, slopes = affinity.weights, affinity.slopes
    if len(items) != len(ratings):
        raise ValueError("items and ratings differ in length")
    out = enthusiasm(ratings, affinity.yardstick.event_unit, affinity.yardstick.spread)
    for place, item in enumerate(items):
        if not 0 <= item < len(weights):
            raise IndexError("no such item")
        out[place] = weights[item] + slopes[item] * out[place]
    return out


@kernel
def add_places(
    directions: Matrix[np.int8],
    steps: Vector[np.float32],
    items: Vector[np.int32],
    weights: Vector[np.float32],
    taste: OutVector[np.float32],
) -> None:
    """Add Σ_i w_i V_i to `taste` (r,)."""
    for place in range(len(items)):
        item = np.uint32(items[place])
        weight = weights[place] * steps[item]
        for k in range(len(taste)):
            taste[k] += weight * np.float32(directions[item, k])


@kernel
def pull_of(affinity: Affinity, items: Vector[np.int32], ratings: Vector[np.float32]) -> Pull:
    weights, gains = _weights(affinity, items, ratings), affinity.gains
    taste, linked = np.zeros(len(gains), np.float32), np.zeros(len(affinity.steps), np.float32)
    add_places(affinity.directions, affinity.steps, items, weights, taste)
    for k in range(len(taste)):
        taste[k] *= gains[k]
    follow_links(affinity.links.targets, affinity.links.strengths, items, weights, linked)
    codes, step = encode_query(taste)
    return Pull(codes, step, linked)


@kernel
def _total(
    scale: np.float32, within_rank: np.float32, linked: np.float32, baseline: np.float32
) -> np.float32:
    return scale * (within_rank + linked + baseline)


@kernel
def affinities_at(affinity: Affinity, pull: Pull, rows: Vector[np.int32]) -> NDArray[np.float32]:
    scales, steps, baseline, linked = affinity.target_scales, affinity.steps, affinity.baseline, pull.linked
    step, gain = np.float32(pull.step), np.float32(affinity.link_gain)
    out = dots(affinity.directions, rows, pull.taste)
    for place in range(len(rows)):
        j = np.uint32(rows[place])
        out[place] = _total(scales[j], out[place] * step * steps[j], gain * linked[j], baseline[j])
    return out


@kernel
def may_reach(affinity: Affinity, pull: Pull, bar: float, first: int, stop: int) -> NDArray[np.bool_]:
    """Which items of a block could have an affinity of `bar`. Cauchy–Schwarz tells without reading V."""
    square = 0.0
    for code in pull.taste:
        square += np.float64(code) * code
    reach, gain = np.float32(1.001 * np.sqrt(square) * pull.step), np.float32(affinity.link_gain)
    scales, lengths, baseline, linked = (
        affinity.target_scales,
        affinity.lengths,
        affinity.baseline,
        pull.linked,
    )
    may, least = np.empty(stop - first, np.bool_), np.float32(0.999 * bar)
    for place in range(len(may)):
        j = np.uint64(first + place)
        may[place] = _total(scales[j], reach * lengths[j], gain * linked[j], baseline[j]) >= least
    return may


@kernel
def _at(
    affinity: Affinity, items: Vector[np.int32], ratings: Vector[np.float32], rows: Vector[np.int32]
) -> NDArray[np.float32]:
    return affinities_at(affinity, pull_of(affinity, items, ratings), rows)
