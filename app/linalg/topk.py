"""The k highest of many scores, by insertion: once k are held, most scores cost one comparison."""

import numpy as np
from numpy.typing import NDArray

from app.linalg.jit import OutVector, Vector, kernel


def top_k_by_row(scores: NDArray[np.float32], count: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """The columns and scores (rows, count) that lead each row, best first, ties to the earlier column.
    Where scores above −∞ run out, the column is −1 and the score −∞."""
    columns = np.full((len(scores), count), -1, np.int32)
    best = np.full(columns.shape, -np.inf, np.float32)
    for row, own in enumerate(scores):
        found = top_k(own, count)
        columns[row, : len(found)], best[row, : len(found)] = found, own[found]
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
def top_k(scores: Vector[np.float32], count: int) -> NDArray[np.int32]:
    """The positions of the `count` highest scores above −∞, best first, ties to the earlier."""
    positions, best = np.zeros(count, np.int32), np.full(count, -np.inf, np.float32)
    floor, found = best[-1], 0
    for position in range(len(scores)):
        if scores[position] > floor:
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
def gathered(marks: Vector[np.bool_], indices: Vector[np.int32]) -> NDArray[np.bool_]:
    """`marks[indices]`, for indices that are in range, without numpy's 64-bit copy of them."""
    out = np.empty(len(indices), np.bool_)
    for position in range(len(indices)):
        out[position] = marks[np.uint32(indices[position])]
    return out
