"""A fit on part of the ratings, which makes the automatic choices and grades them on the rest.

Everything here is computed from the training part alone, from a cold start.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from app.model.evaluation import RatingErrors, cold_share, grade_ratings
from app.model.holdout import Holdout
from app.model.imputation.choice import Trial, try_imputers
from app.model.lists.quality import ListQuality
from app.model.lists.tuning import ListTrial, tune_affinity
from app.model.pattern import fit_pattern
from app.model.table import FitOptions


@dataclass(frozen=True)
class Quality:
    held_out: int
    """The number of ratings graded on."""
    cold_share: float
    """The share of them whose user or item had no training rating."""
    ratings: RatingErrors | None
    bias_baseline: RatingErrors | None
    lists: ListQuality | None
    popularity_baseline: ListQuality | None


@dataclass(frozen=True)
class Rehearsal:
    ratings: Trial | None
    lists: ListTrial
    quality: Quality

    @property
    def chosen(self) -> dict[str, Any]:
        return {"ratings": self.ratings.chosen if self.ratings else None, "lists": asdict(self.lists.choice)}


def rehearse(holdout: Holdout, options: FitOptions, begin_stage: Callable[[str], None]) -> Rehearsal:
    begin_stage("trial_pattern")
    pattern, threshold = fit_pattern(holdout.train), options.threshold_for(holdout.train.values)
    trial = chance = errors = baseline = None
    if threshold is not None:
        begin_stage("trial_ratings")
        trial = try_imputers(holdout, pattern, options.imputer)
        tastes = trial.imputer.fold_in(holdout.train)
        errors, baseline = grade_ratings(holdout, trial.imputer, tastes, options.scale, calibrated_here=True)
        chance = partial(trial.imputer.chance, tastes, threshold=threshold)
    begin_stage("trial_lists")
    lists = tune_affinity(holdout, pattern, threshold, chance)
    held = len(holdout.held.values)
    quality = Quality(held, cold_share(holdout), errors, baseline, lists.quality, lists.popularity)
    return Rehearsal(trial, lists, quality)
