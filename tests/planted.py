"""Seeded matrices whose structure is known."""

import numpy as np

from rankwise.data.interactions import Interactions
from rankwise.data.splits import Split
from rankwise.linalg.sparse import SparseRows
from rankwise.timestamps import SECOND


def sparse_rows(dense, observed=None):
    """The `observed` cells of `dense`; by default those that are not 0."""
    dense = np.asarray(dense, np.float32)
    rows, columns = np.nonzero(dense if observed is None else observed)
    return SparseRows.from_entries(rows, columns, dense[rows, columns], dense.shape)


def planted_ratings(users, items, *, density=0.3, tastes=4, seed=0):
    """Ratings from 1 to 5 that follow a few tastes, with skewed popularity."""
    random = np.random.default_rng(seed)
    affinity = random.standard_normal((users, tastes)) @ random.standard_normal((tastes, items))
    stars = np.clip(np.round(random.normal(3 + affinity / np.sqrt(tastes), 0.3)), 1, 5)
    popularity = random.lognormal(0, 0.7, items)
    return sparse_rows(stars, random.random((users, items)) < density * popularity / popularity.mean())


def log_of(rows, *, events=True, shape=None):
    """Interactions from rows of user, item, value and second, in which users and items are numbers."""
    users, items, values, seconds = np.array(rows, np.float64).T
    users, items, times = users.astype(np.int32), items.astype(np.int32), (seconds * SECOND).astype(np.int64)
    shape = shape or (int(users.max()) + 1, int(items.max()) + 1)
    return Interactions.of(users, items, values, times, np.full(len(users), events, np.uint8), shape)


def walks(users=400, items=60, length=12, *, stray=0.2, seed=0):
    """Rows of people who mostly go from each item to the next, and start at any item and time."""
    random, rows = np.random.default_rng(seed), []
    for user in range(users):
        item, second = random.integers(items), 1_600_000_000 + random.integers(100_000)
        for _ in range(length):
            rows.append((user, int(item), 1, int(second)))
            item = random.integers(items) if random.random() < stray else (item + 1) % items
            second += random.integers(600, 6000)
    return rows


def split_of(train, held):
    """The random split with these two tables."""
    train, users = Interactions.of_matrix(train), np.arange(train.height, dtype=np.int32)
    return Split("random", train, train, Interactions.of_matrix(held), users, False)


def with_singular_values(height, width, values, *, seed=0):
    """A dense matrix with these singular values, the others 0, and random singular vectors."""
    random = np.random.default_rng(seed)
    left = np.linalg.qr(random.standard_normal((height, len(values)))).Q
    right = np.linalg.qr(random.standard_normal((width, len(values)))).Q
    return left * values @ right.T


DEGENERATE_TABLES = {
    "one rating": sparse_rows([[4]]),
    "one user": sparse_rows([[1, 5, 3]]),
    "one item": sparse_rows([[1], [5], [3]]),
    "three ratings": sparse_rows([[5, 0], [2, 4]]),
    "all equal": sparse_rows(np.full((6, 5), 3)),
    "all zero": sparse_rows(np.zeros((6, 5)), np.ones((6, 5))),
    "empty row and column": sparse_rows([[5, 0, 1], [0, 0, 0], [2, 0, 4]]),
    "identity": sparse_rows(np.eye(10)),
    "large identity": sparse_rows(np.eye(500)),
    "large and all equal": sparse_rows(np.full((300, 250), 3)),
    "large and all zero": sparse_rows(np.zeros((300, 250)), np.ones((300, 250))),
}
