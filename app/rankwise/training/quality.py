"""A model's grades on held-out interactions, as its summary shows them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT
from rankwise.data.splits import Split, SplitKind
from rankwise.models.ratings.biases import predict_by_biases
from rankwise.models.ratings.imputer import Imputer, Predicted, calibrate
from rankwise.training.imputation import held_cells
from rankwise.training.list_quality import ListQuality
from rankwise.training.ranking import ListGrades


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
