"""Leading eigenpairs of a positive semidefinite operator, by block Lanczos with thick restarts.

Vectors are the rows of their arrays here, so that a growing basis stays contiguous.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.simd import LANES

Rows = NDArray[np.float32]
Eigenpairs = tuple[NDArray[np.float64], Rows]

BLOCK = LANES
# Residual allowed, relative to the eigenvalue. The eigenvalue's own error is of the order of its square.
TOLERANCE = 1e-3
ROUNDING = float(np.finfo(np.float32).eps)
# Eigenvalues as shares of the largest in a run: accurate, no longer accurate, and 0 for all purposes.
TRUSTED, DROWNED, NEGLIGIBLE = 1e-3, 1e-5, 1e-10
MAX_STEPS_PER_CHECK = 8
MAX_RESTARTS = 200


def leading_eigenpairs(apply: Callable[[Rows], Rows], size: int, count: int, seed: int) -> Eigenpairs:
    """Values (count,), largest first, and vectors (count, size) of the operator `apply`."""
    random = np.random.default_rng(seed)
    values, vectors = _with_copies(apply, count, np.empty((0, size), np.float32), 0.0, random)
    # The rounding of large values drowns far smaller ones, so seek those again with the large ones locked.
    held = 0
    while values[held] > NEGLIGIBLE * values[0] and values[-1] < DROWNED * values[held]:
        held += int(np.count_nonzero(values[held:] >= TRUSTED * values[held]))
        values[held:], vectors[held:] = _with_copies(
            apply, count - held, vectors[:held], TRUSTED * values[0], random
        )
    return values, vectors


def rough_eigenpairs(apply: Callable[[Rows], Rows], size: int, count: int, seed: int) -> Eigenpairs:
    """The Ritz pairs of a basis about twice `count` long: the first are accurate, the last are mixes."""
    return _converge(
        apply, count, np.empty((0, size), np.float32), 0.0, np.random.default_rng(seed), rough=True
    )


def _with_copies(
    apply: Callable[[Rows], Rows], count: int, locked: Rows, norm: float, random: np.random.Generator
) -> Eigenpairs:
    """`_converge`, repeated from fresh starts until no copy of a repeated eigenvalue can be missing."""
    values, vectors = _converge(apply, count, locked, norm, random)
    found, norm, room = values, max(norm, values[0]), locked.shape[1] - len(locked) - count
    while room and _may_hide_copies(found, values[-1], norm):
        found, more = _converge(apply, min(count, room), np.concatenate([locked, vectors]), norm, random)
        merged = np.concatenate([values, found])
        best = np.argsort(-merged, kind="stable")[:count]
        values, vectors = merged[best], np.concatenate([vectors, more])[best]
    return values, vectors


def _may_hide_copies(found: NDArray[np.float64], smallest: float, norm: float) -> bool:
    """One run sees at most BLOCK copies of an eigenvalue. When it finds nearly that many, above the
    smallest value kept, further copies would change the answer."""
    span = BLOCK * 3 // 4
    highs, lows = found[:-span], found[span:]
    matters = highs > smallest * (1 + TOLERANCE / 10) + 10 * ROUNDING * norm
    return bool(np.any(matters & (highs - lows <= TOLERANCE * highs)))


def _converge(
    apply: Callable[[Rows], Rows],
    count: int,
    locked: Rows,
    norm: float,
    random: np.random.Generator,
    *,
    rough: bool = False,
) -> Eigenpairs:
    """The leading pairs orthogonal to `locked`. `norm` is the operator's, if known."""
    held, size = locked.shape
    capacity = min(size, held + 4 * count + 12 * BLOCK)
    basis = np.empty((capacity, size), np.float32)
    basis[:held] = locked
    projected = np.zeros((capacity, capacity))  # basis · operator · basisᵀ, lower triangle
    remainder, noise = np.zeros((BLOCK, size), np.float32), 0.0
    used, coupled, restarts = held, held, 0
    next_check = held + 2 * count + BLOCK
    while restarts <= MAX_RESTARTS:
        block = _next_block(remainder, noise, basis[:used], random)
        first, used = used, used + len(block)
        basis[first:used] = block
        remainder = apply(block)
        noise = ROUNDING * float(np.linalg.norm(remainder))
        # In exact arithmetic the first pass would do. The second removes what rounding left.
        projected[first:used, :used] = 0
        projected[first:used, coupled:used] = project_out(remainder, basis[coupled:used])
        drift = project_out(remainder, basis[:used])
        projected[first:used, :used] += drift
        noise = max(noise, float(np.linalg.norm(drift)) / 100)
        coupled = first

        full = min(used + BLOCK, size) > capacity
        if used < min(next_check, size) and not full:
            continue
        values, mixes = np.linalg.eigh(projected[held:used, held:used])
        values, mixes = values[::-1], mixes.T[::-1]
        last = mixes[:count, first - held :]
        squared_residuals = np.sum(last @ _inner_products(remainder) * last, axis=1)
        allowed = TOLERANCE * values[:count] + ROUNDING * max(norm, values[0]) / 100
        if rough or used == size or np.all(squared_residuals <= allowed**2):
            return values[:count], mixes[:count].astype(np.float32) @ basis[held:used]
        if full:
            keep = 2 * count + 2 * BLOCK
            basis[held : held + keep] = mixes[:keep].astype(np.float32) @ basis[held:used]
            used, coupled, restarts = held + keep, held, restarts + 1
            projected[held:used, held:used] = np.diag(values[:keep])
        # A check costs as much as several steps, and a step about halves the residual.
        excess = np.max(squared_residuals / np.maximum(allowed**2, np.finfo(float).tiny ** 0.5))
        next_check = used + BLOCK * int(np.clip(np.log2(max(excess, 1)) / 2, 1, MAX_STEPS_PER_CHECK))
    raise np.linalg.LinAlgError("the truncated SVD did not converge")


def project_out(rows: Rows, basis: Rows) -> Rows:
    """Remove from `rows` (k, size), in place, their parts along `basis` (m, size); return these (k, m)."""
    parts = (basis @ rows.T).T
    rows -= parts @ basis
    return parts


def _next_block(remainder: Rows, noise: float, basis: Rows, random: np.random.Generator) -> Rows:
    """Orthonormal rows that span `remainder`, with random ones where it holds nothing but noise."""
    used, size = basis.shape
    block, lengths = _principal_directions(remainder, min(BLOCK, size - used))
    lost = lengths <= 4 * noise
    block[lost] = random.standard_normal((np.count_nonzero(lost), size), np.float32)
    # Scaling up a short direction scales up its rounding errors along the basis too.
    if lengths[-1] <= max(1e3 * noise, 0.02 * lengths[0]):
        for _ in range(2):
            project_out(block, basis)
            block, _ = _principal_directions(block, len(block))
    return block


def _principal_directions(rows: Rows, count: int) -> tuple[Rows, NDArray[np.float64]]:
    """The leading right singular vectors (count, size) of a few rows, and their singular values."""
    precise = rows.astype(np.float64)
    squares, mixes = np.linalg.eigh(precise @ precise.T)
    lengths = np.sqrt(np.maximum(squares[::-1][:count], 0))
    weights = mixes.T[::-1][:count] / np.where(lengths > 0, lengths, np.inf)[:, None]
    return (weights @ precise).astype(np.float32), lengths


def _inner_products(rows: Rows) -> NDArray[np.float64]:
    precise = rows.astype(np.float64)
    return precise @ precise.T
