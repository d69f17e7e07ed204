"""Chooses the affinity on held-out ratings, and fits it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.holdout import Holdout
from app.model.lists.affinity import Affinity
from app.model.lists.quality import ListQuality
from app.model.lists.relevance import relevance
from app.model.pattern import Pattern
from app.model.sparse import SparseRows

Chance = Callable[[NDArray[np.int32], NDArray[np.int32]], NDArray[np.floating]]


@dataclass(frozen=True)
class ListChoice:
    knee: int = 11
    chance_power: float = 1.0


@dataclass(frozen=True)
class ListTrial:
    choice: ListChoice
    quality: ListQuality | None
    popularity: ListQuality | None


def tune_affinity(
    holdout: Holdout, pattern: Pattern, like_threshold: float | None, chance: Chance | None
) -> ListTrial:
    train, held = holdout.train, holdout.held
    liked = held.with_values(held.values >= (-np.inf if like_threshold is None else like_threshold))
    users = np.flatnonzero((liked.row_sums() > 0) & (train.counts > 0))
    if not len(users):
        return ListTrial(ListChoice(), None, None)
    users = np.random.default_rng(0).permutation(users)[:200]
    affinity = fit_affinity(train, pattern, like_threshold, None)
    everything = np.arange(train.width, dtype=np.int32)
    discounts = 1 / np.log2(np.arange(10) + 2)

    def personal(user: int, row: SparseRows) -> NDArray[np.float32]:
        chances = 1.0 if chance is None else chance(np.full_like(everything, user), everything)
        return relevance(affinity.of_user(row.columns, row.values), chances, affinity.chance_power)

    def grade(score: Callable[[int, SparseRows], NDArray[np.float32]]) -> ListQuality:
        gains, recalls, shown = [], [], set()
        for user in users:
            row, wanted = train.take([user]), liked.take([user]).to_dense()[0]
            scores = score(user, row)
            scores[row.columns] = -np.inf
            top = np.argsort(-scores)[:10]
            gains.append(wanted[top] @ discounts[: len(top)] / discounts[: int(wanted.sum())].sum())
            recalls.append(wanted[top].sum() / wanted.sum())
            shown.update(top)
        return ListQuality(
            float(np.mean(gains)), float(np.mean(recalls)), len(shown) / train.width, len(users)
        )

    counts = train.column_counts()
    return ListTrial(ListChoice(), grade(personal), grade(lambda *_: counts.astype(np.float32)))


def fit_affinity(
    ratings: SparseRows, pattern: Pattern, like_threshold: float | None, choice: ListChoice | None
) -> Affinity:
    choice = choice or ListChoice()
    squares, scales = pattern.svd.values**2, pattern.item_scales[:, None]
    gains = squares / np.maximum(squares + squares[: choice.knee].min(initial=1e30), 1e-30)
    right = pattern.svd.right
    return Affinity((right * scales * gains).astype(np.float32), right / scales, choice.chance_power)
