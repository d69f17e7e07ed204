"""K-fold cross-validation of the whole fit. Each fold's automatic choices are made without it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.model.evaluation import cold_share, grade_ratings
from app.model.fit import Model, fit
from app.model.holdout import Holdout
from app.model.lists.panel import draw_panel
from app.model.lists.quality import ListQuality, grade, grade_popularity, top_lists
from app.model.matrices.sparse import SparseRows
from app.model.rehearsal import Quality
from app.model.table import FitOptions, Table


def cross_validate(
    table: Table,
    options: FitOptions,
    folds: int,
    seed: int = 0,
    begin_stage: Callable[[int, str], None] = lambda *_: None,
) -> list[Quality]:
    """Each fold's grades. A fit is shown the table's shape and the other folds' ratings, and nothing else."""
    grades = []
    for fold, holdout in enumerate(split_into_folds(options.learnable(table.ratings), folds, seed)):
        model, _ = fit(replace(table, ratings=holdout.train), options, partial(begin_stage, fold))
        begin_stage(fold, "grading")
        grades.append(_grade(model, holdout, options))
    return grades


def split_into_folds(ratings: SparseRows, folds: int, seed: int) -> Iterator[Holdout]:
    """Every rating is held out exactly once, and folds differ in size by one at most."""
    fold_of = np.random.default_rng(seed).permutation(len(ratings.values)) % folds
    rows, shape = ratings.entry_rows(), (ratings.height, ratings.width)

    def part(chosen: NDArray[np.bool_]) -> SparseRows:
        return SparseRows.from_entries(rows[chosen], ratings.columns[chosen], ratings.values[chosen], shape)

    return (Holdout(part(fold_of != fold), part(fold_of == fold)) for fold in range(folds))


def mean_quality(grades: Sequence[Quality]) -> Quality:
    """Counts add up. Every other figure is the mean over the folds that have it."""
    mean: Quality = _combined(grades)
    return mean


def _combined(values: Sequence[Any]) -> Any:
    known = [value for value in values if value is not None]
    if not known:
        return None
    first = known[0]
    if is_dataclass(first) and not isinstance(first, type):
        return replace(
            first, **{f.name: _combined([getattr(v, f.name) for v in known]) for f in fields(first)}
        )
    return sum(known) if isinstance(first, int) else fmean(known)


def _grade(model: Model, holdout: Holdout, options: FitOptions) -> Quality:
    errors = baseline = None
    if rated := model.ratings:
        errors, baseline = grade_ratings(holdout, rated.imputer, rated.tastes, options.scale)
    lists, popularity = _grade_lists(model, holdout)
    return Quality(len(holdout.held.values), cold_share(holdout), errors, baseline, lists, popularity)


def _grade_lists(model: Model, holdout: Holdout) -> tuple[ListQuality | None, ListQuality | None]:
    threshold, chance = model.popularity.like_threshold, None
    if model.ratings and threshold is not None:
        chance = partial(model.ratings.imputer.chance, model.ratings.tastes, threshold=threshold)
    panel = draw_panel(holdout, threshold, chance)
    if not len(panel.users):
        return None, None
    personal = top_lists(panel, model.affinity.of_user, model.affinity.chance_power)
    return grade(panel, personal), grade_popularity(panel, model.popularity.support)
