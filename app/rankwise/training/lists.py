"""Fits all of the list model but its ranker: the affinity, the trend and the items' traits."""

from dataclasses import replace
from functools import partial
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import MIN_BUYERS, ratings_of, skips_lone_views
from rankwise.data.interactions import InteractionLog, Interactions, Type
from rankwise.data.timeline import entry_votes, sample_of_users, usual_gap
from rankwise.linalg.jit import read_only
from rankwise.linalg.quantized import quantize_rows
from rankwise.linalg.sparse import Table
from rankwise.models.interaction_svd import InteractionSvd, fit_interaction_svd
from rankwise.models.lists.affinity import REPEATS, Affinity
from rankwise.models.lists.baskets import fit_together
from rankwise.models.lists.charts import Chart, fit_chart, only_bought_or_rated
from rankwise.models.lists.item_weights import ItemWeights, fit_item_weights, no_weights
from rankwise.models.lists.model import ListModel
from rankwise.models.lists.normalizer import fit_normalizer
from rankwise.models.lists.tail_rows import Recent, start_of_recent
from rankwise.models.lists.transitions import Transitions, fit_transitions, no_transitions
from rankwise.models.lists.trend import NO_TREND, fit_trend
from rankwise.models.lists.type_weights import TypeWeights, strengths, types_in
from rankwise.models.popularity import liked
from rankwise.timestamps import SENT_AT

# The direction whose gain is halved. Earlier in small tables, which would otherwise only echo the user.
KNEE = 11
# Later directions are damped further: the gain at each of these ranks is multiplied by its value.
DAMPING = {0: 1.1, 1: 1.0, 8: 1.0, 16: 0.9, 32: 0.6, 64: 0.4, 128: 0.25}
ITEM_WEIGHTS, BASELINE = 0.4, 0.1
CENTRED_RATING, SOURCE_POPULARITY, TARGET_POPULARITY = 0.15, -0.05, -0.15
LOW_RANK_TRANSITIONS, TOGETHER = 0.5, 3.0
TRAIT_LIMIT = 4.0
HITS = 512
# Each term of the affinity is scaled so that a typical source's best UNIT_TARGETS items average 1.
UNIT_SOURCES, UNIT_TARGETS = 64, 10
# Habits count in full once repeats are this share of the entries, and come from this many users.
FULL_REPEAT_SHARE = 0.01
FULL_REPEAT_USERS = 20
PRIOR_USERS = 5
# One user adds at most this many to an item's repeats.
MAX_REPEATS_PER_USER = 50


def fit_list_svd(log: InteractionLog, type_weights: TypeWeights) -> InteractionSvd:
    """The interaction SVD in which each type of event counts by its worth."""
    return fit_interaction_svd(log.table(strengths, type_weights), weighted=len(types_in(log)) > 1)


def fit_lists(
    log: InteractionLog,
    svd: InteractionSvd,
    like_threshold: float | None,
    type_weights: TypeWeights,
    *,
    ordered: bool,
) -> ListModel:
    """The list model of a log, whose `svd` this is. Times are used only if it is `ordered`."""
    table, events = log.table(strengths, type_weights), like_threshold is None
    typical = table.every(table.size // UNIT_SOURCES + 1, attrgetter("columns"))
    affinity, leverage = _fit_affinity(table, svd, typical)
    link_totals = np.ones((3, log.width), np.float32)
    together, link_totals[0] = fit_together(log, type_weights)
    link_units = np.array([TOGETHER / _table_unit(together, affinity, typical), 1.0])
    affinity = affinity._replace(together=_table_in_units(together, affinity, typical, TOGETHER))
    if ordered:
        transitions, link_totals[1:] = fit_transitions(log, type_weights, svd.item_vectors)
        link_units[1] = 1 / _table_unit(transitions.forward, affinity, typical)
        affinity = affinity._replace(transitions=_in_units(transitions, affinity, typical))
    affinity = affinity._replace(
        repeat_gain=REPEATS * (_repeating(sample_of_users(log)) if ordered else float(events))
    )

    feedback = log if events else ratings_of(log)
    normalizer = fit_normalizer(feedback.matrix(), events=events)
    normalizer = normalizer._replace(usual_gap=usual_gap(log) if ordered else 1.0, type_weights=type_weights)
    support = table.column_counts()
    traits = np.column_stack([np.log1p(support), leverage, *_rates(log, support, like_threshold)])
    model = ListModel(
        normalizer,
        affinity,
        NO_TREND,
        traits.astype(np.float32),
        support,
        None,
        None,
        link_units,
        link_totals,
        _skips_later_lone_views(log),
        _repeating(only_bought_or_rated(sample_of_users(log))) if ordered else 1.0,
    )
    return _with_trend(model, log) if ordered else model


def _skips_later_lone_views(log: InteractionLog) -> bool:
    """A log of ratings alone has no view to skip, but views may come after its fit."""
    if "types" in log.optional_columns:
        return skips_lone_views(log)
    return bool(np.count_nonzero(log.counts) >= MIN_BUYERS)


def _repeating(sample: Interactions) -> float:
    """From 0 to 1: how far this is a site on which people come back to the same items."""
    repeats = ~sample.last_of_pairs()
    if not repeats.any():
        return 0.0
    share = float(np.average(repeats, weights=entry_votes(sample)))
    users = int(np.count_nonzero(sample.count_by_user(repeats)))
    return min(share / FULL_REPEAT_SHARE, 1) * min(users / FULL_REPEAT_USERS, 1) ** 2


def _rates(
    log: InteractionLog, support: NDArray[np.int64], like_threshold: float | None
) -> list[NDArray[np.floating]]:
    """For each item: the share of its users who liked it or took it up, and how often they came again."""
    likes, repeats = log.sum(_likes_and_repeats, like_threshold)
    return [
        (likes + PRIOR_USERS * likes.sum() / max(support.sum(), 1)) / (support + PRIOR_USERS),
        np.log((repeats + 0.5) / (support + PRIOR_USERS)) * repeats.any(),
    ]


def _likes_and_repeats(log: Interactions, like_threshold: float | None) -> NDArray[np.int64]:
    taken = only_bought_or_rated(log)
    lasts = taken.last_of_pairs()
    likes = np.bincount(taken.items[lasts & is_liked(taken, like_threshold)], minlength=log.width)
    earlier = np.flatnonzero(~lasts)
    pairs = earlier - np.arange(len(earlier))  # the number of pairs that end before each
    _, firsts, own_repeats = np.unique(pairs, return_index=True, return_counts=True)
    capped = np.minimum(own_repeats, MAX_REPEATS_PER_USER)
    repeats = np.bincount(taken.items[earlier[firsts]], capped, log.width)
    return np.array([likes, repeats], np.int64)


def fit_chart_beside(model: ListModel, log: InteractionLog) -> Chart | None:
    """The chart of the log that a list model was fitted on, up to where that model's tail starts."""
    return fit_chart(log, model.recent.start if model.recent else SENT_AT)


def is_liked(log: Interactions, like_threshold: float | None) -> NDArray[np.bool_]:
    """Which entries are events, or ratings that reach the threshold."""
    return np.asarray(liked(log.values, like_threshold) | (log.all_types() != Type.RATING))


def _with_trend(model: ListModel, log: InteractionLog) -> ListModel:
    """The model with the log's trend as the baseline of its affinity, and with what its tail starts from."""
    type_weights = model.normalizer.type_weights
    trend = fit_trend(log, type_weights)
    rising = trend.current()
    baseline = rising / _unit(rising[None]) / model.affinity.target_scales
    affinity = model.affinity._replace(baseline=_stored(baseline))
    affinity = affinity._replace(hits=_hits(affinity))

    recent = Recent.since(log, start_of_recent(log))
    earlier_trend = fit_trend(log, type_weights, recent.start)._replace(times=trend.times)
    return replace(model, trend=earlier_trend, affinity=affinity, recent=recent)


def _fit_affinity(
    ratings: Table, svd: InteractionSvd, typical: NDArray[np.int32]
) -> tuple[Affinity, NDArray[np.float32]]:
    """The terms that need no time, and each item's leverage."""
    right, squares = svd.item_vectors, svd.values**2
    counts = ratings.column_sums() if svd.weighted else ratings.column_counts()
    rank = int(np.count_nonzero(squares))
    knee = float(squares[min(KNEE, rank // 3)]) if rank else 1.0
    gains = (squares / (squares + knee)).astype(np.float32)
    leverage = _centred_log(np.einsum("ik,ik,k->i", right, right, gains), counts)
    gains *= np.interp(np.arange(len(gains)), list(DAMPING), list(DAMPING.values()))
    popularity = _centred_log(counts, counts)
    target_scales = np.exp(TARGET_POPULARITY * popularity) / svd.item_scales
    weights = svd.item_scales * (1 + SOURCE_POPULARITY * popularity)
    reached = right[typical] * gains * weights[typical, None] @ right.T * target_scales
    unit = _unit(np.abs(reached))
    vectors, scales = quantize_rows(right)
    affinity = Affinity(
        vectors=read_only(vectors),
        scales=_stored(scales),
        lengths=_stored(np.sqrt(np.einsum("ik,ik->i", vectors, vectors, dtype=np.int32)) * scales),
        hits=read_only(np.empty(0, np.int32)),
        gains=_stored(gains / unit),
        item_weights=fit_item_weights(ratings, svd),
        item_weight_gain=ITEM_WEIGHTS / (knee + float(squares[-1:].sum()) / 2) / unit,
        baseline=_stored(BASELINE * counts / max(ratings.height, 1) * svd.item_scales / unit),
        target_scales=_stored(target_scales),
        weights=_stored(weights),
        slopes=_stored(svd.item_scales * CENTRED_RATING),
        transitions=no_transitions(ratings.width),
        together=no_weights(ratings.width),
        repeat_gain=0.0,
    )
    return affinity._replace(hits=_hits(affinity)), leverage


def _table_in_units(
    table: ItemWeights, affinity: Affinity, typical: NDArray[np.int32], gain: float = 1
) -> ItemWeights:
    unit = _table_unit(table, affinity, typical)
    return ItemWeights(table.targets, _stored(table.strengths * gain / unit))


def _table_unit(table: ItemWeights, affinity: Affinity, typical: NDArray[np.int32]) -> float:
    return _unit(table.strengths[typical] * affinity.target_scales[table.targets[typical]])


def _in_units(transitions: Transitions, affinity: Affinity, typical: NDArray[np.int32]) -> Transitions:
    scaled = partial(_table_in_units, affinity=affinity, typical=typical)
    forward, backward, adjacent, low_rank = transitions
    vectors = affinity.vectors_of(np.arange(len(affinity.scales), dtype=np.int32))
    reached = (
        vectors[typical] * affinity.weights[typical, None] @ low_rank @ vectors.T * affinity.target_scales
    )
    low_rank = _stored(low_rank * LOW_RANK_TRANSITIONS / _unit(reached))
    return Transitions(scaled(forward), scaled(backward), scaled(adjacent), low_rank)


def _unit(scores: NDArray[np.floating]) -> float:
    """The mean of the best few of each row."""
    best = np.sort(scores, axis=1)[:, -UNIT_TARGETS:]
    return float(best.mean()) if best.size and best.mean() > 1e-12 else 1.0


def _hits(affinity: Affinity) -> NDArray[np.int32]:
    """The items that are high for many users: those with a long vector, or with a high baseline."""
    parts = affinity.lengths, affinity.baseline
    best = [np.argsort(-affinity.target_scales * part)[: HITS // 2] for part in parts]
    return read_only(np.union1d(*best).astype(np.int32))


def _centred_log(values: NDArray[np.number], counts: NDArray[np.number]) -> NDArray[np.float32]:
    """0 for the item of the average rating."""
    logs = np.log(np.maximum(values, 1e-12))
    centred: NDArray[np.float64] = logs - logs @ counts / max(counts.sum(), 1)
    return np.clip(centred, -TRAIT_LIMIT, TRAIT_LIMIT).astype(np.float32)


def _stored(array: NDArray[np.floating]) -> NDArray[np.float32]:
    return read_only(array.astype(np.float32))
