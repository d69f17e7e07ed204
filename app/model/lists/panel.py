"""The held-out users that lists are tuned on and graded by."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.compute.blocks import even_blocks, map_blocks
from app.model.holdout import Holdout
from app.model.matrices.sparse import SparseRows

Chance = Callable[[NDArray[np.int32], NDArray[np.int32]], NDArray[np.float64]]
Scorer = Callable[[NDArray[np.int32], NDArray[np.float32]], NDArray[np.float32]]

# Every user is scored against every item, so a large catalogue gets a smaller panel.
MIN_USERS, MAX_USERS, MAX_CELLS = 600, 3000, 100_000_000
BATCH_CELLS = 2_000_000


@dataclass(frozen=True)
class Panel:
    """Row p of `seen` holds the training ratings of `users[p]`, and of `wanted` a 1 for each held-out
    item they liked. `unrated` lists the items that nobody rated in training, which count for nothing."""

    users: NDArray[np.int32]
    seen: SparseRows
    wanted: SparseRows
    unrated: NDArray[np.intp]
    chance: Chance | None

    def take(self, rows: NDArray[np.intp]) -> "Panel":
        return Panel(
            self.users[rows], self.seen.take(rows), self.wanted.take(rows), self.unrated, self.chance
        )

    def batches(self) -> Iterator["Panel"]:
        """Parts small enough to hold a score for every item."""
        size = max(BATCH_CELLS // self.seen.width, 8)
        for first in range(0, len(self.users), size):
            yield self.take(np.arange(first, min(first + size, len(self.users))))

    def scores(self, scorer: Scorer) -> NDArray[np.float32]:
        """(users, n_items), with −∞ for what may not be shown."""
        seen = self.seen
        scores = np.empty((seen.height, seen.width), np.float32)

        def score(first: int, stop: int) -> None:
            for row in range(first, stop):
                scores[row] = scorer(*seen.row(row))

        map_blocks(score, even_blocks(seen.height, seen.width))
        scores[seen.entry_rows(), seen.columns] = -np.inf
        scores[:, self.unrated] = -np.inf
        return scores

    def chances(self, rows: NDArray[np.intp], items: NDArray[np.integer]) -> NDArray[np.float64]:
        """The chance of liking, for `rows` broadcast against `items`."""
        if self.chance is None:
            return np.ones(items.shape)
        users = np.broadcast_to(self.users[rows], items.shape)
        return self.chance(users.flatten(), items.astype(np.int32).ravel()).reshape(items.shape)

    def hits(self, items: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Which of each user's `items` (users, k) they wanted. Item −1 is never wanted."""
        wanted, stride = self.wanted, self.wanted.width + 1
        cells = (wanted.entry_rows() * np.int64(stride) + wanted.columns)[wanted.values > 0]
        asked = np.arange(len(items))[:, None] * stride + items
        found: NDArray[np.bool_] = cells.take(np.searchsorted(cells, asked), mode="clip") == asked
        return found


def draw_panel(holdout: Holdout, like_threshold: float | None, chance: Chance | None) -> Panel:
    """A seeded sample, in random order, of the users with training ratings and a liked held-out item."""
    train, held = holdout.train, holdout.held
    rated = train.column_counts() > 0
    liked = rated[held.columns]
    if like_threshold is not None:
        liked &= held.values >= like_threshold
    wanted = held.with_values(liked)
    eligible = np.flatnonzero((wanted.row_sums() > 0) & (train.counts > 0))
    size = np.clip(MAX_CELLS // train.width, MIN_USERS, MAX_USERS)
    users = np.random.default_rng(0).permutation(eligible)[:size].astype(np.int32)
    return Panel(users, train.take(users), wanted.take(users), np.flatnonzero(~rated), chance)
