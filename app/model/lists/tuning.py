"""Chooses the affinity on held-out ratings, and fits it."""

from dataclasses import dataclass

import numpy as np

from app.model.compute.blocks import single_threaded_blas
from app.model.holdout import Holdout
from app.model.lists.affinity import Affinity
from app.model.lists.choice import DEFAULT, ListChoice
from app.model.lists.ingredients import gather_ingredients
from app.model.lists.learning import learn_choice
from app.model.lists.panel import Chance, draw_panel
from app.model.lists.quality import ListQuality, grade, grade_popularity, top_lists
from app.model.lists.shortlists import draw_shortlists
from app.model.matrices.sparse import SparseRows
from app.model.pattern import Pattern


@dataclass(frozen=True)
class ListTrial:
    """The grades are None if no held-out user liked anything."""

    choice: ListChoice
    quality: ListQuality | None
    popularity: ListQuality | None


def tune_affinity(
    holdout: Holdout, pattern: Pattern, like_threshold: float | None, chance: Chance | None
) -> ListTrial:
    """`pattern` and `chance` come from the training part alone. Each half of the panel is graded under
    the choice learnt from the other half, and the mean of the two choices is kept."""
    panel = draw_panel(holdout, like_threshold, chance)
    if not len(panel.users):
        return ListTrial(DEFAULT, None, None)
    with single_threaded_blas():
        ingredients = gather_ingredients(holdout.train, pattern, events=like_threshold is None)
        halves = [panel.take(rows) for rows in np.array_split(np.arange(len(panel.users)), 2)]
        choices = [learn_choice(draw_shortlists(half, ingredients)) for half in halves]
        lists = [
            top_lists(half, ingredients.blend(choice).of_user, choice.chance_power)
            for half, choice in zip(halves, reversed(choices), strict=True)
        ]
    return ListTrial(
        ListChoice.from_vector(np.mean([choice.to_vector() for choice in choices], axis=0)),
        grade(panel, np.concatenate(lists)),
        grade_popularity(panel, holdout.train.column_counts()),
    )


def fit_affinity(
    ratings: SparseRows, pattern: Pattern, like_threshold: float | None, choice: ListChoice | None
) -> Affinity:
    """`pattern` is that of `ratings`. With no choice, the defaults."""
    return gather_ingredients(ratings, pattern, events=like_threshold is None).blend(choice or DEFAULT)
