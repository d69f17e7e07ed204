"""Cross-validation of the whole fit, at random or forward in time. No fold shapes its own model."""

from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

from rankwise.data.events import only_ratings
from rankwise.data.interactions import InteractionLog, TrainingData
from rankwise.data.splits import Split, SplitKind, random_folds, time_folds
from rankwise.models.lists.scorer import Liking
from rankwise.models.model import Model
from rankwise.training.examples import draw_examples
from rankwise.training.fit import fit
from rankwise.training.options import FitOptions
from rankwise.training.quality import Quality, grade_ratings
from rankwise.training.ranking import ListGrades, grade_lists, top_lists


def cross_validate(
    data: TrainingData[InteractionLog],
    options: FitOptions,
    folds: int,
    seed: int = 0,
    begin_stage: Callable[[int, str], None] = lambda *_: None,
    kind: SplitKind = "random",
) -> list[Quality]:
    """Each fold's grades. A fit is shown the table's shape and its training part, and nothing else."""
    grades, split_into = [], time_folds if kind == "time" else random_folds
    for fold, split in enumerate(split_into(options.usable(data.interactions), folds, seed)):
        model, _ = fit(replace(data, interactions=split.train), options, partial(begin_stage, fold))
        begin_stage(fold, "grading")
        grades.append(grade_model(model, split, options))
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
    if isinstance(first, str):
        return first
    return sum(known) if isinstance(first, int) else fmean(known)


def grade_model(model: Model, split: Split, options: FitOptions) -> Quality:
    """The grades of a fitted model on the cases of a split."""
    threshold = model.popularity.like_threshold
    liking = None
    errors = None
    if model.ratings and threshold is not None:
        liking = Liking.of(model.ratings.imputer, threshold, model.popularity.support, split.train.width)
        rated = _ratings_of_split(split, len(model.popularity.support))
        if rated.held.size:
            errors = grade_ratings(rated, model.ratings.imputer, options.scale)

    grades = ListGrades()
    examples = draw_examples(split, model.lists, liking, threshold, to_learn=False)
    if examples:
        grades = grade_lists(split, examples, top_lists(examples, model.lists.ranker))
    return Quality.on(split, errors, grades)


def _ratings_of_split(split: Split, rated_items: int) -> Split:
    """A split without its events. The rating model knows only the first `rated_items` items."""
    if "types" not in split.train.optional_columns:
        return split
    return replace(
        split,
        train=split.train.map(only_ratings, split.train.width),
        known=split.known.map(only_ratings, rated_items, width=rated_items),
        held=only_ratings(split.held, split.held.width),
    )
