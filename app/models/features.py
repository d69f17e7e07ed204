"""What the ranker knows about each item of a user's shortlist.

A feature depends on the user and the item alone, so no filter changes an item's score.
"""

import numpy as np
from numpy.typing import NDArray

from app.linalg import simd
from app.linalg.jit import Matrix, OutMatrix, OutVector, Vector, kernel
from app.linalg.quantized import dots, quantize_query
from app.models.affinity import Affinity, moved_on, summed_vectors
from app.models.item_weights import LINKS_PER_LINE, LOOK_AHEAD, ItemWeights
from app.models.sources import (
    ALL,
    AS_LOGARITHMS,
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
# Links to items off the shortlist are summed too, which costs less than a branch. They are spread over this
# many spare totals, a power of 2, so that no sum waits for the one before.
SPARE = 32


@kernel
def _write_products(
    vectors: Matrix[np.int8],
    scales: Vector[np.float32],
    vector: Vector[np.float32],
    rows: Vector[np.int32],
    out: OutVector[np.float32],
) -> None:
    """The products of `vector` with some rows of V. `scales` are those of the rows."""
    codes, scale = quantize_query(vector)
    if scale:
        products = dots(vectors, rows, codes)
        for position in range(len(rows)):
            out[position] = products[position] * np.float32(scale) * scales[position]


@kernel
def _slots(rows: Vector[np.int32], width: int) -> NDArray[np.uint16]:
    """For each item, SPARE + its position in `rows`, or else a number below SPARE."""
    if len(rows) + SPARE > 2**16:
        raise ValueError("too many rows for a shortlist")
    slots = np.empty(width, np.uint16)
    for item in range(width):
        slots[item] = item & (SPARE - 1)
    for column, row in enumerate(rows):
        slots[row] = SPARE + column
    return slots


@kernel
def _write_sums(
    table: ItemWeights,
    items: Vector[np.int32],
    weights: Matrix[np.float32],
    slots: Vector[np.uint16],
    out: OutMatrix[np.float32],
) -> None:
    """Sum a table over the sources, under each row of `weights`, into the columns of `out`."""
    targets, strengths = table
    if not targets.shape[1]:
        return
    # One weighting to a lane, so that a single pass over the table gives them all.
    totals, lanes = simd.aligned(SPARE + out.shape[1], simd.LANES), simd.aligned(len(items), simd.LANES)
    counting, count = np.empty(len(items), np.int32), 0
    for position in range(len(items)):
        counts = False
        for weighting in range(len(weights)):
            lanes[count, weighting] = weights[weighting, position]
            counts |= weights[weighting, position] != 0
        counting[count] = items[position]
        count += counts
    for source in range(-LOOK_AHEAD, count):
        for line in range(targets.shape[1] // LINKS_PER_LINE * (source + LOOK_AHEAD < count)):
            simd.prefetch(targets, counting[source + LOOK_AHEAD], line)
            simd.prefetch(strengths, counting[source + LOOK_AHEAD], line)
        if source < 0:
            continue
        item, own = np.uint32(counting[source]), simd.load(lanes, source)
        for first in range(0, targets.shape[1], LINKS_PER_LINE):
            if targets[item, first] == 0 and strengths[item, first] == 0:  # the rest are spare
                break
            for link in range(np.uint64(first), np.uint64(min(first + LINKS_PER_LINE, targets.shape[1]))):
                slot = slots[np.uint32(targets[item, link])]
                simd.store(totals, slot, simd.add_scaled(simd.load(totals, slot), strengths[item, link], own))
    for weighting in range(len(weights)):
        for column in range(out.shape[1]):
            out[weighting, column] = totals[SPARE + column, weighting]


@kernel
def _write_signals(
    affinity: Affinity,
    sources: Sources,
    rows: Vector[np.int32],
    slots: Vector[np.uint16],
    out: OutMatrix[np.float32],
) -> None:
    """The terms of the affinity, each apart and under several weightings, before the scale of the targets."""
    items, transitions, rank = sources.items, affinity.transitions, len(affinity.gains)
    vectors, scales = affinity.vectors, affinity.scales[rows]
    scaled, row = sources.weights * affinity.weights[items], 0
    for weighting in range(WEIGHTINGS):
        vector = summed_vectors(vectors, affinity.scales, items, scaled[weighting])
        if LAST <= weighting <= FAR:
            _write_products(vectors, scales, moved_on(vector, transitions.low_rank), rows, out[row])
            row += 1
        vector[:rank] *= affinity.gains
        _write_products(vectors, scales, vector, rows, out[row])
        row += 1
        if weighting == ALL:
            for lower in RANKS:
                _write_products(vectors, scales, vector[:lower], rows, out[row])
                row += 1
    scaled *= np.float32(affinity.item_weight_gain)
    _write_sums(affinity.item_weights, items, scaled, slots, out[row : row + WEIGHTINGS])
    row += WEIGHTINGS
    for table in (transitions.forward, transitions.backward, transitions.adjacent, affinity.together):
        _write_sums(table, items, sources.weights[LAST:], slots, out[row : row + RECENT])
        row += RECENT


@kernel
def describe(
    affinity: Affinity,
    traits: Matrix[np.float32],
    sources: Sources,
    rows: Vector[np.int32],
    affinities: Vector[np.float32],
    log_chances: Vector[np.float32],
) -> NDArray[np.float32]:
    """The features (f, rows) of some distinct rows: the signals, the log chance of liking, what is known of a
    repeat, the user's features, and the item's `traits` (n_items, t)."""
    out = np.zeros((FEATURES_BEFORE_TRAITS + traits.shape[1], len(rows)), np.float32)
    slots = _slots(rows, len(affinity.scales))
    _write_signals(affinity, sources, rows, slots, out[1:SIGNALS])
    scales = affinity.target_scales[rows]
    for column in range(len(rows)):
        out[0, column], out[SIGNALS, column] = affinities[column] / scales[column], log_chances[column]
    for signal in range(SIGNALS):
        for column in range(len(rows)):
            # A Box–Cox transform, which is nearly the logarithm and, unlike that, vectorises.
            value = out[signal, column] * scales[column] * np.float32(1 / SOFTNESS)
            size = np.float32(8) * (np.sqrt(np.sqrt(np.sqrt(np.float32(1) + abs(value)))) - np.float32(1))
            out[signal, column] = size if value > 0 else -size

    repeats, user = out[SIGNALS + 1 :], out[SIGNALS + 1 + REPEAT_FEATURES :]
    for position, item in enumerate(sources.items):
        for feature in range(REPEAT_FEATURES if slots[item] >= SPARE else 0):
            value = sources.repeats[feature, position]
            repeats[feature, slots[item] - SPARE] = np.log1p(value) if feature in AS_LOGARITHMS else value
    for feature in range(USER_FEATURES):
        user[feature] = sources.user[feature]
    for column, row in enumerate(rows):
        for trait in range(traits.shape[1]):
            user[USER_FEATURES + trait, column] = traits[row, trait]
    return out
