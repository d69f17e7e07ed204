"""Tunes the affinity on held-out ratings, then fits it on all of them."""

from dataclasses import dataclass

import numpy as np

from app.data.splits import Split
from app.linalg.shards import single_threaded_blas
from app.linalg.sparse import SparseRows
from app.models.affinity import DEFAULT, Affinity, Hyperparameters
from app.models.interaction_svd import InteractionSvd
from app.training.components import fit_components
from app.training.hyperparameters import draw_shortlists, learn_hyperparameters
from app.training.list_quality import Chance, ListQuality, draw_users, grade, grade_popularity, top_lists


@dataclass(frozen=True)
class TunedLists:
    """The hyperparameters learnt, and their grades, which are None if no held-out user liked anything."""

    hyperparameters: Hyperparameters
    quality: ListQuality | None
    popularity: ListQuality | None


def tune_affinity(
    split: Split, svd: InteractionSvd, like_threshold: float | None, chance: Chance | None
) -> TunedLists:
    """Learn the hyperparameters. `svd` and `chance` come from the training part alone. Each half of the
    users is graded under what the other half taught, and the mean of the two is kept."""
    sample = draw_users(split, like_threshold, chance)
    if not len(sample.users):
        return TunedLists(DEFAULT, None, None)
    with single_threaded_blas():
        components = fit_components(split.train, svd, events=like_threshold is None)
        halves = [sample.take(rows) for rows in np.array_split(np.arange(len(sample.users)), 2)]
        learnt = [learn_hyperparameters(draw_shortlists(half, components)) for half in halves]
        lists = [
            top_lists(half, components.blend(hyperparameters).of_user, hyperparameters.chance_power)
            for half, hyperparameters in zip(halves, reversed(learnt), strict=True)
        ]
    return TunedLists(
        Hyperparameters.from_vector(
            np.mean([hyperparameters.to_vector() for hyperparameters in learnt], axis=0)
        ),
        grade(sample, np.concatenate(lists)),
        grade_popularity(sample, split.train.column_counts()),
    )


def fit_affinity(
    ratings: SparseRows,
    svd: InteractionSvd,
    like_threshold: float | None,
    hyperparameters: Hyperparameters | None,
) -> Affinity:
    """Fit the affinity on all the `ratings`, whose `svd` this is. With no hyperparameters, the defaults."""
    return fit_components(ratings, svd, events=like_threshold is None).blend(hyperparameters or DEFAULT)
