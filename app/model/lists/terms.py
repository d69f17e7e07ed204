"""The affinity of a few items for each user, taken apart so that any choice is cheap to try."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.model.compute import lanes
from app.model.compute.blocks import even_blocks, map_blocks
from app.model.compute.kernels import Matrix, OutMatrix, Vector, kernel
from app.model.lists.affinity import add_places
from app.model.lists.choice import KNOTS
from app.model.lists.enthusiasm import enthusiasm
from app.model.lists.ingredients import Ingredients
from app.model.lists.links import follow_links
from app.model.matrices.sparse import SparseRows, checked_indices

# The parts of a rated item's weight: a constant, enthusiasm and popularity.
WEIGHTINGS = 3
BANDS = len(KNOTS)
LINKS, BASELINE, PARTS = BANDS, BANDS + 1, BANDS + 2


def affinity_terms(
    seen: SparseRows, ingredients: Ingredients, items: NDArray[np.int32]
) -> NDArray[np.float32]:
    """(users, WEIGHTINGS × PARTS, size) for `items` (users, size), before the tilt of the targets."""
    items, links, yardstick = checked_indices(items, seen.width), ingredients.links, ingredients.yardstick
    # One band to a lane, so that a single pass over the directions gives them all.
    gains = lanes.aligned_panel(ingredients.band_gains.shape[1])
    gains[:, :BANDS] = ingredients.band_gains.T
    terms = np.zeros((len(items), WEIGHTINGS * PARTS, items.shape[1]), np.float32)
    task = partial(
        _fill,
        *(seen.starts, seen.columns, seen.values, yardstick.event_unit, yardstick.spread),
        *(ingredients.item_scales, ingredients.popularity, ingredients.directions, ingredients.steps, gains),
        *(links.targets, links.strengths, items, terms.reshape(-1, items.shape[1])),
    )
    map_blocks(task, even_blocks(len(items), gains.size * items.shape[1]))
    terms[:, LINKS::PARTS] *= ingredients.link_unit
    terms[:, BASELINE] = ingredients.baseline_unit[items]
    terms /= ingredients.item_scales[items][:, None]
    return terms


@kernel
def _fill(
    starts: Vector[np.int64],
    columns: Vector[np.int32],
    ratings: Vector[np.float32],
    event_unit: float,
    spread: float,
    item_scales: Vector[np.float32],
    popularity: Vector[np.float32],
    directions: Matrix[np.int8],
    steps: Vector[np.float32],
    gains: Matrix[np.float32],
    link_targets: Matrix[np.int32],
    link_strengths: Matrix[np.float32],
    items: Matrix[np.int32],
    terms: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
    linked, bands = np.zeros(len(steps), np.float32), np.zeros((1, lanes.LANES), np.float32)
    for user in range(first, stop):
        own, targets = columns[starts[user] : starts[user + 1]], items[user]
        keenness = enthusiasm(ratings[starts[user] : starts[user + 1]], event_unit, spread)
        for weighting in range(WEIGHTINGS):
            weights, taste = np.zeros(len(own), np.float32), np.zeros(len(gains), np.float32)
            for place, item in enumerate(own):
                part = 1.0 if weighting == 0 else keenness[place] if weighting == 1 else popularity[item]
                weights[place] = item_scales[item] * part
            add_places(directions, steps, own, weights, taste)
            for target in targets:  # No other total is read, so no other needs clearing.
                linked[target] = 0
            follow_links(link_targets, link_strengths, own, weights, linked)

            row = (user * WEIGHTINGS + weighting) * PARTS
            for place, target in enumerate(targets):
                total = lanes.zeros()
                for k in range(len(taste)):
                    product = taste[k] * np.float32(directions[target, k])
                    total = lanes.add_scaled(total, product, lanes.load(gains, k))
                lanes.store(bands, 0, total)
                for band in range(BANDS):
                    terms[row + band, place] = bands[0, band] * steps[target]
                terms[row + LINKS, place] = linked[target]
