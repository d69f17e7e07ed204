"""Tunes the rating model on held-out ratings, then fits it on all of them."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.data.scale import observed_scale
from app.data.splits import Split
from app.linalg.sparse import SparseRows
from app.models.bayesian.model import residual_weight
from app.models.bayesian.training import Posterior, fit_bayesian
from app.models.classic import MAX_AUTOMATIC_RANK, Classic, Fill, fit_classic
from app.models.imputer import NORMAL, Imputer, calibrate
from app.models.interaction_svd import InteractionSvd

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
    """The settings of the rating model."""

    method: Literal["auto", "bayesian", "classic"] = "auto"
    rank: int | None = None
    fill: Fill = "user_mean"


@dataclass(frozen=True)
class TunedImputer:
    """An imputer whose method, rank, residual weight and calibration a later fit takes over."""

    imputer: Imputer
    start: Posterior | None
    """The warm start of a Bayesian one."""
    sweeps: int | None = None


class _Trial(NamedTuple):
    tuned: TunedImputer
    squared_errors: NDArray[np.float64]


def tune_imputer(split: Split, svd: InteractionSvd, options: ImputerOptions) -> TunedImputer:
    """Fit on the training part, whose `svd` this is, and choose on the held-out part."""
    if options.method == "classic":
        return _classic_trial(split, options).tuned
    bayesian = _bayesian_trial(split, svd, options.rank)
    if options.method == "bayesian" or len(split.train.values) > MAX_CONTESTED_RATINGS:
        return bayesian.tuned
    classic = _classic_trial(split, options)
    gains = bayesian.squared_errors - classic.squared_errors
    return (classic if gains.mean() > CLEAR_WIN * gains.std() / np.sqrt(len(gains)) else bayesian).tuned


def fit_imputer(
    ratings: SparseRows, svd: InteractionSvd, options: ImputerOptions, tuned: TunedImputer | None
) -> Imputer:
    """Fit on all the ratings, with what was tuned. With nothing tuned, `auto` takes classic."""
    scale = observed_scale(ratings.values)
    if not tuned and options.method == "bayesian":
        return Imputer(fit_bayesian(ratings, svd, options.rank)[0], scale, NORMAL)
    if not tuned:
        return Imputer(fit_classic(ratings, options.rank, options.fill), scale, None)
    earlier, calibration = tuned.imputer.model, tuned.imputer.calibration
    if isinstance(earlier, Classic):
        return Imputer(fit_classic(ratings, earlier.rank, options.fill), scale, calibration)
    model, _ = fit_bayesian(ratings, svd, earlier.rank, tuned.start, tuned.sweeps)
    return Imputer(replace(model, residual_weight=earlier.residual_weight), scale, calibration)


def _bayesian_trial(split: Split, svd: InteractionSvd, rank: int | None) -> _Trial:
    model, posterior = fit_bayesian(split.train, svd, rank)

    def weighted(weight: float) -> Imputer:
        return Imputer(replace(model, residual_weight=weight), model.scale, None)

    pairs = _held_pairs(weighted(0.0), split)
    plain, corrected = (weighted(weight).moments(*pairs)[0] for weight in (0.0, 1.0))
    best = weighted(residual_weight(split.held.values - plain, corrected - plain))
    return _graded(best, pairs, split.held.values, posterior)


def _classic_trial(split: Split, options: ImputerOptions) -> _Trial:
    scale = observed_scale(split.train.values)
    widest = fit_classic(split.train, options.rank or CLASSIC_RANKS[-1], options.fill)
    factors, users, items = _held_pairs(Imputer(widest, scale, None), split)
    trials = []
    for rank in [widest.rank] if options.rank else sorted({min(rank, widest.rank) for rank in CLASSIC_RANKS}):
        imputer = Imputer(_truncated(widest, rank), scale, None)
        trials.append(_graded(imputer, (factors[:, : 1 + rank], users, items), split.held.values, None))
    return min(trials, key=lambda trial: trial.squared_errors.mean())


def _held_pairs(imputer: Imputer, split: Split) -> _Pairs:
    """The held-out cells, with their users' factors folded in from the training part."""
    held = split.held
    tested = np.flatnonzero(held.counts)
    batches = np.array_split(tested, len(split.train.values) // BATCH_RATINGS + 1)
    factors = np.concatenate([imputer.fold_in(split.train.take(batch)) for batch in batches])
    return factors, np.repeat(np.arange(len(tested), dtype=np.int32), held.counts[tested]), held.columns


def _graded(
    imputer: Imputer, pairs: _Pairs, truth: NDArray[np.float32], posterior: Posterior | None
) -> _Trial:
    ratings, spreads = imputer.moments(*pairs)
    calibrated = replace(imputer, calibration=calibrate((truth - ratings) / spreads))
    return _Trial(TunedImputer(calibrated, posterior), (truth - imputer.scale.clip(ratings)) ** 2)


def _truncated(model: Classic, rank: int) -> Classic:
    """Ranks nest, so one SVD serves them all."""
    return Classic(
        model.filling,
        np.ascontiguousarray(model.directions[:, :rank]),
        model.direction_sums[:rank],
        model.profile_factors[:rank],
        model.average_factors[: 1 + rank],
    )
