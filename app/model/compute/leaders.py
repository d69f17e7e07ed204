"""The few highest of many scores, by insertion: once the board is full, most scores cost one comparison."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.model.compute.blocks import even_blocks, map_blocks
from app.model.compute.kernels import Matrix, OutMatrix, OutVector, Vector, kernel


def leaders(scores: NDArray[np.float32], count: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The columns and scores (rows, count) that lead each row, best first, ties to the earlier column.
    Where scores above −∞ run out, the column is −1 and the score −∞."""
    columns = np.full((len(scores), count), -1, np.int32)
    best = np.full(columns.shape, -np.inf, np.float32)
    map_blocks(partial(_lead, scores, columns, best), even_blocks(*scores.shape))
    return columns, best


@kernel
def admit(labels: OutVector[np.int32], best: OutVector[np.float32], label: int, score: float) -> None:
    """Put a score above `best[-1]` in its place in the descending `best`."""
    place = len(best) - 1
    while place > 0 and score > best[place - 1]:
        best[place], labels[place] = best[place - 1], labels[place - 1]
        place -= 1
    best[place], labels[place] = score, label


@kernel
def _lead(
    scores: Matrix[np.float32],
    columns: OutMatrix[np.int32],
    best: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
    for row in range(first, stop):
        own_columns, own_best = columns[row], best[row]
        floor = own_best[-1]
        for column in range(scores.shape[1]):
            if scores[row, column] > floor:
                admit(own_columns, own_best, column, scores[row, column])
                floor = own_best[-1]


@kernel
def eligible_leaders(scores: Vector[np.float32], eligible: Vector[np.bool_], count: int) -> NDArray[np.int32]:
    """The places of the `count` highest eligible scores above −∞, best first."""
    places, best = np.zeros(count, np.int32), np.full(count, -np.inf, np.float32)
    floor, found = best[-1], 0
    for place in range(min(len(scores), len(eligible))):
        if scores[place] > floor and eligible[place]:
            found = min(found + 1, count)
            admit(places[:found], best[:found], place, scores[place])
            floor = best[-1]
    return places[:found]


@kernel
def marked(marks: Vector[np.bool_], offset: int) -> NDArray[np.int32]:
    """`offset` plus the places of the marks, found without a branch."""
    places, count = np.empty(len(marks), np.int32), np.uint64(0)
    for place in range(len(marks)):
        places[count] = offset + place
        count += np.uint64(marks[place])
    return places[:count]


@kernel
def best_first(
    scores: Vector[np.float64], tie_breaks: Vector[np.float64], labels: Vector[np.int32], limit: int
) -> NDArray[np.int64]:
    """The places of the `limit` highest scores. Ties go to the higher tie-break, then to the lower label."""
    order, found = np.empty(min(limit, len(scores)) + 1, np.int64), 0
    for place in range(len(scores)):
        slot, own = found, (scores[place], tie_breaks[place], -labels[place])
        while slot > 0:
            ahead = order[slot - 1]
            if own < (scores[ahead], tie_breaks[ahead], -labels[ahead]):
                break
            order[slot], slot = ahead, slot - 1
        order[slot], found = place, min(found + 1, len(order) - 1)
    return order[:found]
