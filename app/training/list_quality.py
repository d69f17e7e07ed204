"""Grades lists against what a sample of users liked among their held-out items."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.data.splits import Split
from app.linalg.shards import even_shards, map_shards
from app.linalg.sparse import SparseRows
from app.linalg.topk import top_k_by_row
from app.models.affinity import SHORTLIST

Chance = Callable[[NDArray[np.int32], NDArray[np.int32]], NDArray[np.float64]]
Scorer = Callable[[NDArray[np.int32], NDArray[np.float32]], NDArray[np.float32]]

# Every user is scored against every item, so a large catalogue gets a smaller sample.
MIN_USERS, MAX_USERS, MAX_CELLS = 600, 3000, 100_000_000
BATCH_CELLS = 2_000_000
LENGTH = 10
DISCOUNTS = 1 / np.log2(np.arange(LENGTH) + 2)


@dataclass(frozen=True)
class ValidationUsers:
    """The users that lists are tuned on and graded by. Row p of `train` holds the training ratings of
    `users[p]`, and of `relevant` a 1 for each held-out item they liked. `unrated` lists the items that
    nobody rated in training, which count for nothing."""

    users: NDArray[np.int32]
    train: SparseRows
    relevant: SparseRows
    unrated: NDArray[np.intp]
    chance: Chance | None

    def take(self, rows: NDArray[np.intp]) -> "ValidationUsers":
        """Some of these users."""
        return ValidationUsers(
            self.users[rows], self.train.take(rows), self.relevant.take(rows), self.unrated, self.chance
        )

    def batches(self) -> Iterator["ValidationUsers"]:
        """Parts small enough to hold a score for every item."""
        size = max(BATCH_CELLS // self.train.width, 8)
        for first in range(0, len(self.users), size):
            yield self.take(np.arange(first, min(first + size, len(self.users))))

    def scores(self, scorer: Scorer) -> NDArray[np.float32]:
        """Every user's score of every item, with −∞ for what may not be shown."""
        train = self.train
        scores = np.empty((train.height, train.width), np.float32)

        def score(first: int, stop: int) -> None:
            for row in range(first, stop):
                scores[row] = scorer(*train.row(row))

        map_shards(score, even_shards(train.height, train.width))
        scores[train.entry_rows(), train.columns] = -np.inf
        scores[:, self.unrated] = -np.inf
        return scores

    def chances(self, rows: NDArray[np.intp], items: NDArray[np.integer]) -> NDArray[np.float64]:
        """The chance of liking, for `rows` broadcast against `items`."""
        if self.chance is None:
            return np.ones(items.shape)
        users = np.broadcast_to(self.users[rows], items.shape)
        return self.chance(users.flatten(), items.astype(np.int32).ravel()).reshape(items.shape)

    def hits(self, items: NDArray[np.integer]) -> NDArray[np.bool_]:
        """Which of each user's `items` (users, k) they relevant. Item −1 is never relevant."""
        relevant, stride = self.relevant, self.relevant.width + 1
        cells = (relevant.entry_rows() * np.int64(stride) + relevant.columns)[relevant.values > 0]
        asked = np.arange(len(items))[:, None] * stride + items
        found: NDArray[np.bool_] = cells.take(np.searchsorted(cells, asked), mode="clip") == asked
        return found


def draw_users(split: Split, like_threshold: float | None, chance: Chance | None) -> ValidationUsers:
    """A seeded sample, in random order, of the users with training ratings and a liked held-out item."""
    train, held = split.train, split.held
    rated = train.column_counts() > 0
    liked = rated[held.columns]
    if like_threshold is not None:
        liked &= held.values >= like_threshold
    relevant = held.with_values(liked)
    eligible = np.flatnonzero((relevant.row_sums() > 0) & (train.counts > 0))
    size = np.clip(MAX_CELLS // train.width, MIN_USERS, MAX_USERS)
    users = np.random.default_rng(0).permutation(eligible)[:size].astype(np.int32)
    return ValidationUsers(users, train.take(users), relevant.take(users), np.flatnonzero(~rated), chance)


@dataclass(frozen=True)
class ListQuality:
    """How good lists of ten are: means over `users`. `coverage` is the share of rated items shown to any
    of them."""

    ndcg: float
    recall: float
    coverage: float
    users: int


def top_lists(sample: ValidationUsers, scorer: Scorer, chance_power: float) -> NDArray[np.int32]:
    """Each user's most relevant items, best first: (users, LENGTH), with −1 where items ran out."""
    lists = [np.empty((0, LENGTH), np.int32)]
    for batch in sample.batches():
        items, affinities = top_k_by_row(batch.scores(scorer), SHORTLIST)
        chances = batch.chances(np.arange(len(items))[:, None], np.maximum(items, 0))
        relevances = np.where(items < 0, -1, np.maximum(affinities, 0) * chances**chance_power)
        lists.append(np.take_along_axis(items, np.argsort(-relevances, kind="stable")[:, :LENGTH], 1))
    return np.concatenate(lists)


def grade(sample: ValidationUsers, lists: NDArray[np.int32]) -> ListQuality:
    """Grade each user's list against what they liked."""
    hits, relevant = sample.hits(lists), sample.relevant.row_sums().astype(np.intp)
    ideal = np.cumsum(DISCOUNTS)[np.minimum(relevant, LENGTH) - 1]
    return ListQuality(
        ndcg=float(np.mean(hits @ DISCOUNTS / ideal)),
        recall=float(np.mean(hits.sum(axis=1) / relevant)),
        coverage=len(np.unique(lists[lists >= 0])) / (sample.train.width - len(sample.unrated)),
        users=len(lists),
    )


def grade_popularity(sample: ValidationUsers, raters: NDArray[np.int64]) -> ListQuality:
    """The baseline: everyone gets the most rated items that they have not rated."""
    scores = raters.astype(np.float32)
    return grade(sample, top_lists(sample, lambda *_: scores, chance_power=0))
