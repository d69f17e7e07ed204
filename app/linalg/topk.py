"""The k highest of many scores, by insertion: once k are held, most scores cost one comparison."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.linalg.jit import Matrix, OutMatrix, OutVector, Vector, kernel
from app.linalg.shards import even_shards, map_shards


def top_k(scores: NDArray[np.float32], count: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The columns and scores (rows, count) that lead each row, best first, ties to the earlier column.
    Where scores above −∞ run out, the column is −1 and the score −∞."""
    columns = np.full((len(scores), count), -1, np.int32)
    best = np.full(columns.shape, -np.inf, np.float32)
    map_shards(partial(_top_k_rows, scores, columns, best), even_shards(*scores.shape))
    return columns, best


@kernel
def insert(labels: OutVector[np.int32], best: OutVector[np.float32], label: int, score: float) -> None:
    """Put a score above `best[-1]` in its position in the descending `best`."""
    position = len(best) - 1
    while position > 0 and score > best[position - 1]:
        best[position], labels[position] = best[position - 1], labels[position - 1]
        position -= 1
    best[position], labels[position] = score, label


@kernel
def _top_k_rows(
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
                insert(own_columns, own_best, column, scores[row, column])
                floor = own_best[-1]


@kernel
def top_k_eligible(scores: Vector[np.float32], eligible: Vector[np.bool_], count: int) -> NDArray[np.int32]:
    """The positions of the `count` highest eligible scores above −∞, best first."""
    positions, best = np.zeros(count, np.int32), np.full(count, -np.inf, np.float32)
    floor, found = best[-1], 0
    for position in range(min(len(scores), len(eligible))):
        if scores[position] > floor and eligible[position]:
            found = min(found + 1, count)
            insert(positions[:found], best[:found], position, scores[position])
            floor = best[-1]
    return positions[:found]


@kernel
def marked(marks: Vector[np.bool_], offset: int) -> NDArray[np.int32]:
    """`offset` plus the positions of the marks, found without a branch."""
    positions, count = np.empty(len(marks), np.int32), np.uint64(0)
    for position in range(len(marks)):
        positions[count] = offset + position
        count += np.uint64(marks[position])
    return positions[:count]


@kernel
def best_first(
    scores: Vector[np.float64], tie_breaks: Vector[np.float64], labels: Vector[np.int32], limit: int
) -> NDArray[np.int64]:
    """The positions of the `limit` highest scores. Ties go to the higher tie-break, then to the lower
    label."""
    order, found = np.empty(min(limit, len(scores)) + 1, np.int64), 0
    for position in range(len(scores)):
        slot, own = found, (scores[position], tie_breaks[position], -labels[position])
        while slot > 0:
            ahead = order[slot - 1]
            if own < (scores[ahead], tie_breaks[ahead], -labels[ahead]):
                break
            order[slot], slot = ahead, slot - 1
        order[slot], found = position, min(found + 1, len(order) - 1)
    return order[:found]
