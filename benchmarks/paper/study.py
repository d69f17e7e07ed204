"""The experiments on one set of ratings: the set itself, a random projection, and random matrices."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from benchmarks.paper.curves import Curves, or_nan
from rankwise.linalg.products import times
from rankwise.linalg.sparse import SparseRows
from rankwise.models.neighbors.precision.triplets import tally_triplets

SEED = 0
PAPER_MAPE = (0.02, 0.04)
SPARSITIES = (0.25, 0.5, 0.75, 0.9, 0.95, 0.99)
# A whole spectrum costs the cube of its length, and each set has several random matrices.
MAX_WHOLE_RANK = 4_000
MAX_WHOLE_RANDOM_RANK = 1_000
MAX_RANDOM_RATINGS = 6_000_000


@dataclass(frozen=True)
class Study:
    name: str
    ratings: SparseRows
    curves: Curves
    projected: NDArray[np.float64]
    """The precision among users of a Gaussian random projection to each rank."""
    random_by_sparsity: dict[float, Curves]

    @property
    def sparsity(self) -> float:
        return 1 - len(self.ratings.values) / (self.ratings.height * self.ratings.width)


def study_ratings(name: str, ratings: SparseRows) -> Study:
    curves = Curves.measure(ratings, MAX_WHOLE_RANK)
    random_by_sparsity = {
        sparsity: Curves.measure(_random_like(ratings, sparsity), MAX_WHOLE_RANDOM_RANK)
        for sparsity in SPARSITIES
        if (1 - sparsity) * ratings.height * ratings.width <= MAX_RANDOM_RATINGS
    }
    return Study(name, ratings, curves, _projected_precision(ratings, len(curves.ranks)), random_by_sparsity)


def _projected_precision(ratings: SparseRows, ranks: int) -> NDArray[np.float64]:
    """The first r columns of a Gaussian matrix are one too, so a single product serves every rank."""
    directions = np.random.default_rng(SEED).standard_normal((ratings.width, ranks), np.float32)
    return or_nan(tally_triplets(ratings, times(ratings, directions)).precision(), ranks)


def _random_like(ratings: SparseRows, sparsity: float) -> SparseRows:
    """The same shape, with cells filled independently by draws from the real ratings."""
    random = np.random.default_rng(SEED)
    shape = ratings.height, ratings.width
    rows, columns = np.nonzero(random.random(shape, np.float32) >= sparsity)
    return SparseRows.from_entries(rows, columns, random.choice(ratings.values, len(rows)), shape)
