"""The SVD of who rated what, whatever the ratings were. Lists and the priors of ratings both rest on it."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import OutVector, Vector, kernel
from rankwise.linalg.shards import entry_shards, map_shards
from rankwise.linalg.sparse import Csr, SparseRows, Table
from rankwise.linalg.svd import truncated_svd

RANK = 128
FEATURE_RANK = 64  # the directions that priors may draw on
# Rows are scaled by count^−α and columns by count^−β, so that heavy users and hits do not drown the rest.
ALPHA = BETA = 0.25


@dataclass(frozen=True)
class InteractionSvd:
    """The SVD of the scaled 0/1 table: Σ (r,), V (items, r), and the first columns of U. The table itself
    is made again when needed, since it takes as much memory as all of these."""

    values: NDArray[np.float64]
    item_vectors: NDArray[np.float32]
    user_vectors: NDArray[np.float32]
    item_scales: NDArray[np.float32]
    weighted: bool
    """Whether the table's own values stand in place of the 1s."""


def fit_interaction_svd(table: Table, *, weighted: bool = False) -> InteractionSvd:
    """Decompose who rated what. The last directions need not have converged."""
    counts = table.column_sums() if weighted else table.column_counts()
    item_scales = (np.maximum(counts, 1) ** -BETA).astype(np.float32)
    svd = truncated_svd(scaled_interactions(table, item_scales, weighted=weighted), RANK, rough=True)
    return InteractionSvd(svd.values, svd.right, svd.left[:, :FEATURE_RANK].copy(), item_scales, weighted)


def scaled_interactions(table: Table, item_scales: NDArray[np.float32], *, weighted: bool) -> Table:
    """The 0/1 table, with rows and columns scaled down by their counts."""
    return table.map(_scaled, item_scales, weighted)


def _scaled(table: SparseRows, item_scales: NDArray[np.float32], weighted: bool) -> SparseRows:
    counts, values = table.row_sums() if weighted else table.counts, np.empty_like(table.values)
    user_scales = (np.maximum(counts, 1) ** -ALPHA).astype(np.float32)
    map_shards(
        partial(_write_products, table.csr, user_scales, item_scales, values), entry_shards(table.starts)
    )
    return table.with_values(np.multiply(values, table.values, out=values) if weighted else values)


@kernel
def _write_products(
    csr: Csr,
    user_scales: Vector[np.float32],
    item_scales: Vector[np.float32],
    out: OutVector[np.float32],
    first: int,
    stop: int,
) -> None:
    starts, items, _ = csr
    for user in range(first, stop):
        for entry in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
            out[entry] = user_scales[user] * item_scales[np.uint32(items[entry])]
