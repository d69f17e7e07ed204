"""What the ranker knows about each item of a user's shortlist.

A feature depends on the user and the item alone, so no filter changes an item's score.
"""

import numpy as np
from numpy.typing import NDArray

from app.linalg import simd
from app.linalg.jit import Matrix, OutMatrix, OutVector, Vector, kernel, unchecked
from app.linalg.quantized import dots, quantize_query
from app.models.affinity import Affinity, moved_on, summed_vectors
from app.models.item_weights import ItemWeights
from app.models.sources import (
    ALL,
    FAR,
    LAST,
    REPEAT_FEATURES,
    USER_FEATURES,
    WEIGHTINGS,
    Sources,
)

# V is also cut to each of these ranks, since how far the later directions can be trusted varies.
RANKS = (4, 12, 24, 48)
RECENT = WEIGHTINGS - LAST
# The affinity; then V, at each rank, and M; then L, the three tables of transitions, and B.
SIGNALS = 1 + WEIGHTINGS + len(RANKS) + (FAR + 1 - LAST) + WEIGHTINGS + 4 * RECENT
FEATURES_BEFORE_TRAITS = SIGNALS + 1 + REPEAT_FEATURES + USER_FEATURES
# Below this, a signal is about as good as none.
SOFTNESS = 0.15


@kernel
def _write_products(
    affinity: Affinity, vector: Vector[np.float32], rows: Vector[np.int32], out: OutVector[np.float32]
) -> None:
    """The products of `vector` with some rows of V."""
    codes, scale = quantize_query(vector)
    if scale:
        products = dots(affinity.vectors, rows, codes)
        for position, row in enumerate(rows):
            out[position] = products[position] * np.float32(scale) * affinity.scales[row]


@kernel
def _write_sums(
    table: ItemWeights,
    items: Vector[np.int32],
    weights: Matrix[np.float32],
    slots: Vector[np.int32],
    out: OutMatrix[np.float32],
) -> None:
    """Sum a table over the sources, under each row of `weights`. `slots` holds 1 + each item's column of
    `out`, or 0."""
    targets, strengths = table
    if not targets.shape[1]:
        return
    # One weighting to a lane, so that a single pass over the table gives them all.
    totals, lanes = simd.aligned(out.shape[1] + 1, simd.LANES), simd.aligned(1, simd.LANES)
    found = np.empty(targets.shape[1] + 1, np.uint32)
    for position, item in enumerate(items):
        counts = False
        for weighting in range(len(weights)):
            lanes[0, weighting] = weights[weighting, position]
            counts |= weights[weighting, position] != 0
        count = np.uint64(0)
        for link in range(targets.shape[1] if counts else 0):
            found[count] = link
            count += np.uint64(slots[np.uint32(targets[item, link])] != 0)
        for link in found[:count]:
            slot = slots[np.uint32(targets[item, link])]
            simd.store(
                totals,
                slot,
                simd.add_scaled(simd.load(totals, slot), strengths[item, link], simd.load(lanes, 0)),
            )
    for weighting in range(len(weights)):
        for column in range(out.shape[1]):
            out[weighting, column] = totals[column + 1, weighting]


@kernel
def _write_signals(
    affinity: Affinity,
    sources: Sources,
    rows: Vector[np.int32],
    slots: Vector[np.int32],
    out: OutMatrix[np.float32],
) -> None:
    """The terms of the affinity, each apart and under several weightings, before the scale of the targets."""
    items, transitions, rank = sources.items, affinity.transitions, len(affinity.gains)
    scaled, row = sources.weights * affinity.weights[items], 0
    for weighting in range(WEIGHTINGS):
        vector = summed_vectors(affinity.vectors, affinity.scales, items, scaled[weighting])
        if LAST <= weighting <= FAR:
            _write_products(affinity, moved_on(vector, transitions.low_rank), rows, out[row])
            row += 1
        vector[:rank] *= affinity.gains
        _write_products(affinity, vector, rows, out[row])
        row += 1
        if weighting == ALL:
            for lower in RANKS:
                _write_products(affinity, vector[:lower], rows, out[row])
                row += 1
    scaled *= np.float32(affinity.item_weight_gain)
    _write_sums(affinity.item_weights, items, scaled, slots, out[row : row + WEIGHTINGS])
    row += WEIGHTINGS
    for table in (transitions.forward, transitions.backward, transitions.adjacent, affinity.together):
        _write_sums(table, items, sources.weights[LAST:], slots, out[row : row + RECENT])
        row += RECENT


@kernel
def _describe(
    affinity: Affinity,
    traits: Matrix[np.float32],
    sources: Sources,
    rows: Vector[np.int32],
    affinities: Vector[np.float32],
    log_chances: Vector[np.float32],
) -> NDArray[np.float32]:
    out = np.zeros((FEATURES_BEFORE_TRAITS + traits.shape[1], len(rows)), np.float32)
    slots = np.zeros(len(affinity.scales), np.int32)
    for column, row in enumerate(rows):
        slots[row] = column + 1
    _write_signals(affinity, sources, rows, slots, out[1:SIGNALS])
    scales = affinity.target_scales[rows]
    out[0] = affinities / scales
    for signal in out[:SIGNALS]:
        for column in range(len(rows)):
            # A Box–Cox transform, which is nearly the logarithm and, unlike that, vectorises.
            value = signal[column] * scales[column] * np.float32(1 / SOFTNESS)
            size = np.float32(8) * (np.sqrt(np.sqrt(np.sqrt(np.float32(1) + abs(value)))) - np.float32(1))
            signal[column] = size if value > 0 else -size

    out[SIGNALS] = log_chances
    repeats, user = out[SIGNALS + 1 :], out[SIGNALS + 1 + REPEAT_FEATURES :]
    for position, item in enumerate(sources.items):
        for feature in range(REPEAT_FEATURES if slots[item] else 0):
            repeats[feature, slots[item] - 1] = sources.repeats[feature, position]
    for feature in range(USER_FEATURES):
        user[feature] = sources.user[feature]
    for column, row in enumerate(rows):
        for trait in range(traits.shape[1]):
            user[USER_FEATURES + trait, column] = traits[row, trait]
    return out


describe = unchecked(_describe)
"""The features (f, rows) of some distinct rows: the signals, the log chance of liking, what is known of a
repeat, the user's features, and the item's `traits` (n_items, t)."""
