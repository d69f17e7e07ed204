"""Chooses an imputer on held-out ratings, then finishes it on all of them."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from app.model.holdout import Holdout
from app.model.imputation.bayesian import Bayesian
from app.model.imputation.calibration import NORMAL, calibrate
from app.model.imputation.classic import MAX_AUTOMATIC_RANK, Classic, Fill, fit_classic
from app.model.imputation.imputer import Imputer
from app.model.imputation.leanings import leaning_weight
from app.model.imputation.posterior import Posterior
from app.model.imputation.scale import observed_scale
from app.model.imputation.training import fit_bayesian
from app.model.matrices.sparse import SparseRows
from app.model.pattern import Pattern

# With this many ratings the priors are well learnt, and `auto` does not spend time on classic.
MAX_CONTESTED_RATINGS = 20_000
# In standard errors. The best of several classic ranks often wins on a few held-out ratings by luck.
CLEAR_WIN = 2
# Users are graded in batches, since copying their rows out takes memory.
BATCH_RATINGS = 4_000_000
CLASSIC_RANKS = (1, 2, 3, 4, 6, 8, 12, MAX_AUTOMATIC_RANK, 2 * MAX_AUTOMATIC_RANK)

_Pairs = tuple[NDArray[np.float32], NDArray[np.int32], NDArray[np.int32]]


@dataclass(frozen=True)
class ImputerOptions:
    method: Literal["auto", "bayesian", "classic"] = "auto"
    rank: int | None = None
    fill: Fill = "user_mean"


@dataclass(frozen=True)
class Trial:
    """`imputer` was fitted on the training part alone, and made `squared_errors` on the held-out part.
    `posterior` is the warm start of a Bayesian one."""

    imputer: Imputer
    squared_errors: NDArray[np.float64]
    posterior: Posterior | None

    @property
    def chosen(self) -> dict[str, str | int]:
        return {"method": self.imputer.method, "rank": self.imputer.rank}


def try_imputers(holdout: Holdout, pattern: Pattern, options: ImputerOptions) -> Trial:
    """Fit on the training part, whose `pattern` this is, and choose on the held-out part."""
    if options.method == "classic":
        return _classic_trial(holdout, options)
    bayesian = _bayesian_trial(holdout, pattern, options.rank)
    if options.method == "bayesian" or len(holdout.train.values) > MAX_CONTESTED_RATINGS:
        return bayesian
    classic = _classic_trial(holdout, options)
    gains = bayesian.squared_errors - classic.squared_errors
    return classic if gains.mean() > CLEAR_WIN * gains.std() / np.sqrt(len(gains)) else bayesian


def finish_imputer(
    ratings: SparseRows, pattern: Pattern, options: ImputerOptions, trial: Trial | None
) -> Imputer:
    """The trial's choice, fitted on all the ratings. With no trial, `auto` takes classic."""
    if trial:
        return resume_imputer(ratings, pattern, options, trial.imputer, trial.posterior)
    scale = observed_scale(ratings.values)
    if options.method == "bayesian":
        return Imputer(fit_bayesian(ratings, pattern, options.rank)[0], scale, NORMAL)
    return Imputer(fit_classic(ratings, options.rank, options.fill), scale, None)


def resume_imputer(
    ratings: SparseRows,
    pattern: Pattern,
    options: ImputerOptions,
    earlier: Imputer,
    start: Posterior | None,
    sweeps: int | None = None,
) -> Imputer:
    """Fit with all that `earlier` learnt from held-out ratings: method, rank, leaning weight, calibration."""
    scale, tried = observed_scale(ratings.values), earlier.model
    if isinstance(tried, Classic):
        return Imputer(fit_classic(ratings, tried.rank, options.fill), scale, earlier.calibration)
    model, _ = fit_bayesian(ratings, pattern, tried.rank, start, sweeps)
    return Imputer(replace(model, leaning_weight=tried.leaning_weight), scale, earlier.calibration)


def _bayesian_trial(holdout: Holdout, pattern: Pattern, rank: int | None) -> Trial:
    model, posterior = fit_bayesian(holdout.train, pattern, rank)
    pairs = _held_pairs(model, holdout)
    plain, leant = (replace(model, leaning_weight=weight).predict(*pairs)[0] for weight in (0.0, 1.0))
    model = replace(model, leaning_weight=leaning_weight(holdout.held.values - plain, leant - plain))
    return _graded(Imputer(model, model.scale, None), pairs, holdout.held.values, posterior)


def _classic_trial(holdout: Holdout, options: ImputerOptions) -> Trial:
    scale = observed_scale(holdout.train.values)
    widest = fit_classic(holdout.train, options.rank or CLASSIC_RANKS[-1], options.fill)
    tastes, users, items = _held_pairs(widest, holdout)
    trials = []
    for rank in [widest.rank] if options.rank else sorted({min(rank, widest.rank) for rank in CLASSIC_RANKS}):
        imputer = Imputer(_truncated(widest, rank), scale, None)
        trials.append(_graded(imputer, (tastes[:, : 1 + rank], users, items), holdout.held.values, None))
    return min(trials, key=lambda trial: trial.squared_errors.mean())


def _held_pairs(model: Bayesian | Classic, holdout: Holdout) -> _Pairs:
    """The held-out cells, with tastes folded in from the training part."""
    held = holdout.held
    tested = np.flatnonzero(held.counts)
    batches = np.array_split(tested, len(holdout.train.values) // BATCH_RATINGS + 1)
    tastes = np.concatenate([model.fold_in(holdout.train.take(batch)) for batch in batches])
    return tastes, np.repeat(np.arange(len(tested), dtype=np.int32), held.counts[tested]), held.columns


def _graded(
    imputer: Imputer, pairs: _Pairs, truth: NDArray[np.float32], posterior: Posterior | None
) -> Trial:
    ratings, spreads = imputer.moments(*pairs)
    calibrated = replace(imputer, calibration=calibrate((truth - ratings) / spreads))
    return Trial(calibrated, (truth - imputer.scale.clip(ratings)) ** 2, posterior)


def _truncated(model: Classic, rank: int) -> Classic:
    """Ranks nest, so one SVD serves them all."""
    return Classic(
        model.filling,
        np.ascontiguousarray(model.directions[:, :rank]),
        model.direction_sums[:rank],
        model.profile_taste[:rank],
        model.average_taste[: 1 + rank],
    )
