"""Extends the affinity to the items that the fit never saw, through the fitted items most like them."""

from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT
from rankwise.linalg.jit import Matrix, Vector, empty_arrays, inner_kernel, kernel, read_only
from rankwise.linalg.quantized import dots, quantize_rows
from rankwise.models.lists.affinity import Affinity, HistoryItems, Query
from rankwise.models.lists.content.blends import Blends
from rankwise.models.lists.profile import ALL, CENTRED, WEIGHTINGS, Profile

# What it adds to a neighbour's affinity, in a cold item's blend, that the user has that very neighbour.
OWN = 30.0
OWN_CENTRED = 0.5
# In a small catalogue, any blend holds some of the user's items by chance.
MAX_OWN_PER_ITEM = 0.05
# In a history, a cold item is replaced by this many neighbours, whose own affinity rises by up to ALIKE.
STAND_INS = 8
ALIKE = 4.0


class Placement(NamedTuple):
    """The items that their content speaks for: the cold ones, and fitted ones with very few users."""

    blends: Blends
    positions: NDArray[np.int32]
    """Of each blend's item."""
    shares: NDArray[np.float32]
    """By position: how far an item stands for its blend, from 0 to 1, and not for its own row."""


class ColdItems(NamedTuple):
    """Which items are cold, and what those with a blend stand for.

    The terms of the affinity that depend on the target are blended ahead, so that a cold item costs about as
    much to score as a fitted one.
    """

    fitted: Vector[np.bool_]
    """By position: whether the model's row of the item is used."""
    blend_of: Vector[np.int32]
    """By position: the index of the item's blend, or ABSENT."""
    positions: Vector[np.int32]
    """By blend, as are the next six."""
    shares: Vector[np.float32]
    rows: Matrix[np.int32]
    weights: Matrix[np.float32]
    vectors: Matrix[np.int8]
    scales: Vector[np.float32]
    baseline: Vector[np.float32]
    neighbors: Vector[np.int32]
    """The rows that are in any blend. Neighbour k is in `blends[starts[k] : starts[k + 1]]`, by `parts`."""
    starts: Vector[np.int64]
    blends: Vector[np.int32]
    parts: Vector[np.float32]


_NO_BLENDS = empty_arrays(ColdItems)


def cold_items(affinity: Affinity, fitted: NDArray[np.bool_], placement: Placement | None) -> ColdItems:
    """The items that are not `fitted`, and those with a blend."""
    blend_of = np.full(len(fitted), ABSENT, np.int32)
    if not placement:
        return _NO_BLENDS._replace(fitted=read_only(fitted), blend_of=read_only(blend_of))

    blends, positions, shares = placement
    used = np.flatnonzero(shares[positions])
    shares = shares[positions[used]]
    blend_of[positions[used]] = np.arange(len(used))
    by_row = scipy.sparse.csc_array(blends.matrix[used] * affinity.target_scales * shares[:, None])
    neighbors = np.flatnonzero(np.diff(by_row.indptr)).astype(np.int32)
    by_row = by_row[:, neighbors]
    vectors, scales = quantize_rows(np.ascontiguousarray(by_row @ affinity.vectors_of(neighbors)))
    return ColdItems(
        fitted=read_only(fitted),
        blend_of=read_only(blend_of),
        positions=read_only(positions[used]),
        shares=read_only(shares),
        rows=read_only(blends.rows[used]),
        weights=read_only(blends.weights[used]),
        vectors=read_only(vectors),
        scales=read_only(scales.astype(np.float32)),
        baseline=read_only((by_row @ affinity.baseline[neighbors]).astype(np.float32)),
        neighbors=read_only(neighbors),
        starts=read_only(by_row.indptr.astype(np.int64)),
        blends=read_only(by_row.indices.astype(np.int32)),
        parts=read_only(by_row.data.astype(np.float32)),
    )


@inner_kernel
def history_items(profile: Profile, cold: ColdItems, repeat_gain: float) -> HistoryItems:
    """A profile in terms of the model's rows. A cold item hands its weights on to its nearest neighbours."""
    fitted = cold.fitted
    stand_ins = min(STAND_INS, cold.rows.shape[1])
    most = len(profile.items) * (stand_ins + 1)
    rows = np.empty(most, np.int32)
    origins = np.empty(most, np.int32)
    parts = np.empty(most, np.float32)
    boosts = np.empty(most, np.float32)
    count = 0
    for origin, item in enumerate(profile.items):
        blend = cold.blend_of[item]
        share = 0 if blend == ABSENT else cold.shares[blend]
        if fitted[item]:
            rows[count] = item
            origins[count] = origin
            parts[count] = 1 - share
            boosts[count] = repeat_gain * profile.habits[origin]
            count += 1
        if share:
            nearness = cold.weights[blend, :stand_ins]
            for rank in np.flatnonzero(nearness):
                rows[count] = cold.rows[blend, rank]
                origins[count] = origin
                parts[count] = share * nearness[rank] / nearness.sum()
                boosts[count] = share * ALIKE * nearness[rank] / nearness[0] * profile.weights[ALL, origin]
                count += 1

    own_weights = profile.weights
    weights = np.empty((WEIGHTINGS, count), np.float32)
    for weighting in range(WEIGHTINGS):
        for at in range(count):
            weights[weighting, at] = own_weights[weighting, np.uint32(origins[at])] * parts[at]
    return HistoryItems(rows[:count], weights, boosts[:count], origins[:count])


@kernel
def boosts_in_blends(history: HistoryItems, row_count: int) -> NDArray[np.float32]:
    """What takes the place of `history.boosts` where a row is a neighbour in a blend. An item like one of the
    user's own is no repeat, so habits give way to the weights of their items."""
    gain = np.float32(min(OWN, MAX_OWN_PER_ITEM * row_count))
    weights: NDArray[np.float32] = history.weights[ALL] + np.float32(OWN_CENTRED) * history.weights[CENTRED]
    return gain * weights


@inner_kernel
def blended_affinities(
    affinity: Affinity, history: HistoryItems, query: Query, cold: ColdItems
) -> NDArray[np.float32]:
    """For each blend: the weighted sum of a user's affinities to its neighbours."""
    out = dots(cold.vectors, np.arange(len(cold.scales), dtype=np.int32), query.vector)
    if not len(out):
        return out
    scales = cold.scales
    baseline = cold.baseline
    for blend in range(len(out)):
        out[blend] *= np.float32(query.scale) * scales[blend]
        out[blend] += np.float32(query.baseline) * baseline[blend]

    linked = query.linked.copy()
    boosts = boosts_in_blends(history, len(linked))
    for at, row in enumerate(history.rows):
        linked[row] += (boosts[at] - history.boosts[at]) / affinity.target_scales[row]
    starts = cold.starts
    blends = cold.blends
    parts = cold.parts
    for neighbor, row in enumerate(cold.neighbors):
        strength = linked[np.uint32(row)]
        if strength != 0:
            for entry in range(starts[neighbor], starts[neighbor + 1]):
                out[np.uint32(blends[entry])] += strength * parts[entry]
    return out
