"""How strongly a user's items point to every item."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.model.blocks import map_blocks, scan_blocks
from app.model.kernels import Matrix, OutVector, Vector, kernel
from app.model.lists.enthusiasm import Yardstick, enthusiasm
from app.model.lists.links import Links, follow_links
from app.model.sparse import checked_indices


@dataclass(frozen=True)
class Affinity:
    """A user with n items has, for item j, the affinity

        t_j Σ_i [w_i (Σ_k V_ik g_k V_jk + `link_gain` L_ij) + b_j / n]

    where V is `directions` (n_items, r) times `steps` (n_items,), g is `gains` (r,), L is `links`, t is
    `target_scales` and b is `baseline`. The weight w_i is `weights[i]` + `slopes[i]` × enthusiasm.
    Every request reads all of V, and 16-bit integers halve that.
    """

    directions: NDArray[np.int16]
    steps: NDArray[np.float32]
    gains: NDArray[np.float32]
    links: Links
    link_gain: float
    baseline: NDArray[np.float32]
    target_scales: NDArray[np.float32]
    weights: NDArray[np.float32]
    slopes: NDArray[np.float32]
    yardstick: Yardstick
    chance_power: float

    def of_user(self, items: NDArray[np.int32], ratings: NDArray[np.float32]) -> NDArray[np.float32]:
        """Affinity (n_items,) of the user who gave `items` these `ratings`; all 0 if there are none."""
        if not len(items):
            return np.zeros(len(self.steps), np.float32)
        weights, links = self._item_weights(items, ratings), self.links
        taste, out = _gather(
            items, weights, self.directions, self.steps, self.gains, links.targets, links.strengths
        )
        by_item = self.directions, self.steps, self.baseline, self.target_scales
        map_blocks(partial(_score, taste, self.link_gain, *by_item, out), scan_blocks(len(out)))
        return out

    def shares(
        self, items: NDArray[np.int32], ratings: NDArray[np.float32], targets: NDArray[np.int32]
    ) -> NDArray[np.float32]:
        """What each of `items` adds to the affinity of each of `targets`: (targets, items)."""
        weights, targets = self._item_weights(items, ratings), checked_indices(targets, len(self.steps))
        ties = self._places(targets) * self.gains @ self._places(items).T
        linked, strengths = self.links.targets[items], self.links.strengths[items]
        for tie, target in zip(ties, targets, strict=True):
            tie += self.link_gain * np.sum(strengths, axis=1, where=linked == target)
        shares = ties * weights + self.baseline[targets, None] / max(len(items), 1)
        return np.multiply(shares, self.target_scales[targets, None], dtype=np.float32)

    def _item_weights(self, items: NDArray[np.int32], ratings: NDArray[np.float32]) -> NDArray[np.float32]:
        yardstick = self.yardstick
        return _weights(items, ratings, self.weights, self.slopes, yardstick.event_unit, yardstick.spread)

    def _places(self, items: NDArray[np.int32]) -> NDArray[np.float32]:
        return np.multiply(self.directions[items], self.steps[items, None], dtype=np.float32)


@kernel
def _weights(
    items: Vector[np.int32],
    ratings: Vector[np.float32],
    weights: Vector[np.float32],
    slopes: Vector[np.float32],
    event_unit: float,
    spread: float,
) -> NDArray[np.float32]:
    """Also checks the caller's arrays, which costs far less here than in Python."""
    if len(items) != len(ratings):
        raise ValueError("items and ratings differ in length")
    out = enthusiasm(ratings, event_unit, spread)
    for place, item in enumerate(items):
        if not 0 <= item < len(weights):
            raise IndexError("no such item")
        out[place] = weights[item] + slopes[item] * out[place]
    return out


@kernel
def add_places(
    directions: Matrix[np.int16],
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
def _products(directions: Matrix[np.int16], taste: Vector[np.float32]) -> NDArray[np.float32]:
    """`directions` @ `taste`, padded. Four rows at a time share the loads of `taste` and hide latency."""
    out, last = np.zeros(len(directions) + 3, np.float32), len(directions) - 1
    for row in range(0, len(directions), 4):
        second, third, fourth = min(row + 1, last), min(row + 2, last), min(row + 3, last)
        a = b = c = d = np.float32(0)
        for k in range(len(taste)):
            a += taste[k] * np.float32(directions[row, k])
            b += taste[k] * np.float32(directions[second, k])
            c += taste[k] * np.float32(directions[third, k])
            d += taste[k] * np.float32(directions[fourth, k])
        out[row], out[row + 1], out[row + 2], out[row + 3] = a, b, c, d
    return out


@kernel
def _gather(
    items: Vector[np.int32],
    weights: Vector[np.float32],
    directions: Matrix[np.int16],
    steps: Vector[np.float32],
    gains: Vector[np.float32],
    link_targets: Matrix[np.int32],
    link_strengths: Matrix[np.float32],
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The user's taste (r,), and the sum of their items' links (n_items,)."""
    taste, linked = np.zeros(len(gains), np.float32), np.zeros(len(steps), np.float32)
    add_places(directions, steps, items, weights, taste)
    for k in range(len(taste)):
        taste[k] *= gains[k]
    follow_links(link_targets, link_strengths, items, weights, linked)
    return taste, linked


@kernel
def _score(
    taste: Vector[np.float32],
    link_gain: float,
    directions: Matrix[np.int16],
    steps: Vector[np.float32],
    baseline: Vector[np.float32],
    target_scales: Vector[np.float32],
    out: OutVector[np.float32],
    first: int,
    stop: int,
) -> None:
    """Turn a block of `out` from summed links into affinities."""
    products = _products(directions[first:stop], taste)
    for place in range(stop - first):
        j = np.uint64(first + place)
        out[j] = target_scales[j] * (
            products[place] * steps[j] + np.float32(link_gain) * out[j] + baseline[j]
        )
