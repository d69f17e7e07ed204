"""What truncating the SVD loses: ties between a few items, such as a film and its sequel."""

from functools import partial
from typing import NamedTuple

import numpy as np

from app.model.compute.blocks import entry_blocks, map_blocks
from app.model.compute.kernels import Matrix, OutMatrix, OutVector, Vector, kernel, read_only
from app.model.compute.leaders import admit
from app.model.compute.prefetch import LINE_BYTES, prefetch
from app.model.matrices.products import gram_times
from app.model.matrices.sparse import SparseRows
from app.model.pattern import Pattern, scaled_pattern

LINKS_PER_ITEM = 64
# A user with n ratings brings n² pairs. A budget for all users keeps the time linear in the ratings.
PAIRS_PER_RATING, MIN_PAIRS, MAX_PAIRS = 12, 50_000_000, 1_000_000_000


class Links(NamedTuple):
    """Item i is tied to `targets[i]` by `strengths[i]`, both (n_items, k). Spare places have strength 0."""

    targets: Matrix[np.int32]
    strengths: Matrix[np.float32]


def fit_links(ratings: SparseRows, pattern: Pattern) -> Links:
    """(I − V Vᵀ) G at each item's closest others, where G is the Gram matrix of the lightest users."""
    scaled, directions = scaled_pattern(ratings, pattern.item_scales), pattern.directions
    rank = np.count_nonzero(pattern.values)
    nothing_lost = rank < directions.shape[1] or rank == min(scaled.height, scaled.width)
    shape = (scaled.width, 0 if nothing_lost else LINKS_PER_ITEM)
    targets, strengths = np.zeros(shape, np.int32), np.zeros(shape, np.float32)
    links = Links(read_only(targets), read_only(strengths))
    if nothing_lost:
        return links
    users = lightest_users(scaled)
    items = users.transposed()
    if users is scaled:
        gram_directions = directions * (pattern.values**2).astype(np.float32)
    else:
        gram_directions = gram_times(users, directions)
    task = partial(
        _link,
        *(items.starts, items.columns, items.values, users.starts, users.columns, users.values),
        *(pattern.item_scales, directions, gram_directions, targets, strengths),
    )
    map_blocks(task, entry_blocks(items.starts))
    return links


def lightest_users(table: SparseRows) -> SparseRows:
    """As many rows as the budget allows. Heavy users cost the most and say the least about any one pair."""
    budget = np.clip(PAIRS_PER_RATING * len(table.values), MIN_PAIRS, MAX_PAIRS)
    order = np.argsort(table.counts, kind="stable")
    affordable = order[np.cumsum(table.counts[order] ** 2) <= budget]
    return table if len(affordable) == table.height else table.take(np.sort(affordable))


@kernel
def follow_links(
    targets: Matrix[np.int32],
    strengths: Matrix[np.float32],
    items: Vector[np.int32],
    weights: Vector[np.float32],
    totals: OutVector[np.float32],
) -> None:
    """Add the weighted links of `items` to `totals` (n_items,)."""
    for place in range(len(items)):
        item, weight, later = items[place], weights[place], items[min(place + 4, len(items) - 1)]
        for line in range(LINKS_PER_ITEM * 4 // LINE_BYTES):
            prefetch(targets, later, line)
            prefetch(strengths, later, line)
        for link in range(targets.shape[1]):
            totals[np.uint32(targets[item, link])] += weight * strengths[item, link]


@kernel
def _link(
    item_starts: Vector[np.int64],
    item_users: Vector[np.int32],
    item_values: Vector[np.float32],
    user_starts: Vector[np.int64],
    user_items: Vector[np.int32],
    user_values: Vector[np.float32],
    item_scales: Vector[np.float32],
    directions: Matrix[np.float32],
    gram_directions: Matrix[np.float32],
    targets: OutMatrix[np.int32],
    strengths: OutMatrix[np.float32],
    first: int,
    stop: int,
) -> None:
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
                admit(closest, closeness, other, close)

        for place in range(len(closest)):
            if closeness[place] > 0:
                other, explained = closest[place], np.float32(0)
                for k in range(directions.shape[1]):
                    explained += directions[item, k] * gram_directions[other, k]
                strengths[item, place] = gram[other] - explained
        for other in met[:count]:
            gram[other] = 0
