"""What the ranker knows about each item of a user's shortlist.

A feature depends on the user and the item alone, so no filter changes an item's score. Stored rankers read
the features by their place, so a new one goes last.
"""

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg import simd
from rankwise.linalg.jit import Matrix, OutMatrix, OutVector, Vector, inner_kernel
from rankwise.linalg.quantized import dots, quantize_query
from rankwise.models.lists.affinity import Affinity, HistoryItems, moved_on, summed_vectors
from rankwise.models.lists.item_weights import LINKS_PER_LINE, LOOK_AHEAD, ItemWeights
from rankwise.models.lists.profile import (
    ALL,
    AS_LOGARITHMS,
    AWAY_FOR,
    COUNT,
    FAR,
    HABIT,
    LAST,
    UNSEEN_FOR,
    VIEWED,
    VISIT_SHARE,
    WEIGHTINGS,
    Profile,
)

# V is also cut to each of these ranks, since how far the later directions can be trusted varies.
RANKS = (4, 12, 24, 48)
RECENT_WEIGHTINGS = WEIGHTINGS - LAST
# The terms of the affinity, each apart: V, at each rank, and M; then L, the three tables of transitions, and
# B.
TERMS = WEIGHTINGS + len(RANKS) + (FAR + 1 - LAST) + WEIGHTINGS + 4 * RECENT_WEIGHTINGS

# The place of each feature, or of the first of its kind.
AFFINITY = 0
FIRST_TERM = AFFINITY + 1
LOG_CHANCE = FIRST_TERM + TERMS
FIRST_REPEAT = LOG_CHANCE + 1
FIRST_USER = FIRST_REPEAT + UNSEEN_FOR
FIRST_TRAIT = FIRST_USER + AWAY_FOR
TRAITS = 4
UNORDERED_FEATURES = FIRST_TRAIT + TRAITS
# The rest need a log with an order.
FIRST_COUNT = UNORDERED_FEATURES
FIRST_AGE = FIRST_COUNT + 3
FLASH_COUNT, STALENESS, IS_COLD = range(FIRST_AGE + 1, FIRST_AGE + 4)
LINKED_ON_FROM_LAST, LINKED_ON, LINKED_BACK = range(IS_COLD + 1, IS_COLD + 4)
OWN_UNSEEN_FOR, OWN_ENTRIES_SINCE, USER_AWAY_FOR = range(LINKED_BACK + 1, LINKED_BACK + 4)
ORDERED_FEATURES = USER_AWAY_FOR + 1
# Where a Profile's features go.
REPEAT_PLACES = np.array([*range(FIRST_REPEAT, FIRST_USER), OWN_UNSEEN_FOR, OWN_ENTRIES_SINCE])
USER_PLACES = np.array([*range(FIRST_USER, FIRST_TRAIT), USER_AWAY_FOR])

# The ranker may learn how much these raise a score, or lower it, but not to turn them round.
RAISING = [AFFINITY, *REPEAT_PLACES[[COUNT, VISIT_SHARE, HABIT, VIEWED]], LINKED_ON_FROM_LAST, LINKED_ON]
LOWERING = [OWN_UNSEEN_FOR]

# Below this, a term is about as good as none.
NEGLIGIBLE = 0.15
# Links to items off the shortlist are summed too, which costs less than a branch. They are spread over this
# many spare slots, a power of 2, so that no sum waits for the one before.
SPARE = 32


@inner_kernel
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
        for column in range(len(rows)):
            out[column] = products[column] * np.float32(scale) * scales[column]


@inner_kernel
def spare_slots(item_count: int) -> NDArray[np.uint16]:
    """The slots of an empty shortlist. An item's slot is SPARE + its column, or else a number below SPARE."""
    slots = np.empty(item_count, np.uint16)
    for item in range(item_count):
        slots[item] = item & (SPARE - 1)
    return slots


@inner_kernel
def _write_sums(
    table: ItemWeights,
    rows: Vector[np.int32],
    weights: Matrix[np.float32],
    slots: Vector[np.uint16],
    out: OutMatrix[np.float32],
) -> None:
    """Sum a table over a user's rows, under each row of `weights`, into the columns of `out`."""
    targets, strengths = table
    link_count = targets.shape[1]
    if not link_count:
        return

    # One weighting to a lane, so that a single pass over the table gives them all.
    lanes = simd.aligned(len(rows), simd.LANES)
    counting = np.empty(len(rows), np.int32)
    count = 0
    for at in range(len(rows)):
        counts = False
        for weighting in range(len(weights)):
            lanes[count, weighting] = weights[weighting, at]
            counts |= weights[weighting, at] != 0
        counting[count] = rows[at]
        count += counts

    totals = simd.aligned(SPARE + out.shape[1], simd.LANES)
    for at in range(-LOOK_AHEAD, count):
        for line in range(link_count // LINKS_PER_LINE * (at + LOOK_AHEAD < count)):
            simd.prefetch(targets, counting[at + LOOK_AHEAD], line)
            simd.prefetch(strengths, counting[at + LOOK_AHEAD], line)
        if at < 0:
            continue
        row = np.uint32(counting[at])
        own = simd.load(lanes, at)
        for first in range(0, link_count, LINKS_PER_LINE):
            if targets[row, first] == 0 and strengths[row, first] == 0:  # the rest are spare
                break
            for link in range(np.uint64(first), np.uint64(min(first + LINKS_PER_LINE, link_count))):
                slot = slots[np.uint32(targets[row, link])]
                simd.store(totals, slot, simd.add_scaled(simd.load(totals, slot), strengths[row, link], own))

    for weighting in range(len(weights)):
        for column in range(out.shape[1]):
            out[weighting, column] = totals[SPARE + column, weighting]


@inner_kernel
def _write_terms(
    affinity: Affinity,
    history: HistoryItems,
    rows: Vector[np.int32],
    slots: Vector[np.uint16],
    out: OutMatrix[np.float32],
) -> None:
    """The terms of the affinity, each apart and under several weightings, before the scale of the targets."""
    transitions = affinity.transitions
    vectors = affinity.vectors
    scales = affinity.scales[rows]
    scaled_weights = history.weights * affinity.weights[history.rows]
    term = 0
    for weighting in range(WEIGHTINGS):
        vector = summed_vectors(vectors, affinity.scales, history.rows, scaled_weights[weighting])
        if LAST <= weighting <= FAR:
            _write_products(vectors, scales, moved_on(vector, transitions.low_rank), rows, out[term])
            term += 1
        for dimension, gain in enumerate(affinity.gains):
            vector[dimension] *= gain
        _write_products(vectors, scales, vector, rows, out[term])
        term += 1
        if weighting == ALL:
            for rank in RANKS:
                _write_products(vectors, scales, vector[:rank], rows, out[term])
                term += 1

    scaled_weights *= np.float32(affinity.item_weight_gain)
    _write_sums(affinity.item_weights, history.rows, scaled_weights, slots, out[term : term + WEIGHTINGS])
    term += WEIGHTINGS
    for table in (transitions.forward, transitions.backward, transitions.adjacent, affinity.together):
        _write_sums(table, history.rows, history.weights[LAST:], slots, out[term : term + RECENT_WEIGHTINGS])
        term += RECENT_WEIGHTINGS


@inner_kernel
def write_compressed(
    values: Vector[np.float32], scales: Vector[np.float32], out: OutVector[np.float32]
) -> None:
    """A Box–Cox transform of `values` times `scales`. It is nearly the logarithm and, unlike that,
    vectorises."""
    for column in range(len(values)):
        value = values[column] * scales[column] * np.float32(1 / NEGLIGIBLE)
        size = np.float32(8) * (np.sqrt(np.sqrt(np.sqrt(np.float32(1) + abs(value)))) - np.float32(1))
        out[column] = size if value > 0 else -size


@inner_kernel
def describe(
    affinity: Affinity,
    traits: Matrix[np.float32],
    fitted: Vector[np.bool_],
    profile: Profile,
    history: HistoryItems,
    items: Vector[np.int32],
    slots: Vector[np.uint16],
    affinities: Vector[np.float32],
    out: OutMatrix[np.float32],
) -> None:
    """Write the features that the fit and the user's history give to the first columns of `out`, which holds
    zeros. An item that is not `fitted` has neither terms nor `traits` (n_items, TRAITS)."""
    rows = np.zeros(len(items), np.int32)
    target_scales = np.zeros(len(items), np.float32)
    for column, item in enumerate(items):
        if fitted[item]:
            rows[column] = item
            target_scales[column] = affinity.target_scales[item]
            for trait in range(min(traits.shape[1], TRAITS)):
                out[FIRST_TRAIT + trait, column] = traits[item, trait]
        elif len(out) > IS_COLD:
            out[IS_COLD, column] = 1

    terms = np.zeros((TERMS, len(items)), np.float32)
    _write_terms(affinity, history, rows, slots, terms)
    write_compressed(affinities, np.ones(len(items), np.float32), out[AFFINITY])
    for term in range(TERMS):
        write_compressed(terms[term], target_scales, out[FIRST_TERM + term])

    repeats = profile.repeats
    for at, item in enumerate(profile.items):
        if slots[item] >= SPARE:
            for feature, place in enumerate(REPEAT_PLACES):
                if place < len(out):
                    value = repeats[feature, at]
                    out[place, slots[item] - SPARE] = np.log1p(value) if feature in AS_LOGARITHMS else value
    for feature, place in enumerate(USER_PLACES):
        if place < len(out):
            out[place, : len(items)] = profile.user[feature]
