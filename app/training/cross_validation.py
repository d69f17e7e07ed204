"""K-fold cross-validation of the whole fit. Each fold's automatic choices are made without it."""

from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

from app.data.interactions import Interactions, TrainingData
from app.data.splits import Split, split_into_folds
from app.models.model import Model
from app.training.fit import fit
from app.training.list_quality import ListQuality, draw_users, grade, grade_popularity, top_lists
from app.training.options import FitOptions
from app.training.validate import Quality, cold_share, grade_ratings


def cross_validate(
    data: TrainingData,
    options: FitOptions,
    folds: int,
    seed: int = 0,
    begin_stage: Callable[[int, str], None] = lambda *_: None,
) -> list[Quality]:
    """Each fold's grades. A fit is shown the table's shape and the other folds' ratings, and nothing else."""
    grades = []
    for fold, split in enumerate(split_into_folds(options.matrix(data.interactions), folds, seed)):
        model, _ = fit(
            replace(data, interactions=Interactions.of_matrix(split.train)),
            options,
            partial(begin_stage, fold),
        )
        begin_stage(fold, "grading")
        grades.append(_grade(model, split, options))
    return grades


def mean_quality(grades: Sequence[Quality]) -> Quality:
    """The grades of all folds together. Counts add up. Every other figure is the mean over the folds that
    have it."""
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


def _grade(model: Model, split: Split, options: FitOptions) -> Quality:
    errors = baseline = None
    if rated := model.ratings:
        errors, baseline = grade_ratings(split, rated.imputer, rated.user_factors, options.scale)
    lists, popularity = _grade_lists(model, split)
    return Quality(len(split.held.values), cold_share(split), errors, baseline, lists, popularity)


def _grade_lists(model: Model, split: Split) -> tuple[ListQuality | None, ListQuality | None]:
    threshold, chance = model.popularity.like_threshold, None
    if model.ratings and threshold is not None:
        chance = partial(model.ratings.imputer.chance, model.ratings.user_factors, threshold=threshold)
    sample = draw_users(split, threshold, chance)
    if not len(sample.users):
        return None, None
    personal = top_lists(sample, model.affinity.of_user, model.affinity.chance_power)
    return grade(sample, personal), grade_popularity(sample, model.popularity.support)
