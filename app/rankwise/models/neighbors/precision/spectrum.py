"""The singular values that truncation dropped: computed when they are few, estimated otherwise."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.lanczos import Rows, project_out
from rankwise.linalg.products import LinearMap
from rankwise.linalg.simd import LANES
from rankwise.linalg.sparse import Table
from rankwise.linalg.svd import MAX_DENSE_CELLS, reciprocals

PROBES = LANES
STEPS = 24
# A large table's spectrum is smooth, and its steps are dear.
LARGE_STEPS, LARGE_FROM = 12, 5_000_000


def tail_sums(
    tall: Table, values: NDArray[np.float64], vectors: NDArray[np.float32], seed: int = 0
) -> NDArray[np.float64]:
    """Running sums (width − r,) of the singular values after `values` (r,).

    `vectors` (width, r) are the known right singular vectors, each times its value.
    """
    size, known = vectors.shape
    if known == size or values[-1] == 0:
        return np.zeros(size - known)
    matrix = LinearMap.of(tall)
    if tall.height * size <= MAX_DENSE_CELLS:
        return np.cumsum(np.linalg.svd(matrix.to_dense(), compute_uv=False)[known:], dtype=np.float64)
    basis = np.ascontiguousarray((vectors / values).T, np.float32)

    def deflate(rows: Rows) -> Rows:
        rows = np.ascontiguousarray(rows)
        project_out(rows, basis)
        return rows

    def apply(rows: Rows) -> Rows:
        return matrix.gram_times(rows.T).T

    if size <= PROBES * STEPS:  # the whole operator then costs no more sweeps than an estimate
        gram = deflate(apply(deflate(np.eye(size, dtype=np.float32))))
        squares, weights = np.linalg.eigvalsh(gram.astype(np.float64))[known:], np.ones(size - known)
    else:
        signs = np.random.default_rng(seed).choice(np.array([-1, 1], np.float32), (PROBES, size))
        squares, weights = _quadrature(
            apply, deflate, signs, LARGE_STEPS if tall.size >= LARGE_FROM else STEPS
        )
    order = np.argsort(-squares)
    nodes = np.minimum(np.sqrt(np.maximum(squares[order], 0)) * matrix.unit, values[-1])
    counts = weights[order] * (size - known) / weights.sum()
    ranks, sums = np.cumsum(np.append(0, counts)), np.cumsum(np.append(0, counts * nodes))
    return np.asarray(np.interp(np.arange(1, size - known + 1), ranks, sums))


def _quadrature(
    apply: Callable[[Rows], Rows], deflate: Callable[[Rows], Rows], probes: Rows, steps: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Stochastic Lanczos quadrature: nodes and weights distributed like the deflated eigenvalues."""
    current, masses = _normalised(deflate(probes))
    previous, coupling = np.zeros_like(current), np.zeros(PROBES)
    tridiagonal = np.zeros((PROBES, steps + 1, steps))
    for step in range(steps):
        image = apply(current) - coupling[:, None].astype(np.float32) * previous
        diagonal = np.einsum("ij,ij->i", image, current)
        previous = current
        current, coupling = _normalised(deflate(image - diagonal[:, None] * current))
        tridiagonal[:, step, step], tridiagonal[:, step + 1, step] = diagonal, coupling
    nodes, mixes = np.linalg.eigh(tridiagonal[:, :steps])
    return nodes.ravel(), ((masses[:, None] * mixes[:, 0]) ** 2).ravel()


def _normalised(rows: Rows) -> tuple[Rows, NDArray[np.float64]]:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    return (rows * reciprocals(lengths)[:, None]).astype(np.float32), lengths
