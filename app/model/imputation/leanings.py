"""What the factors leave: a user who beat the model's forecast on some items tends to beat it on items
that draw the same audience. This is an item-neighbour correction, with similarity in low-rank form."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.model.compute.blocks import entry_blocks, map_blocks
from app.model.compute.kernels import Matrix, OutMatrix, Vector, kernel
from app.model.matrices.sparse import SparseRows
from app.model.matrices.svd import reciprocals
from app.model.pattern import Pattern

LEANING_RANK = 32
# A leaning is shrunk as if by this many more ratings that were forecast exactly.
LEANING_SHRINKAGE = 50
# Far above what real ratings ask for. It stops corrections that are mere rounding from being magnified.
MAX_LEANING_WEIGHT = 20


def item_bearings(pattern: Pattern) -> NDArray[np.float32]:
    """Unit vectors (items + 1, ≤ 32) whose products are similarities; 0 for the last, unseen item.
    The first singular direction is only popularity, and is left out."""
    kept = slice(1, 1 + LEANING_RANK)
    places = pattern.directions[:, kept] * np.sqrt(pattern.values[kept])
    bearings = np.zeros((len(places) + 1, places.shape[1]), np.float32)
    lengths = np.linalg.norm(places, axis=1)
    # An item outside the span of these directions has only rounding for a place.
    bearings[:-1] = (
        places * reciprocals(np.where(lengths > 1e-4 * lengths.max(initial=0), lengths, 0))[:, None]
    )
    return bearings


def user_leanings(
    rows: SparseRows, users: NDArray[np.float32], items: NDArray[np.float32], bearings: NDArray[np.float32]
) -> NDArray[np.float32]:
    """Each row's shrunk mean of residual × bearing, given the posterior means of `users` and `items`."""
    leanings = np.zeros((rows.height, bearings.shape[1]), np.float32)
    task = partial(_add_leanings, rows.starts, rows.columns, rows.values, users, items, bearings, leanings)
    map_blocks(task, entry_blocks(rows.starts))
    return leanings


def leaning_weight(errors: NDArray[np.float64], corrections: NDArray[np.float64]) -> float:
    """The least-squares weight of held-out `corrections`, less its standard error, and never negative."""
    length = float(np.linalg.norm(corrections))
    if length == 0:
        return 0.0
    return float(np.clip((errors @ corrections / length - errors.std()) / length, 0, MAX_LEANING_WEIGHT))


@kernel
def _add_leanings(
    starts: Vector[np.int64],
    columns: Vector[np.int32],
    values: Vector[np.float32],
    users: Matrix[np.float32],
    items: Matrix[np.float32],
    bearings: Matrix[np.float32],
    leanings: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
    for row in range(first, stop):
        share = np.float32(1 / (starts[row + 1] - starts[row] + LEANING_SHRINKAGE))
        for entry in range(starts[row], starts[row + 1]):
            item = np.uint32(columns[entry])
            # The loop runs over whole tiles, so the product of the two biases is put back first.
            residual = values[entry] - users[row, 0] - items[item, 0] + users[row, 0] * items[item, 0]
            for j in range(users.shape[1]):
                residual -= users[row, j] * items[item, j]
            for j in range(bearings.shape[1]):
                leanings[row, j] += share * residual * bearings[item, j]
