"""How well a model fitted on some ratings predicts others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.holdout import Holdout
from app.model.imputation.biases import predict_by_biases
from app.model.imputation.calibration import calibrate
from app.model.imputation.imputer import Forecast, Imputer
from app.model.index import ABSENT


@dataclass(frozen=True)
class RatingErrors:
    rmse: float
    mae: float
    interval_coverage: float | None = None
    """The share of ratings inside their 80% interval."""


def held_pairs(holdout: Holdout) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The user and item of each held rating. An item with no training rating is ABSENT, as it would be."""
    held = holdout.held
    seen = holdout.train.column_counts()[held.columns] > 0
    return held.entry_rows(), np.where(seen, held.columns, ABSENT)


def cold_share(holdout: Holdout) -> float:
    users, items = held_pairs(holdout)
    return float(np.mean((items == ABSENT) | (holdout.train.counts[users] == 0)))


def grade_ratings(
    holdout: Holdout,
    imputer: Imputer,
    tastes: NDArray[np.float32],
    scale: tuple[float, float] | None,
    *,
    calibrated_here: bool = False,
) -> tuple[RatingErrors, RatingErrors]:
    """The errors of the model and of the bias baseline, clipped as answers are."""
    (users, items), truth = held_pairs(holdout), holdout.held.values
    bounds = scale or (float(holdout.train.values.min()), float(holdout.train.values.max()))

    def errors(predicted: NDArray[np.float64], coverage: float | None = None) -> RatingErrors:
        misses = np.clip(predicted, *bounds) - truth
        return RatingErrors(float(np.sqrt(np.mean(misses**2))), float(np.mean(np.abs(misses))), coverage)

    forecast, coverage = imputer.forecast(tastes, users, items), None
    if calibrated_here:
        forecast = _calibrated_crosswise(*imputer.moments(tastes, users, items), truth)
    if forecast.low is not None and forecast.high is not None:
        low, high = (np.clip(end, *bounds).astype(np.float32) for end in (forecast.low, forecast.high))
        coverage = float(np.mean((low <= truth) & (truth <= high)))
    baseline = predict_by_biases(holdout.train, users, holdout.held.columns)
    return errors(forecast.rating, coverage), errors(baseline)


def _calibrated_crosswise(
    ratings: NDArray[np.float64], spreads: NDArray[np.float64], truth: NDArray[np.float32]
) -> Forecast:
    """An interval always fits the ratings that set it, so each half gets the other half's."""
    misses, odd = (truth - ratings) / spreads, np.arange(len(truth)) % 2 == 1
    of_even, of_odd = calibrate(misses[~odd]), calibrate(misses[odd])
    low, high = np.where(odd, of_even.low, of_odd.low), np.where(odd, of_even.high, of_odd.high)
    return Forecast(ratings, ratings + low * spreads, ratings + high * spreads)
