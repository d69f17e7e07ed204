"""Validation: a fit on part of the ratings, which is tuned and graded on the rest.

Everything here is computed from the training part alone, from a cold start.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import ABSENT
from app.data.splits import Split
from app.models.affinity import Hyperparameters
from app.models.biases import predict_by_biases
from app.models.imputer import Imputer, Predicted, calibrate
from app.models.interaction_svd import fit_interaction_svd
from app.models.precision.report import Precision
from app.training.imputation import TunedImputer, tune_imputer
from app.training.list_quality import ListQuality
from app.training.lists import tune_affinity
from app.training.options import FitOptions


@dataclass(frozen=True)
class RatingErrors:
    """How far predicted ratings are from held-out ones."""

    rmse: float
    mae: float
    interval_coverage: float | None = None
    """The share of ratings inside their 80% interval."""


def held_pairs(split: Split) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The user and item of each held rating. An item with no training rating is ABSENT, as it would be."""
    held = split.held
    seen = split.train.column_counts()[held.columns] > 0
    return held.entry_rows(), np.where(seen, held.columns, ABSENT)


def cold_share(split: Split) -> float:
    """The share of held-out ratings whose user or item has no training rating."""
    users, items = held_pairs(split)
    return float(np.mean((items == ABSENT) | (split.train.counts[users] == 0)))


def grade_ratings(
    split: Split,
    imputer: Imputer,
    user_factors: NDArray[np.float32],
    scale: tuple[float, float] | None,
    *,
    calibrated_here: bool = False,
) -> tuple[RatingErrors, RatingErrors]:
    """The errors of the model and of the bias baseline, clipped as answers are."""
    (users, items), truth = held_pairs(split), split.held.values
    bounds = scale or (float(split.train.values.min()), float(split.train.values.max()))

    def errors(predicted: NDArray[np.float64], coverage: float | None = None) -> RatingErrors:
        misses = np.clip(predicted, *bounds) - truth
        return RatingErrors(float(np.sqrt(np.mean(misses**2))), float(np.mean(np.abs(misses))), coverage)

    predictions, coverage = imputer.predict(user_factors, users, items), None
    if calibrated_here:
        predictions = _calibrated_crosswise(*imputer.moments(user_factors, users, items), truth)
    if predictions.low is not None and predictions.high is not None:
        low, high = (np.clip(end, *bounds).astype(np.float32) for end in (predictions.low, predictions.high))
        coverage = float(np.mean((low <= truth) & (truth <= high)))
    baseline = predict_by_biases(split.train, users, split.held.columns)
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

    held_out: int
    """The number of ratings graded on."""
    cold_share: float
    """The share of them whose user or item had no training rating."""
    ratings: RatingErrors | None
    bias_baseline: RatingErrors | None
    lists: ListQuality | None
    popularity_baseline: ListQuality | None

    @staticmethod
    def of(stored: dict[str, Any] | None) -> "Quality | None":
        """The figures that a model's summary holds."""
        if stored is None:
            return None
        errors = {
            name: stored[name] and RatingErrors(**stored[name]) for name in ("ratings", "bias_baseline")
        }
        lists = {
            name: stored[name] and ListQuality(**stored[name]) for name in ("lists", "popularity_baseline")
        }
        figures: dict[str, Any] = {**stored, **errors, **lists}
        return Quality(**figures)


@dataclass(frozen=True)
class Tuning:
    """What a fit takes from validation, or from the previous model. None is the default, or measured anew."""

    ratings: TunedImputer | None = None
    lists: Hyperparameters | None = None
    precision: Precision | None = None


@dataclass(frozen=True)
class Validation:
    """What was tuned on the held-out part, and how well it did there."""

    tuning: Tuning
    quality: Quality

    @property
    def chosen(self) -> dict[str, Any]:
        """The automatic choices, as a model's summary shows them."""
        tuned, lists = self.tuning.ratings, self.tuning.lists
        ratings = tuned and {"method": tuned.imputer.method, "rank": tuned.imputer.rank}
        return {"ratings": ratings, "lists": lists and asdict(lists)}


def validate(split: Split, options: FitOptions, begin_stage: Callable[[str], None]) -> Validation:
    """Fit on the training part, and tune and grade on the held-out part."""
    begin_stage("validation_svd")
    svd, threshold = fit_interaction_svd(split.train), options.threshold_for(split.train.values)
    tuned = chance = errors = baseline = None
    if threshold is not None:
        begin_stage("validation_ratings")
        tuned = tune_imputer(split, svd, options.imputer)
        factors = tuned.imputer.fold_in(split.train)
        errors, baseline = grade_ratings(split, tuned.imputer, factors, options.scale, calibrated_here=True)
        chance = partial(tuned.imputer.chance, factors, threshold=threshold)
    begin_stage("validation_lists")
    lists = tune_affinity(split, svd, threshold, chance)
    quality = Quality(
        len(split.held.values), cold_share(split), errors, baseline, lists.quality, lists.popularity
    )
    return Validation(Tuning(tuned, lists.hyperparameters), quality)
