"""Tunes the rating model on held-out ratings, then fits it on all of them."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import Interactions
from rankwise.data.scale import observed_scale
from rankwise.data.splits import Split
from rankwise.linalg.partitions import joined
from rankwise.linalg.shards import entry_shards, map_shards
from rankwise.linalg.sparse import Table
from rankwise.models.interaction_svd import InteractionSvd
from rankwise.models.ratings.bayesian.model import Bayesian, add_drift, residual_weight
from rankwise.models.ratings.bayesian.training import Posterior, fit_bayesian
from rankwise.models.ratings.classic import MAX_AUTOMATIC_RANK, Classic, Fill, fit_classic
from rankwise.models.ratings.imputer import NORMAL, Imputer, calibrate

# With this many ratings the priors are well learnt, and `auto` does not spend time on classic.
MAX_CONTESTED_RATINGS = 20_000
# In standard errors. The best of several classic ranks often wins on a few held-out ratings by luck.
CLEAR_WIN = 2
# Users are graded in batches, since copying their rows out takes memory.
BATCH_RATINGS = 4_000_000
# Intervals are calibrated on about this share of ratings of any one item at most, or on this many.
MAX_ITEM_SHARE = 0.02
MIN_PER_ITEM = 10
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
    """An imputer whose method, rank, weights and calibration the fit on all the ratings takes over."""

    imputer: Imputer
    start: Posterior | None
    """The warm start of a Bayesian one."""


class _Trial(NamedTuple):
    tuned: TunedImputer
    squared_errors: NDArray[np.float64]


def tune_imputer(split: Split, svd: InteractionSvd, options: ImputerOptions) -> TunedImputer:
    """Fit on the training part, whose `svd` this is, and choose on the held-out part."""
    if options.method == "classic":
        return _classic_trial(split, options).tuned
    bayesian = _bayesian_trial(split, svd, options.rank)
    if options.method == "bayesian" or split.train.size > MAX_CONTESTED_RATINGS:
        return bayesian.tuned
    classic = _classic_trial(split, options)
    gains = _by_user(bayesian.squared_errors - classic.squared_errors, split)
    return (classic if gains.mean() > CLEAR_WIN * gains.std() / np.sqrt(len(gains)) else bayesian).tuned


def _by_user(by_rating: NDArray[np.float64], split: Split) -> NDArray[np.float64]:
    """Each user's mean of a figure of the held-out ratings, so that a choice counts each user once."""
    users = np.unique(split.users[split.held.entry_users()], return_inverse=True)[1]
    return np.asarray(np.bincount(users, by_rating) / np.bincount(users))


def fit_imputer(
    ratings: Table, svd: InteractionSvd, options: ImputerOptions, tuned: TunedImputer | None
) -> Imputer:
    """Fit on all the ratings, with what was tuned. With nothing tuned, `auto` takes classic."""
    scale = observed_scale(ratings)
    if not tuned and options.method == "bayesian":
        return Imputer(fit_bayesian(ratings, svd, options.rank)[0], scale, NORMAL)
    if not tuned:
        return Imputer(fit_classic(ratings, options.rank, options.fill), scale, None)
    earlier, calibration = tuned.imputer.model, tuned.imputer.calibration
    if isinstance(earlier, Classic):
        return Imputer(fit_classic(ratings, earlier.rank, options.fill), scale, calibration)
    model, _ = fit_bayesian(ratings, svd, earlier.rank, tuned.start)
    weights: dict[str, Any] = {name: getattr(earlier, name) for name in ("residual_weight", "drift_weight")}
    return Imputer(replace(model, **weights), scale, calibration)


def _bayesian_trial(split: Split, svd: InteractionSvd, rank: int | None) -> _Trial:
    model, posterior = fit_bayesian(split.train.matrix(), svd, rank)
    truth, pairs = split.held.values, held_cells(Imputer(model, model.scale, None), split)

    def predicted(trial: Bayesian, pairs: _Pairs) -> NDArray[np.float64]:
        return Imputer(trial, trial.scale, None).moments(*pairs)[0]

    plain, corrected = predicted(model, pairs), predicted(replace(model, residual_weight=1.0), pairs)
    model = replace(model, residual_weight=residual_weight(truth - plain, corrected - plain))
    if split.kind == "time":
        factors, users, items = pairs
        known, drifted = split.known.take(np.flatnonzero(np.diff(split.held.starts))), factors.copy()
        drift = partial(add_drift, model.predictor, 1.0, known.matrix().csr, known.all_times(), drifted)
        map_shards(drift, entry_shards(known.starts))
        plain = predicted(model, pairs)
        weight = residual_weight(truth - plain, predicted(model, (drifted, users, items)) - plain)
        model = replace(model, drift_weight=weight)
        pairs = factors + np.float32(weight) * (drifted - factors), users, items
    return _graded(Imputer(model, model.scale, None), pairs, truth, posterior)


def _classic_trial(split: Split, options: ImputerOptions) -> _Trial:
    scale = observed_scale(split.train.matrix())
    widest = fit_classic(split.train.matrix(), options.rank or CLASSIC_RANKS[-1], options.fill)
    factors, users, items = held_cells(Imputer(widest, scale, None), split)
    trials = []
    for rank in [widest.rank] if options.rank else sorted({min(rank, widest.rank) for rank in CLASSIC_RANKS}):
        imputer = Imputer(_truncated(widest, rank), scale, None)
        trials.append(_graded(imputer, (factors[:, : 1 + rank], users, items), split.held.values, None))
    return min(trials, key=lambda trial: _by_user(trial.squared_errors, split).mean())


def held_cells(imputer: Imputer, split: Split) -> _Pairs:
    """The held-out cells, with the factors that what was known of their users gives."""
    held, known = split.held.matrix(), split.known
    tested = held.counts > 0
    factors = joined(known.gather(_fold_in_some, imputer, known.by_rows(tested)))
    return factors, np.repeat(np.arange(len(factors), dtype=np.int32), held.counts[tested]), held.columns


def fold_in(log: Interactions, imputer: Imputer) -> NDArray[np.float32]:
    """The factors of each user of a log."""
    return imputer.fold_in(log.matrix(), log.times)


def _fold_in_some(log: Interactions, imputer: Imputer, wanted: NDArray[np.bool_]) -> NDArray[np.float32]:
    batches = np.array_split(np.flatnonzero(wanted), log.size // BATCH_RATINGS + 1)
    return joined(fold_in(log.take(batch), imputer) for batch in batches)


def _graded(
    imputer: Imputer, pairs: _Pairs, truth: NDArray[np.float32], posterior: Posterior | None
) -> _Trial:
    ratings, spreads = imputer.moments(*pairs)
    errors = (truth - ratings) / spreads
    calibrated = replace(imputer, calibration=calibrate(errors[_evenly_by_item(pairs[2])]))
    return _Trial(TunedImputer(calibrated, posterior), (truth - imputer.scale.clip(ratings)) ** 2)


def _evenly_by_item(items: NDArray[np.int32]) -> NDArray[np.bool_]:
    """A sample of held-out ratings that no one item fills, as that of a tracking bug would."""
    _, indices, counts = np.unique(items, return_inverse=True, return_counts=True)
    most = max(MAX_ITEM_SHARE * len(items), MIN_PER_ITEM)
    kept: NDArray[np.bool_] = np.random.default_rng(0).random(len(items)) * counts[indices] < most
    return kept


def _truncated(model: Classic, rank: int) -> Classic:
    """Ranks nest, so one SVD serves them all."""
    return Classic(
        model.filling,
        np.ascontiguousarray(model.directions[:, :rank]),
        model.direction_sums[:rank],
        model.profile_factors[:rank],
        model.average_factors[: 1 + rank],
    )
