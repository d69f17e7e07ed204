"""Transitions: which items people take up soon after which.

T[i, j] sums 1 / d over each time that j came d ≤ WINDOW steps after i for one user. Within a visit there is
no order, and a pair counts TIE each way. With a and b the row and column sums plus SHRINKAGE, the tables hold
the largest of T / √(a b).
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import Interactions
from app.data.timeline import time_of_newest
from app.linalg.jit import Matrix, OutMatrix, OutVector, Vector, kernel, read_only
from app.linalg.products import times
from app.linalg.shards import entry_shards, map_shards
from app.linalg.sparse import SparseRows
from app.models.item_weights import ItemWeights

WINDOW, TIE, SHRINKAGE = 10, 0.1, 5
KEPT, KEPT_ADJACENT = 96, 32
BACKWARD_SHARE = 0.3
# A large log is learnt from its newest part, which also says the most about what comes next.
ALL_UP_TO, NEWEST_SHARE = 3_000_000, 0.25

# One entry of the users' sequences, which lie end to end. A repeated item shares one unit of weight.
_Sequences = tuple[Vector[np.int32], Vector[np.int32], Vector[np.int32], Vector[np.float32]]
"""Users, visits, items and weights."""


class Transitions(NamedTuple):
    """What follows each item, what precedes it, and what follows it directly. `low_rank` (r, r) is the first
    two projected on the item vectors V, which fills in for pairs that were too rare to count."""

    forward: ItemWeights
    backward: ItemWeights
    adjacent: ItemWeights
    low_rank: Matrix[np.float32]


def no_transitions(width: int) -> Transitions:
    """Those of a log with no order."""
    empty = ItemWeights(
        read_only(np.empty((width, 0), np.int32)), read_only(np.empty((width, 0), np.float32))
    )
    return Transitions(empty, empty, empty, read_only(np.empty((0, 0), np.float32)))


def fit_transitions(log: Interactions, vectors: NDArray[np.float32]) -> Transitions:
    """Count the transitions among the dated entries. `vectors` is V (n_items, r)."""
    since = time_of_newest(log, max(ALL_UP_TO, NEWEST_SHARE * len(log.items)))
    log = log.where(log.all_times() >= since)
    visits, items, weights = (np.empty(len(log.items), dtype) for dtype in (np.int32, np.int32, np.float32))
    in_order = partial(_put_in_order, log.starts, log.items, log.all_times(), visits, items, weights)
    map_shards(in_order, entry_shards(log.starts))
    sequences = log.entry_users(), visits, items, weights
    places = SparseRows(np.arange(len(items) + 1), items, weights, log.width).transposed()
    leaving, arriving = (1 / np.sqrt(_sums(sequences, log.width) + SHRINKAGE)).astype(np.float32)

    def table(direction: int, window: int, kept: int) -> ItemWeights:
        shape, scales = (log.width, min(kept, log.width)), (leaving, arriving)[::direction]
        targets, strengths = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
        task = partial(
            _keep_strongest,
            sequences,
            places.starts,
            places.columns,
            direction,
            window,
            *scales,
            targets,
            strengths,
        )
        map_shards(task, entry_shards(places.starts))
        return ItemWeights(read_only(targets), read_only(strengths))

    forward, backward = table(1, WINDOW, KEPT), table(-1, WINDOW, KEPT)
    reached = times(_as_rows(forward), vectors) + np.float32(BACKWARD_SHARE) * times(
        _as_rows(backward), vectors
    )
    return Transitions(forward, backward, table(1, 1, KEPT_ADJACENT), read_only(vectors.T @ reached))


def _as_rows(table: ItemWeights) -> SparseRows:
    width, kept = table.targets.shape
    return SparseRows(np.arange(width + 1) * kept, table.targets.ravel(), table.strengths.ravel(), width)


@kernel
def _put_in_order(
    starts: Vector[np.int64],
    items: Vector[np.int32],
    moments: Vector[np.int64],
    out_visits: OutVector[np.int32],
    out_items: OutVector[np.int32],
    out_weights: OutVector[np.float32],
    first: int,
    stop: int,
) -> None:
    for user in range(first, stop):
        own, when = items[starts[user] : starts[user + 1]], moments[starts[user] : starts[user + 1]]
        repeats = np.searchsorted(own, own, side="right") - np.searchsorted(own, own)
        # A visit is shuffled, or items with neighbouring names would seem to follow each other.
        shuffled = np.argsort(((own + 1) * (2 * user + 1) * 0x9E3779B1 >> 8) % 1_000_003)
        order, visit = shuffled[np.argsort(when[shuffled], kind="mergesort")], 0
        for place, entry in enumerate(order):
            visit += place > 0 and when[entry] != when[order[place - 1]]
            at = starts[user] + place
            out_visits[at], out_items[at], out_weights[at] = visit, own[entry], repeats[entry] ** -0.5


@kernel
def _step_weight(tied: int, distance: int) -> np.float32:
    """What a pair adds to T, if the second lies `distance` places after the first."""
    return np.float32(TIE if tied else 1 / distance if distance > 0 else 0)


@kernel
def _sums(sequences: _Sequences, width: int) -> NDArray[np.float64]:
    """The row sums and the column sums of T."""
    users, visits, items, weights = sequences
    sums = np.zeros((2, width))
    for place in range(len(items)):
        leaving = arriving = np.float32(0)
        for other in range(max(place - WINDOW, 0), min(place + WINDOW + 1, len(items))):
            if users[other] == users[place] and items[other] != items[place]:
                leaving += weights[other] * _step_weight(visits[other] == visits[place], other - place)
                arriving += weights[other] * _step_weight(visits[other] == visits[place], place - other)
        sums[0, items[place]] += weights[place] * leaving
        sums[1, items[place]] += weights[place] * arriving
    return sums


@kernel
def _keep_strongest(
    sequences: _Sequences,
    place_starts: Vector[np.int64],
    places: Vector[np.int32],
    direction: int,
    window: int,
    own_scales: Vector[np.float32],
    other_scales: Vector[np.float32],
    targets: OutMatrix[np.int32],
    strengths: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
    """Fill rows of the table of T, or for `direction` −1 of its transpose."""
    users, visits, items, weights = sequences
    row, met, kept = (
        np.zeros(len(targets), np.float32),
        np.zeros(len(targets) + 1, np.int32),
        targets.shape[1],
    )
    for item in range(first, stop):
        count = 0
        for place in places[place_starts[item] : place_starts[item + 1]]:
            for other in range(max(place - window, 0), min(place + window + 1, len(items))):
                weight = _step_weight(visits[other] == visits[place], direction * (other - place))
                if weight and users[other] == users[place] and items[other] != item:
                    met[count] = items[other]
                    count += row[items[other]] == 0
                    row[items[other]] += weight * weights[place] * weights[other]
        others = met[:count]
        found = row[others] * other_scales[others] * own_scales[item]
        best = np.argpartition(-found, kept)[:kept] if count > kept else np.arange(count)
        targets[item, : len(best)], strengths[item, : len(best)] = others[best], found[best]
        row[others] = 0
