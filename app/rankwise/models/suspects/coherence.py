"""Whether a user's items go together. People follow tastes; a script draws its items independently."""

from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from rankwise.linalg.jit import Matrix, Vector, kernel
from rankwise.linalg.sparse import SparseRows, Table

SAMPLED_RATINGS = 500_000
_TICKETS = 2**32
RANK = 16
POWER_STEPS = 5
MAX_PLACED_ITEMS = 20_000
BANDS_PER_DOUBLING = 2
UNCUT_SHARE = 0.75
_NEGLIGIBLE = 1e-6


@dataclass(frozen=True)
class Sample:
    """A bounded sample of users, so that what is learnt from it costs the same on any large table."""

    halves: NDArray[np.int64]
    """The half, 0 or 1, that each user of the table falls in."""
    ratings: tuple[SparseRows, ...]
    """The rows drawn from each half."""

    @property
    def values(self) -> NDArray[np.float32]:
        """All the sampled ratings."""
        return np.concatenate([half.values for half in self.ratings])


def sample_users(ratings: Table) -> Sample:
    """Draw a sample. Users are drawn by a hash of the items they rated, so the order of rows does not
    matter."""
    item_tickets = np.random.default_rng(0).integers(_TICKETS, size=ratings.width)
    tickets = ratings.stack(_tickets, item_tickets) % _TICKETS
    queue = np.argsort(tickets, kind="stable")
    drawn = queue[: np.searchsorted(np.cumsum(ratings.counts[queue]), SAMPLED_RATINGS) + 1]
    halves = tickets % 2
    return Sample(halves, tuple(ratings.take(drawn[halves[drawn] == half]) for half in (0, 1)))


def _tickets(ratings: SparseRows, item_tickets: NDArray[np.int64]) -> NDArray[np.int64]:
    return _row_totals(ratings.starts, ratings.columns, item_tickets)


@kernel
def _row_totals(
    starts: Vector[np.int64], columns: Vector[np.int32], by_column: Vector[np.int64]
) -> NDArray[np.int64]:
    totals = np.zeros(len(starts) - 1, np.int64)
    for row in range(len(totals)):
        for column in columns[starts[row] : starts[row + 1]]:
            totals[row] += by_column[column]
    return totals


def measure_coherence(ratings: Table, sample: Sample, support: NDArray[np.int64]) -> NDArray[np.float64]:
    """‖Σ e‖² / Σ ‖e‖² over the directions e of each user's items: (users,).

    It is about 1 for items drawn by popularity alone, and grows with the count for a user with a taste.
    """
    placed = np.argsort(-support, kind="stable")[:MAX_PLACED_ITEMS]
    slots = np.full(ratings.width, len(placed), np.int32)
    slots[placed] = np.arange(len(placed))
    directions = np.zeros((2, len(placed) + 1, RANK), np.float32)
    directions[:, :-1] = [_item_directions(teachers, placed, support[placed]) for teachers in sample.ratings]
    return ratings.stack(_judged, ratings.by_rows(sample.halves), slots, directions)


def _judged(
    ratings: SparseRows, halves: NDArray[np.int64], slots: NDArray[np.int32], directions: NDArray[np.float32]
) -> NDArray[np.float64]:
    """Each half is judged by the other's directions, or a profile would vouch for itself."""
    coherence = np.ones(ratings.height)
    for half, own in enumerate(directions):
        users, squares = np.flatnonzero(halves != half), np.square(own).sum(axis=1)
        coherence[users] = _coherence(ratings.starts, ratings.columns, users, slots, own, squares)
    return coherence


def _item_directions(
    sample: SparseRows, items: NDArray[np.intp], support: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Directions (items, RANK) that are alike for items which the same people rate."""
    user_scales = np.repeat(np.maximum(sample.counts, 1) ** -0.5, sample.counts)
    pattern = scipy.sparse.csr_array(
        (user_scales, sample.columns, sample.starts), (sample.height, sample.width)
    )[:, items]
    item_scales = np.maximum(support, 1)[:, None] ** -0.25
    bands = (BANDS_PER_DOUBLING * np.log2(support + 1)).astype(np.intp)
    directions = np.random.default_rng(0).standard_normal((len(items), RANK))
    for _ in range(POWER_STEPS):
        product = item_scales * np.asarray(pattern.T @ (pattern @ (item_scales * directions)))
        directions = _orthonormal(_centred(product, bands))
    # Long directions are cut short, or a few hits would speak for a whole profile.
    lengths = np.linalg.norm(directions, axis=1, keepdims=True)
    longest = max(float(np.quantile(lengths, UNCUT_SHARE)), _NEGLIGIBLE)
    return _centred(directions / np.maximum(lengths, longest), bands)


def _centred(vectors: NDArray[np.float64], bands: NDArray[np.intp]) -> NDArray[np.float64]:
    """Equally popular items sum to zero, so that choosing only hits is not mistaken for a taste."""
    sums = np.stack([np.bincount(bands, column) for column in vectors.T], axis=1)
    centred: NDArray[np.float64] = vectors - sums[bands] / np.bincount(bands)[bands, None]
    return centred


def _orthonormal(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    """Columns beyond the rank become zero, where QR would make them up from rounding errors."""
    squares, rotation = np.linalg.eigh(vectors.T @ vectors)
    real = squares > _NEGLIGIBLE * max(squares[-1], _NEGLIGIBLE)
    basis: NDArray[np.float64] = vectors @ (rotation * real / np.sqrt(np.where(real, squares, 1)))
    return basis


@kernel
def _coherence(
    starts: Vector[np.int64],
    columns: Vector[np.int32],
    users: Vector[np.int64],
    slots: Vector[np.int32],
    directions: Matrix[np.float32],
    squares: Vector[np.float32],
) -> NDArray[np.float64]:
    coherence, total = np.ones(len(users)), np.zeros(RANK, np.float32)
    for row, user in enumerate(users):
        total[:] = 0
        apart = 0.0
        for item in columns[starts[user] : starts[user + 1]]:
            slot = slots[item]
            apart += squares[slot]
            for axis in range(directions.shape[1]):
                total[axis] += directions[slot, axis]
        if apart > 0:
            coherence[row] = (total * total).sum() / apart
    return coherence
