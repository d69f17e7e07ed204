"""Validation: a fit on part of the ratings, which is tuned and graded on the rest.

Everything here is computed from the training part alone, from a cold start.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import ABSENT, Log
from app.data.splits import Split, SplitKind, hold_out
from app.models.bayesian.model import Bayesian
from app.models.biases import predict_by_biases
from app.models.imputer import Imputer, Predicted, calibrate
from app.models.interaction_svd import InteractionSvd, fit_interaction_svd
from app.models.precision.report import Precision
from app.models.ranker import Ranker
from app.models.worth import Worth, default_worth, learn_worth, types_in
from app.training.imputation import TunedImputer, fit_imputer, held_cells, tune_imputer
from app.training.list_quality import ListQuality
from app.training.lists import fit_list_svd, fit_lists
from app.training.options import FitOptions
from app.training.ranking import ListGrades, grade_lists, tune_ranker
from app.training.shortlists import draw_shortlists

# The ranker also learns from up to this many further splits, of this many rows in all, until it has enough
# examples. A table smaller than FURTHER_FROM gains too little for the time.
FURTHER_SPLITS, FURTHER_ROWS, FURTHER_FROM, ENOUGH_EXAMPLES = 4, 2_000_000, 30_000, 12_000


@dataclass(frozen=True)
class RatingErrors:
    """How far predicted ratings are from held-out ones."""

    rmse: float
    mae: float
    interval_coverage: float | None
    """The share of ratings inside their 80% interval."""


def held_pairs(split: Split) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The case and item of each held rating. An item with no training rating is ABSENT, as it would be."""
    held = split.held.matrix()
    seen = split.train.matrix().column_counts()[held.columns] > 0
    return held.entry_rows(), np.where(seen, held.columns, ABSENT)


def grade_ratings(
    split: Split, imputer: Imputer, scale: tuple[float, float] | None, *, calibrated_here: bool = False
) -> tuple[RatingErrors, RatingErrors]:
    """The errors of the model and of the bias baseline, clipped as answers are."""
    (cases, items), truth = held_pairs(split), split.held.values
    factors, users, _ = held_cells(imputer, split)
    lowest, highest = scale or split.train.matrix().ends()
    bounds = float(lowest), float(highest)

    def errors(predicted: NDArray[np.float64], coverage: float | None = None) -> RatingErrors:
        misses = np.clip(predicted, *bounds) - truth
        return RatingErrors(float(np.sqrt(np.mean(misses**2))), float(np.mean(np.abs(misses))), coverage)

    predictions, coverage = imputer.predict(factors, users, items), None
    if calibrated_here:
        predictions = _calibrated_crosswise(*imputer.moments(factors, users, items), truth)
    if predictions.low is not None and predictions.high is not None:
        low, high = (np.clip(end, *bounds).astype(np.float32) for end in (predictions.low, predictions.high))
        coverage = float(np.mean((low <= truth) & (truth <= high)))
    baseline = predict_by_biases(split.train.matrix(), split.known.matrix(), cases, split.held.items)
    return errors(predictions.rating, coverage), errors(baseline)


def _calibrated_crosswise(
    ratings: NDArray[np.float64], spreads: NDArray[np.float64], truth: NDArray[np.float32]
) -> Predicted:
    """An interval always fits the ratings that set it, so each half gets the other half's."""
    misses, odd = (truth - ratings) / spreads, np.arange(len(truth)) % 2 == 1
    of_even, of_odd = calibrate(misses[~odd]), calibrate(misses[odd])
    low, high = np.where(odd, of_even.low, of_odd.low), np.where(odd, of_even.high, of_odd.high)
    return Predicted(ratings, ratings + low * spreads, ratings + high * spreads)


@dataclass(frozen=True)
class Quality:
    """A model's grades on held-out ratings, beside those of its baselines."""

    split: SplitKind
    """`time` if the newest ratings were held out, and `random` if a uniform sample was."""
    held_out: int
    """The number of ratings graded on."""
    cold_share: float
    """The share of them whose user or item had no earlier rating."""
    ratings: RatingErrors | None
    bias_baseline: RatingErrors | None
    lists: ListQuality | None
    popularity_baseline: ListQuality | None
    trending_baseline: ListQuality | None
    """Null for a random split."""

    @staticmethod
    def of(stored: dict[str, Any] | None) -> "Quality | None":
        """The figures that a model's summary holds."""
        if stored is None:
            return None
        kinds = dict.fromkeys(("ratings", "bias_baseline"), RatingErrors) | dict.fromkeys(
            ("lists", "popularity_baseline", "trending_baseline"), ListQuality
        )
        parts: dict[str, Any] = {name: stored[name] and kind(**stored[name]) for name, kind in kinds.items()}
        return Quality(**stored | parts)

    @staticmethod
    def on(split: Split, errors: tuple[RatingErrors, RatingErrors] | None, lists: ListGrades) -> "Quality":
        """The grades of ratings and of lists, with what is to be said of the split."""
        cases, items = held_pairs(split)
        cold = float(np.mean((items == ABSENT) | (split.known.counts[cases] == 0)))
        own, baseline = errors or (None, None)
        return Quality(
            split.kind, len(items), cold, own, baseline, lists.lists, lists.popularity, lists.trending
        )


@dataclass(frozen=True)
class Tuning:
    """What a fit takes from validation, or from the previous model. None is the default, or measured anew."""

    ratings: TunedImputer | None = None
    ranker: Ranker | None = None
    ordered: bool = False
    """Whether lists follow the order of the timestamps."""
    worth: Worth | None = None
    """None if there was only one type to learn from."""
    precision: Precision | None = None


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
        worth = tuning.worth and tuning.worth._asdict()
        lists = {"ordered": tuning.ordered, "ranker": tuning.ranker is not None, "worth": worth}
        return {"ratings": ratings, "lists": lists}


def validate(log: Log, options: FitOptions, begin_stage: Callable[[str], None]) -> Validation | None:
    """Tune and grade on part of a log. None if it is too small to hold any out."""
    split, mixed = hold_out(options.feedback(log)), options.is_mixed(log)
    validation = validate_on(split, options, begin_stage, lists=not mixed) if split else None
    if not (mixed and (split := hold_out(options.usable(log)))):
        return validation
    # No event may shape the rating model, so lists get a split of their own, which that model has seen.
    threshold = options.threshold_for(options.feedback(log).matrix())
    tuning, grades = _tune_lists(
        split, fit_interaction_svd(split.train.matrix()), None, options, threshold, begin_stage
    )
    quality = Quality.on(split, None, grades)
    if validation:
        tuning, rated = replace(tuning, ratings=validation.tuning.ratings), validation.quality
        quality = replace(quality, ratings=rated.ratings, bias_baseline=rated.bias_baseline)
    return Validation(tuning, quality)


def validate_on(
    split: Split, options: FitOptions, begin_stage: Callable[[str], None], *, lists: bool = True
) -> Validation:
    """Fit on the training part, and tune and grade on the held-out part."""
    begin_stage("validation_svd")
    train = split.train.matrix()
    svd, threshold = fit_interaction_svd(train), options.threshold_for(train)
    tuned, errors, tuning, grades = None, None, Tuning(), ListGrades()
    if threshold is not None:
        begin_stage("validation_ratings")
        tuned = tune_imputer(split, svd, options.imputer)
        errors = grade_ratings(split, tuned.imputer, options.scale, calibrated_here=True)
    if lists:
        tuning, grades = _tune_lists(split, svd, tuned, options, threshold, begin_stage)
    return Validation(replace(tuning, ratings=tuned), Quality.on(split, errors, grades))


def _tune_lists(
    split: Split,
    svd: InteractionSvd,
    tuned: TunedImputer | None,
    options: FitOptions,
    threshold: float | None,
    begin_stage: Callable[[str], None],
) -> tuple[Tuning, ListGrades]:
    begin_stage("validation_lists")
    ordered, worth = split.kind == "time", None
    if len(types_in(split.train)) > 1:
        worth = learn_worth(split, svd)
        svd = fit_list_svd(split.train, worth)
    model = fit_lists(split.train, svd, threshold, worth or default_worth(split.train), ordered=ordered)
    imputer = tuned.imputer if tuned else None
    if not (shortlists := draw_shortlists(split, model, imputer, threshold, to_learn=True)):
        return Tuning(None, None, ordered, worth), ListGrades()
    begin_stage("ranker")
    examples = shortlists
    for inner in _further_splits(split):
        if len(examples.items) >= ENOUGH_EXAMPLES:
            break
        svd = fit_list_svd(inner.train, model.normalizer.worth)
        if tuned:  # From a cold start, since the tuned one has seen what is now held out.
            imputer = fit_imputer(inner.train.matrix(), svd, options.imputer, replace(tuned, start=None))
        model = fit_lists(inner.train, svd, threshold, model.normalizer.worth, ordered=ordered)
        if more := draw_shortlists(inner, model, imputer, threshold, to_learn=True):
            examples = examples.joined(more)
    ranker, lists = tune_ranker(examples)
    return Tuning(None, ranker, ordered, worth), grade_lists(split, shortlists, lists)


def _further_splits(split: Split) -> Iterator[Split]:
    """More splits within the training part, since one gives a small table's ranker too few examples."""
    size, inner = split.train.size, split
    for seed in range(1, 1 + (min(FURTHER_SPLITS, FURTHER_ROWS // size) if size >= FURTHER_FROM else 0)):
        found = hold_out((inner if split.kind == "time" else split).train, seed=seed)
        if not found or found.kind != split.kind:
            return
        yield (inner := found)
