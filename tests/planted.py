"""Seeded matrices whose structure is known."""

import numpy as np

from app.linalg.sparse import SparseRows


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
