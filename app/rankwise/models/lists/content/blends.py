"""Cold items as blends of the fitted items that are most like them in content."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import NDArray

from rankwise.models.lists.content.similarity import Similarity

# The more items are cold, the fewer examples each is compared with, and the fewer neighbours it keeps, so
# that placing them all stays quick and small. These are the budgets for all of them, and the bounds for each.
COMPARISONS, MIN_EXAMPLES = 2**27, 2048
LINKS, MIN_NEIGHBORS, MAX_NEIGHBORS = 2**18, 16, 128
# A neighbour's weight is the square of its cosine less BACKGROUND times the last neighbour's. SHRINKAGE is
# added to their total, so that an item that is like nothing gets little of anything.
BACKGROUND, SHRINKAGE = 0.7, 0.02
# A blend is only a guess, and at full weight it crowds out items that are known to be better.
TRUST = 0.5
# A new item shifts the terms' weights a little. Up to this many comparisons, all blends are then made again.
CHEAP_COMPARISONS = 2**22


@dataclass(frozen=True)
class Blends:
    """The fitted items that each cold item stands for."""

    keys: NDArray[np.int32]
    """(cold,)."""
    rows: NDArray[np.int32]
    """(cold, neighbours): rows of the model, nearest first."""
    weights: NDArray[np.float32]
    """(cold, neighbours). Each item's sum to less than TRUST, and are 0 where its neighbours run out."""
    width: int
    """The number of the model's rows."""
    examples: NDArray[np.int32]
    """The rows that were searched."""
    versions: NDArray[np.int32]
    """Those of the content that was searched."""

    @cached_property
    def matrix(self) -> "scipy.sparse.csr_array":
        """The weights as (cold, rows of the model)."""
        used = self.weights > 0
        starts = np.append(0, np.cumsum(used.sum(axis=1))).astype(np.int32)
        return scipy.sparse.csr_array(
            (self.weights[used], self.rows[used], starts), shape=(len(self.keys), self.width)
        )


def fit_blends(
    similarity: Similarity,
    cold: NDArray[np.int32],
    fitted: NDArray[np.int32],
    support: NDArray[np.int64],
    earlier: Blends | None = None,
) -> Blends:
    """The blends of the items with the keys `cold`. `fitted` is the key of each of the model's rows, and
    `support` its number of users, or 0 for a row that may not be used. The same model's `earlier` blends are
    kept if no content has changed since, or if items were only added and there are many blends."""
    wanted, versions = similarity.described[cold], similarity.versions
    # Budgets are halved in steps, so that one more cold item seldom changes the others' blends.
    halvings = int(np.count_nonzero(wanted)).bit_length()
    examples = _examples(support * similarity.described[fitted], max(COMPARISONS >> halvings, MIN_EXAMPLES))
    count = min(max(LINKS >> halvings, MIN_NEIGHBORS), MAX_NEIGHBORS) if halvings else 0
    rows, weights = np.zeros((len(cold), count), np.int32), np.zeros((len(cold), count), np.float32)
    is_costly = np.count_nonzero(wanted) * len(examples) > CHEAP_COMPARISONS
    if (
        earlier
        and earlier.rows.shape[1] == count
        and np.array_equal(earlier.examples, examples)
        and np.array_equal(earlier.versions, versions[: len(earlier.versions)])
        and (is_costly or not similarity.described[len(earlier.versions) :].any())
    ):
        if np.array_equal(cold, earlier.keys):
            return earlier
        _, now, then = np.intersect1d(cold, earlier.keys, assume_unique=True, return_indices=True)
        rows[now], weights[now], wanted[now] = earlier.rows[then], earlier.weights[then], False
    if len(examples) and wanted.any():
        found, cosines = similarity.nearest(cold[wanted], fitted[examples], count)
        powers = (cosines - BACKGROUND * cosines[:, -1:]) ** 2
        rows[wanted] = examples[found]
        weights[wanted] = TRUST * powers / (powers.sum(axis=1)[:, None] + SHRINKAGE)
    return Blends(cold, rows, weights, len(support), examples, versions)


def _examples(support: NDArray[np.int64], most: int) -> NDArray[np.int32]:
    """The rows with the most users. They are shuffled, since ties go to the earlier, and an item that has
    only a common tag should stand for that tag's typical items, not for its hits."""
    rows = np.sort(np.argsort(-support, kind="stable")[: min(most, int(np.count_nonzero(support)))])
    return np.random.default_rng(0).permutation(rows).astype(np.int32)
