"""The k highest of many scores. A cheap bound rules most out, and the few that are left are put in order."""

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import OutVector, Vector, inner_kernel, kernel

# Up to this many scores, comparing every pair costs less than a sort's mispredicted branches.
FEW = 1024
BLOCK = 64


def top_k_by_row(scores: NDArray[np.float32], count: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The columns and scores (rows, count) that lead each row, best first, ties to the earlier column.
    Where scores above −∞ run out, the column is −1 and the score −∞."""
    columns = np.full((len(scores), count), -1, np.int32)
    best = np.full(columns.shape, -np.inf, np.float32)
    for row, own in enumerate(scores):
        found = top_k(own, count)
        columns[row, : len(found)], best[row, : len(found)] = found, own[found]
    return columns, best


def discounts(length: int) -> NDArray[np.float64]:
    """What NDCG counts each place of a list for."""
    return 1 / np.log2(np.arange(length) + 2)


@inner_kernel
def insert(labels: OutVector[np.int32], best: OutVector[np.float32], label: int, score: float) -> None:
    """Put a score above `best[-1]` in its position in the descending `best`."""
    position = len(best) - 1
    while position > 0 and score > best[position - 1]:
        best[position], labels[position] = best[position - 1], labels[position - 1]
        position -= 1
    best[position], labels[position] = score, label


@inner_kernel
def _descending(scores: Vector[np.float32]) -> NDArray[np.int32]:
    """The positions of all the scores, none of which is NaN: best first, ties to the earlier."""
    if len(scores) > FEW:
        return np.argsort(-scores, kind="mergesort").astype(np.int32)
    order, ties = np.empty(len(scores), np.int32), np.zeros(len(scores), np.int32)
    for position in range(len(scores)):
        own, higher = scores[position], np.int32(0)
        for other in range(len(scores)):
            higher = np.int32(higher + np.int32(scores[other] > own))
        order[higher + ties[higher]] = position
        ties[higher] += 1
    return order


@kernel
def bar_for(scores: Vector[np.float32], count: int) -> np.float32:
    """A value that `count` of the scores reach, and seldom many more. It is −∞ if there are too few.

    The scores are dealt into some more than `count` heaps, and it is the best of the `count`-th best heap.
    """
    bests = np.full((count + count // 2) // 16 * 16 + 16, -np.inf, np.float32)
    for first in range(0, len(scores), len(bests)):
        for heap in range(min(len(bests), len(scores) - first)):
            score = scores[np.uint64(first + heap)]
            bests[heap] = score if score > bests[heap] else bests[heap]
    return np.float32(bests[_descending(bests)[max(count, 1) - 1]])


@inner_kernel
def reaching(scores: Vector[np.float32], bar: np.float32) -> NDArray[np.int32]:
    """The positions of the scores that reach `bar`. It is quickest if few do."""
    positions, found = np.empty(len(scores), np.int32), 0
    for first in range(0, len(scores), BLOCK):
        size, wanted = min(BLOCK, len(scores) - first), False
        for at in range(size):
            wanted |= scores[np.uint64(first + at)] >= bar
        for at in range(size if wanted else 0):
            positions[np.uint64(found)] = first + at
            found += scores[np.uint64(first + at)] >= bar
    return positions[:found]


@kernel
def top_k(scores: Vector[np.float32], count: int) -> NDArray[np.int32]:
    """The positions of the `count` highest scores above −∞, best first, ties to the earlier."""
    bar = bar_for(scores, count)
    positions, found, ties = reaching(scores, bar), 0, count if bar > -np.inf else 0
    contending = np.empty(len(positions), np.float32)
    for at in range(len(positions)):
        score = scores[np.uint32(positions[at])]
        positions[found], contending[found] = positions[at], score
        found, ties = found + ((score > bar) | (ties > 0)), ties - (score == bar)
    return positions[_descending(contending[:found])[:count]]


@inner_kernel
def marked(marks: Vector[np.bool_], offset: int) -> NDArray[np.int32]:
    """`offset` plus the positions of the marks, found without a branch."""
    positions, count = np.empty(len(marks), np.int32), np.uint64(0)
    for position in range(len(marks)):
        positions[count] = offset + position
        count += np.uint64(marks[position])
    return positions[:count]


@kernel
def gathered(marks: Vector[np.bool_], indices: Vector[np.int32]) -> NDArray[np.bool_]:
    """`marks[indices]`, for indices that are in range, without numpy's 64-bit copy of them."""
    out = np.empty(len(indices), np.bool_)
    for position in range(len(indices)):
        out[position] = marks[np.uint32(indices[position])]
    return out
