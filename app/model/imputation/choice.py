"""Chooses an imputer on held-out ratings, then finishes it on all of them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from app.model.classic import MAX_AUTOMATIC_RANK, Classic, Fill, fit_classic
from app.model.holdout import Holdout
from app.model.imputation.calibration import NORMAL, calibrate
from app.model.imputation.imputer import Imputer
from app.model.imputation.posterior import Posterior
from app.model.imputation.scale import observed_scale
from app.model.imputation.training import fit_bayesian
from app.model.pattern import Pattern
from app.model.sparse import SparseRows

# With this many ratings the priors are well learnt, and `auto` does not spend time on classic.
MAX_CONTESTED_RATINGS = 20_000
# Users are graded in batches, since copying their rows out takes memory.
BATCH_RATINGS = 4_000_000
CLASSIC_RANKS = (1, 2, 3, 4, 6, 8, 12, MAX_AUTOMATIC_RANK, 2 * MAX_AUTOMATIC_RANK)


@dataclass(frozen=True)
class ImputerOptions:
    method: Literal["auto", "bayesian", "classic"] = "auto"
    rank: int | None = None
    fill: Fill = "user_mean"


@dataclass(frozen=True)
class Trial:
    """`imputer` was fitted on the training part alone. `posterior` is the warm start of a Bayesian one."""

    imputer: Imputer
    rmse: float
    posterior: Posterior | None

    @property
    def chosen(self) -> dict[str, str | int]:
        return {"method": self.imputer.method, "rank": self.imputer.rank}


def try_imputers(holdout: Holdout, pattern: Pattern, options: ImputerOptions) -> Trial:
    """The candidate with the least held-out error. `pattern` is that of the training part."""
    return min(_trials(holdout, pattern, options), key=lambda trial: trial.rmse)


def finish_imputer(
    ratings: SparseRows, pattern: Pattern, options: ImputerOptions, trial: Trial | None
) -> Imputer:
    """The trial's choice, fitted on all the ratings. With no trial, `auto` takes classic."""
    scale = observed_scale(ratings.values)
    if trial is None:
        if options.method == "bayesian":
            return Imputer(fit_bayesian(ratings, pattern, options.rank)[0], scale, NORMAL)
        return Imputer(fit_classic(ratings, options.rank, options.fill), scale, None)
    rank, calibration = trial.imputer.rank, trial.imputer.calibration
    if trial.posterior is None:
        return Imputer(fit_classic(ratings, rank, options.fill), scale, calibration)
    return Imputer(fit_bayesian(ratings, pattern, rank, trial.posterior)[0], scale, calibration)


def _trials(holdout: Holdout, pattern: Pattern, options: ImputerOptions) -> Iterator[Trial]:
    train = holdout.train
    scale = observed_scale(train.values)
    if options.method != "classic":
        bayesian, posterior = fit_bayesian(train, pattern, options.rank)
        yield _graded(Imputer(bayesian, scale, None), holdout, posterior)
    if options.method == "classic" or (
        options.method == "auto" and len(train.values) <= MAX_CONTESTED_RATINGS
    ):
        widest = fit_classic(train, options.rank or CLASSIC_RANKS[-1], options.fill)
        ranks = [widest.rank] if options.rank else sorted({min(rank, widest.rank) for rank in CLASSIC_RANKS})
        for rank in ranks:
            yield _graded(Imputer(_truncated(widest, rank), scale, None), holdout, None)


def _graded(imputer: Imputer, holdout: Holdout, posterior: Posterior | None) -> Trial:
    held = holdout.held
    tested = np.flatnonzero(held.counts)
    users = np.repeat(np.arange(len(tested), dtype=np.int32), held.counts[tested])
    batches = np.array_split(tested, len(holdout.train.values) // BATCH_RATINGS + 1)
    tastes = np.concatenate([imputer.fold_in(holdout.train.take(batch)) for batch in batches])
    ratings, spreads = imputer.moments(tastes, users, held.columns)
    rmse = float(np.sqrt(np.mean((held.values - imputer.scale.clip(ratings)) ** 2)))
    return Trial(replace(imputer, calibration=calibrate((held.values - ratings) / spreads)), rmse, posterior)


def _truncated(model: Classic, rank: int) -> Classic:
    """Ranks nest, so one SVD serves them all."""
    return Classic(
        model.filling,
        np.ascontiguousarray(model.directions[:, :rank]),
        model.direction_sums[:rank],
        model.profile_taste[:rank],
        model.average_taste[: 1 + rank],
    )
