"""Validation: fits on part of a log, which are tuned and graded on the rest.

Each model holds out part of the rows that it learns from, and is fitted from a cold start on the others. So
no event shapes the rating model.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rankwise.data.events import ratings_of
from rankwise.data.interactions import InteractionLog
from rankwise.data.splits import Split, hold_out
from rankwise.models.interaction_svd import InteractionSvd, fit_interaction_svd
from rankwise.models.lists.ranker import Ranker
from rankwise.models.lists.scorer import Liking
from rankwise.models.lists.type_weights import TypeWeights, default_type_weights, learn_type_weights, types_in
from rankwise.models.ratings.bayesian.model import Bayesian
from rankwise.models.ratings.imputer import Imputer
from rankwise.training.examples import Examples, draw_examples
from rankwise.training.imputation import TunedImputer, fit_imputer, tune_imputer
from rankwise.training.lists import fit_list_svd, fit_lists
from rankwise.training.options import FitOptions
from rankwise.training.quality import Quality, grade_ratings
from rankwise.training.ranking import ListGrades, grade_lists, tune_ranker

# The ranker also learns from up to FURTHER_SPLITS more splits, of FURTHER_ROWS rows in all, until it has
# enough examples. A table smaller than FURTHER_FROM gains too little for the time.
FURTHER_SPLITS = 4
FURTHER_ROWS = 2_000_000
FURTHER_FROM = 30_000
ENOUGH_EXAMPLES = 12_000


@dataclass(frozen=True)
class Tuning:
    """What a fit takes from validation. None is the default."""

    ratings: TunedImputer | None = None
    ranker: Ranker | None = None
    ordered: bool = False
    """Whether lists follow the order of the timestamps."""
    type_weights: TypeWeights | None = None
    """None if there was only one type to learn from."""


@dataclass(frozen=True)
class Validation:
    """What was tuned on the held-out part, and how well it did there."""

    tuning: Tuning
    quality: Quality

    @property
    def chosen(self) -> dict[str, Any]:
        """The automatic choices, as a model's summary shows them."""
        ratings, tuning = None, self.tuning
        if tuning.ratings:
            imputer = tuning.ratings.imputer
            drift = imputer.model.drift_weight if isinstance(imputer.model, Bayesian) else 0.0
            ratings = {"method": imputer.method, "rank": imputer.rank, "drift_weight": drift}
        type_weights = tuning.type_weights and tuning.type_weights._asdict()
        lists = {"ordered": tuning.ordered, "ranker": tuning.ranker is not None, "worth": type_weights}
        return {"ratings": ratings, "lists": lists}


@dataclass
class _Trial:
    """A split, and what has been fitted on its training part, which the models share if they share the
    split."""

    split: Split
    imputer: Imputer | None = None

    @cached_property
    def svd(self) -> InteractionSvd:
        """The SVD in which all types of entry count alike."""
        return fit_interaction_svd(self.split.train.matrix())


def validate(
    log: InteractionLog, options: FitOptions, begin_stage: Callable[[str], None]
) -> Validation | None:
    """Tune and grade on part of a log. None if it is too small to hold any out."""
    usable = options.usable(log)
    feedback = options.feedback(usable)
    list_split = hold_out(usable)
    rating_split = list_split if feedback is usable else hold_out(feedback)
    if not list_split:
        return None
    return validate_on(list_split, rating_split, options, begin_stage)


def validate_on(
    list_split: Split, rating_split: Split | None, options: FitOptions, begin_stage: Callable[[str], None]
) -> Validation:
    """Tune and grade the lists on one split, and the rating model on another or the same."""
    begin_stage("validation_svd")
    list_trial = _Trial(list_split)
    tuned = None
    errors = None
    if rating_split and not options.events:
        rating_trial = list_trial if rating_split is list_split else _Trial(rating_split)
        svd = rating_trial.svd
        begin_stage("validation_ratings")
        tuned = tune_imputer(rating_split, svd, options.imputer)
        errors = grade_ratings(rating_split, tuned.imputer, options.scale, calibrated_here=True)
        rating_trial.imputer = tuned.imputer
        del rating_trial, svd

    begin_stage("validation_lists")
    tuning, grades = _tune_lists(list_trial, tuned, options, begin_stage)
    return Validation(replace(tuning, ratings=tuned), Quality.on(list_split, errors, grades))


def _tune_lists(
    trial: _Trial, tuned: TunedImputer | None, options: FitOptions, begin_stage: Callable[[str], None]
) -> tuple[Tuning, ListGrades]:
    split = trial.split
    ordered = split.kind == "time"
    learnt_weights = learn_type_weights(split, trial.svd) if len(types_in(split.train)) > 1 else None
    type_weights = learnt_weights or default_type_weights(split.train)
    threshold = options.threshold_for(options.feedback(split.train))

    def examples_of(trial: _Trial) -> Examples | None:
        train = trial.split.train
        svd = fit_list_svd(train, type_weights) if learnt_weights else trial.svd
        model = fit_lists(train, svd, threshold, type_weights, ordered=ordered)
        liking = _liking(trial, tuned, options, threshold)
        return draw_examples(trial.split, model, liking, threshold, to_learn=True)

    graded = examples_of(trial)
    if not graded:
        return Tuning(ordered=ordered, type_weights=learnt_weights), ListGrades()

    begin_stage("ranker")
    parts = [graded]
    for further in _further_splits(split):
        if sum(len(part.items) for part in parts) >= ENOUGH_EXAMPLES:
            break
        more = examples_of(_Trial(further))
        if more:
            parts.append(more)
    ranker, lists = tune_ranker(Examples.joined(parts))
    return Tuning(ranker=ranker, ordered=ordered, type_weights=learnt_weights), grade_lists(
        split, graded, lists
    )


def _liking(
    trial: _Trial, tuned: TunedImputer | None, options: FitOptions, threshold: float | None
) -> Liking | None:
    """The chances of liking, from a rating model that has seen only the trial's training part."""
    train = trial.split.train
    ratings = ratings_of(train)
    if threshold is None or not ratings.size:
        return None
    table = ratings.matrix()
    if not trial.imputer:
        svd = trial.svd if ratings is train else fit_interaction_svd(table)
        # From a cold start, since the tuned one may have seen what is now held out.
        trial.imputer = fit_imputer(table, svd, options.imputer, tuned and replace(tuned, start=None))
    return Liking.of(trial.imputer, threshold, table.column_counts(), train.width)


def _further_splits(split: Split) -> Iterator[Split]:
    """More splits within the training part, since one gives a small table's ranker too few examples."""
    size = split.train.size
    count = min(FURTHER_SPLITS, FURTHER_ROWS // size) if size >= FURTHER_FROM else 0
    log = split.train
    for seed in range(1, count + 1):
        further = hold_out(log, seed=seed)
        if not further or further.kind != split.kind:
            return
        yield further
        if split.kind == "time":
            log = further.train
