"""Sparse item-item weights: what truncating the SVD loses, such as the tie of a film to its sequel."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import Matrix, OutMatrix, OutVector, Vector, kernel, read_only
from rankwise.linalg.products import gram_times
from rankwise.linalg.shards import entry_shards, map_shards
from rankwise.linalg.simd import LINE_BYTES, prefetch
from rankwise.linalg.sparse import Csr, SparseRows, Table
from rankwise.linalg.topk import insert, marked
from rankwise.models.interaction_svd import InteractionSvd, scaled_interactions

WEIGHTS_PER_ITEM = 64
# A user with n ratings brings n² pairs. A budget for all users keeps the time linear in the ratings.
PAIRS_PER_RATING, MIN_PAIRS, MAX_PAIRS = 12, 50_000_000, 1_000_000_000
MAX_RATINGS = 20_000_000
# A row comes from main memory, so it is asked for this many rows before it is needed.
LOOK_AHEAD, LINKS_PER_LINE = 4, LINE_BYTES // 4


class ItemWeights(NamedTuple):
    """Sparse item-item weights. Item i is tied to `targets[i]` by `strengths[i]`, both (n_items, k). Spare
    positions come last, and hold 0 in both."""

    targets: Matrix[np.int32]
    strengths: Matrix[np.float32]


def no_weights(width: int) -> ItemWeights:
    """The weights that tie no item to any."""
    return ItemWeights(read_only(np.empty((width, 0), np.int32)), read_only(np.empty((width, 0), np.float32)))


def fit_item_weights(table: Table, svd: InteractionSvd) -> ItemWeights:
    """Fit the weights: (I − V Vᵀ) G at each item's closest others."""
    rank = np.count_nonzero(svd.values)
    if rank < len(svd.values) or rank == min(table.height, table.width):  # Truncation lost nothing.
        return no_weights(table.width)
    return closest_items(
        scaled_interactions(table, svd.item_scales, weighted=svd.weighted), svd.item_scales, svd
    )


def closest_items(
    scaled: Table, item_scales: NDArray[np.float32], svd: InteractionSvd | None = None
) -> ItemWeights:
    """G at each item's closest others, less what an `svd` explains of it. G is the Gram matrix of the
    lightest users."""
    users, shape = lightest_users(scaled), (scaled.width, WEIGHTS_PER_ITEM)
    items, targets, strengths = users.transposed(), np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    vectors = gram_directions = np.empty((scaled.width, 0), np.float32)
    if svd:
        vectors, squares = svd.item_vectors, (svd.values**2).astype(np.float32)
        gram_directions = vectors * squares if users.height == scaled.height else gram_times(users, vectors)
    task = partial(
        _find_weights, items.csr, users.csr, item_scales, vectors, gram_directions, targets, strengths
    )
    map_shards(task, entry_shards(items.starts))
    return ItemWeights(read_only(targets), read_only(strengths))


def lightest_users(table: Table) -> SparseRows:
    """The users with the fewest ratings, as many as the budget allows. Heavy users cost the most and say
    the least about any one pair."""
    budget = np.clip(PAIRS_PER_RATING * table.size, MIN_PAIRS, MAX_PAIRS)
    order = np.argsort(table.counts, kind="stable")
    counts = table.counts[order]
    affordable = order[(np.cumsum(counts**2) <= budget) & (np.cumsum(counts) <= MAX_RATINGS)]
    return table.whole() if len(affordable) == table.height else table.take(np.sort(affordable))


@kernel
def add_item_weights(
    table: ItemWeights, items: Vector[np.int32], weights: Vector[np.float32], totals: OutVector[np.float32]
) -> None:
    """Add the weights from `items` to others, each times its entry of `weights`, to `totals` (n_items,)."""
    targets, strengths = table
    counting = marked(weights != 0, 0)
    for source in range(-LOOK_AHEAD, len(counting)):
        for line in range(targets.shape[1] // LINKS_PER_LINE * (source + LOOK_AHEAD < len(counting))):
            prefetch(targets, items[counting[source + LOOK_AHEAD]], line)
            prefetch(strengths, items[counting[source + LOOK_AHEAD]], line)
        if source >= 0:
            item, weight = np.uint32(items[counting[source]]), weights[counting[source]]
            for link in range(targets.shape[1]):
                totals[np.uint32(targets[item, link])] += weight * strengths[item, link]


@kernel
def _find_weights(
    by_item: Csr,
    by_user: Csr,
    item_scales: Vector[np.float32],
    vectors: Matrix[np.float32],
    gram_directions: Matrix[np.float32],
    targets: OutMatrix[np.int32],
    strengths: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
    item_starts, item_users, item_values = by_item
    user_starts, user_items, user_values = by_user
    gram, met = np.zeros(len(targets), np.float32), np.zeros(len(targets) + 1, np.int32)
    closeness = np.zeros(targets.shape[1], np.float32)
    for item in range(first, stop):
        count = np.uint64(0)
        for rating in range(item_starts[item], item_starts[item + 1]):
            user, value = item_users[rating], item_values[rating]
            for entry in range(np.uint64(user_starts[user]), np.uint64(user_starts[user + 1])):
                other = np.uint32(user_items[entry])
                met[count] = other
                count += np.uint64(gram[other] == 0)
                gram[other] += value * user_values[entry]
        gram[item] = 0

        # Scaling the other item again keeps hits from being everybody's closest.
        closest = targets[item]
        closeness[:] = 0
        for other in met[:count]:
            close = gram[other] * item_scales[other]
            if close > closeness[-1]:
                insert(closest, closeness, other, close)

        for position in range(len(closest)):
            if closeness[position] > 0:
                other, explained = closest[position], np.float32(0)
                for k in range(vectors.shape[1]):
                    explained += vectors[item, k] * gram_directions[other, k]
                strengths[item, position] = gram[other] - explained
        for other in met[:count]:
            gram[other] = 0
