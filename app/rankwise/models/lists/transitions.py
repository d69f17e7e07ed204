"""Transitions: which items people take up soon after which.

T[i, j] sums 1 / d over each time that j came d ≤ WINDOW steps after i for one user. Within a visit there is
no order, and a pair counts TIE each way. With a and b the row and column sums plus SHRINKAGE, the tables hold
the largest of T / √(a b).
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import InteractionLog
from rankwise.data.timeline import newest_part
from rankwise.linalg.jit import Matrix, OutMatrix, Vector, inner_kernel, kernel, read_only
from rankwise.linalg.products import times
from rankwise.linalg.shards import entry_shards, even_shards, map_shards, sum_shards
from rankwise.linalg.simd import prefetch
from rankwise.linalg.sparse import Csr, SparseRows
from rankwise.linalg.topk import top_k
from rankwise.models.lists.item_weights import ItemWeights, no_weights
from rankwise.models.lists.type_weights import TypeWeights, by_type
from rankwise.timestamps import UNDATED

WINDOW, TIE, SHRINKAGE = 10, 0.1, 5
KEPT, KEPT_ADJACENT = 96, 32
BACKWARD_SHARE = 0.3
# Events that are worth less would only push the others out of the window.
MIN_TYPE_WEIGHT = 0.15

# The users' entries lie end to end in time order, one to a row, so that a window of them is one read. An item
# that a user has n times weighs 1 / √n each time, so that no one user can tie two items by repeating them.
_USER, _VISIT, _ITEM, _WEIGHT = range(4)
_FULL_WEIGHT = 2**20
# What a pair adds to the forward, backward and adjacent tables: by whether they share a visit, and by how
# many places the second lies after the first.
_AFTER = np.arange(-WINDOW, WINDOW + 1)
_STEPS = np.array(
    [
        [(1 / d if d > 0 else 0, -1 / d if d < 0 else 0, d == 1) for d in _AFTER],
        [(TIE, TIE, TIE * (abs(d) == 1)) for d in _AFTER],
    ],
    np.float32,
)


class Transitions(NamedTuple):
    """What follows each item, what precedes it, and what follows it directly. `low_rank` (r, r) is the first
    two projected on the item vectors V, which fills in for pairs that were too rare to count."""

    forward: ItemWeights
    backward: ItemWeights
    adjacent: ItemWeights
    low_rank: Matrix[np.float32]


def no_transitions(width: int) -> Transitions:
    """Those of a log with no order."""
    empty = no_weights(width)
    return Transitions(empty, empty, empty, read_only(np.empty((0, 0), np.float32)))


def fit_transitions(
    whole: InteractionLog, type_weights: TypeWeights, vectors: NDArray[np.float32]
) -> tuple[Transitions, NDArray[np.float64]]:
    """Count the transitions among the dated entries. `vectors` is V (n_items, r). Also gives a and b (2,
    n_items)."""
    log, weights = newest_part(whole), by_type(type_weights)
    log = log.where((log.all_times() != UNDATED) & (weights >= MIN_TYPE_WEIGHT)[log.all_types()])
    sequence = np.empty((len(log.items), 4), np.int32)
    in_order = partial(
        _put_in_order, log.starts, log.items, log.all_times(), weights[log.all_types()], sequence
    )
    map_shards(in_order, entry_shards(log.starts))
    items = np.ascontiguousarray(sequence[:, _ITEM])
    places = SparseRows.of_entries(items, log.values, log.width).transposed()
    sums = sum_shards(partial(_sums, sequence, log.width), even_shards(len(items), WINDOW))
    scales = (1 / np.sqrt(sums + SHRINKAGE)).astype(np.float32)
    shapes = [(log.width, min(kept, log.width)) for kept in (KEPT, KEPT, KEPT_ADJACENT)]
    tables = tuple((np.zeros(shape, np.int32), np.zeros(shape, np.float32)) for shape in shapes)
    task = partial(_keep_strongest, sequence, places.csr, scales, (tables[0], tables[1], tables[2]))
    map_shards(task, entry_shards(places.starts))
    forward, backward, adjacent = (ItemWeights(read_only(to), read_only(by)) for to, by in tables)
    reached = times(_as_rows(forward), vectors) + BACKWARD_SHARE * times(_as_rows(backward), vectors)
    return Transitions(forward, backward, adjacent, read_only(vectors.T @ reached)), sums + SHRINKAGE


def _as_rows(table: ItemWeights) -> SparseRows:
    width, kept = table.targets.shape
    return SparseRows(np.arange(width + 1) * kept, table.targets.ravel(), table.strengths.ravel(), width)


@kernel
def _put_in_order(
    starts: Vector[np.int64],
    items: Vector[np.int32],
    moments: Vector[np.int64],
    weights: Vector[np.float32],
    sequence: OutMatrix[np.int32],
    first: int,
    stop: int,
) -> None:
    for user in range(first, stop):
        own, when = items[starts[user] : starts[user + 1]], moments[starts[user] : starts[user + 1]]
        repeats, run = np.ones(len(own), np.int32), 0
        for entry, item in enumerate(own):
            if entry + 1 == len(own) or own[entry + 1] != item:
                repeats[run : entry + 1], run = entry + 1 - run, entry + 1
        order, visit, run = np.argsort(when), 0, 0
        # A visit is shuffled, or items with neighbouring names would seem to follow each other.
        for place in range(len(order)):
            run = run if place and when[order[place]] == when[order[place - 1]] else place
            other = run + ((place + 1) * (2 * user + 1) * 0x9E3779B1 >> 8 & 0x7FFFFFFF) % (place - run + 1)
            order[place], order[other] = order[other], order[place]
        for place, entry in enumerate(order):
            visit += place > 0 and when[entry] != when[order[place - 1]]
            row = sequence[starts[user] + place]
            row[_USER], row[_VISIT], row[_ITEM] = user, visit, own[entry]
            row[_WEIGHT] = _FULL_WEIGHT * weights[starts[user] + entry] / np.sqrt(repeats[entry])


@inner_kernel
def _pair(sequence: Matrix[np.int32], place: int, other: int) -> tuple[np.float32, int]:
    """The weight of a pair of places, and whether they share a visit."""
    counts = (sequence[other, _USER] == sequence[place, _USER]) & (
        sequence[other, _ITEM] != sequence[place, _ITEM]
    )
    weight = np.float32(sequence[place, _WEIGHT] * counts) * np.float32(sequence[other, _WEIGHT])
    return weight * np.float32(_FULL_WEIGHT**-2.0), int(sequence[other, _VISIT] == sequence[place, _VISIT])


@kernel
def _sums(sequence: Matrix[np.int32], width: int, first: int, stop: int) -> NDArray[np.float64]:
    """The row sums and the column sums of T."""
    sums = np.zeros((2, width))
    for place in range(first, stop):
        leaving = arriving = np.float32(0)
        for other in range(max(place - WINDOW, 0), min(place + WINDOW + 1, len(sequence))):
            weight, tied = _pair(sequence, place, other)
            leaving += weight * _STEPS[tied, other - place + WINDOW, 0]
            arriving += weight * _STEPS[tied, other - place + WINDOW, 1]
        sums[0, sequence[place, _ITEM]] += leaving
        sums[1, sequence[place, _ITEM]] += arriving
    return sums


_Table = tuple[OutMatrix[np.int32], OutMatrix[np.float32]]


@kernel
def _keep_strongest(
    sequence: Matrix[np.int32],
    by_item: Csr,
    scales: Matrix[np.float32],
    tables: tuple[_Table, _Table, _Table],
    first: int,
    stop: int,
) -> None:
    """Fill some rows of the three tables. `by_item` has each item's places in the sequence."""
    starts, places, _ = by_item
    totals, met = np.zeros((scales.shape[1], 3), np.float32), np.zeros(scales.shape[1] + 1, np.int32)
    met_by = np.full(scales.shape[1], -1, np.int32)
    for item in range(first, stop):
        count = 0
        for entry in range(starts[item], starts[item + 1]):
            place, later = places[entry], places[min(entry + 3, len(places) - 1)]
            for line in range(6):
                prefetch(sequence, later - WINDOW, line)
            for other in range(max(place - WINDOW, 0), min(place + WINDOW + 1, len(sequence))):
                (weight, tied), target = _pair(sequence, place, other), np.uint32(sequence[other, _ITEM])
                met[count] = target
                count += met_by[target] != item
                met_by[target] = item
                for table in range(3):
                    totals[target, table] += weight * _STEPS[tied, other - place + WINDOW, table]
        found = np.empty(count, np.float32)
        for table, (targets, strengths) in enumerate(tables):
            for position in range(count):
                found[position] = totals[met[position], table] * scales[1 - table % 2, met[position]]
                totals[met[position], table] = 0
            for slot, position in enumerate(top_k(found, targets.shape[1])):
                if found[position] > 0:
                    targets[item, slot] = met[position]
                    strengths[item, slot] = found[position] * scales[table % 2, item]
