"""Grades lists against what held-out users liked."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.compute.leaders import leaders
from app.model.lists.panel import Panel, Scorer
from app.model.lists.relevance import relevance

LENGTH = 10
DISCOUNTS = 1 / np.log2(np.arange(LENGTH) + 2)


@dataclass(frozen=True)
class ListQuality:
    """Means over `users` at LENGTH. `coverage` is the share of rated items shown to any of them."""

    ndcg: float
    recall: float
    coverage: float
    users: int


def top_lists(panel: Panel, scorer: Scorer, chance_power: float) -> NDArray[np.int32]:
    """Each user's most relevant items, best first: (users, LENGTH), with −1 where items ran out."""
    lists = [np.empty((0, LENGTH), np.int32)]
    for batch in panel.batches():
        scores = batch.scores(scorer)
        if batch.chance is not None and chance_power:
            _apply_chances(batch, scores, chance_power)
        lists.append(leaders(scores, LENGTH)[0])
    return np.concatenate(lists)


def grade(panel: Panel, lists: NDArray[np.int32]) -> ListQuality:
    hits, wanted = panel.hits(lists), panel.wanted.row_sums().astype(np.intp)
    ideal = np.cumsum(DISCOUNTS)[np.minimum(wanted, LENGTH) - 1]
    return ListQuality(
        ndcg=float(np.mean(hits @ DISCOUNTS / ideal)),
        recall=float(np.mean(hits.sum(axis=1) / wanted)),
        coverage=len(np.unique(lists[lists >= 0])) / (panel.seen.width - len(panel.unrated)),
        users=len(lists),
    )


def grade_popularity(panel: Panel, raters: NDArray[np.int64]) -> ListQuality:
    """The baseline: everyone gets the most rated items that they have not rated."""
    scores = raters.astype(np.float32)
    return grade(panel, top_lists(panel, lambda *_: scores, chance_power=0))


def _apply_chances(panel: Panel, scores: NDArray[np.float32], chance_power: float) -> None:
    """Turn affinity into relevance wherever it could reach the list. Any LENGTH items set a floor, and
    an item whose affinity is below it cannot rise."""
    items, affinities = leaders(scores, 2 * LENGTH)
    chances = panel.chances(np.arange(len(scores))[:, None], np.maximum(items, 0))
    floors = np.sort(relevance(affinities.ravel(), chances.ravel(), chance_power).reshape(items.shape))[
        :, -LENGTH, None
    ]
    rows, columns = np.divmod(np.flatnonzero(scores >= floors), scores.shape[1])
    scores[rows, columns] = relevance(scores[rows, columns], panel.chances(rows, columns), chance_power)
