"""Arranges a log for a fit: which users and items it has, and in what order."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import only_ratings, positive
from rankwise.data.interactions import ABSENT, Index, InteractionLog, Interactions, SameLog, TrainingData
from rankwise.linalg.sparse import SparseRows


def arrange(
    log: SameLog,
    user_keys: NDArray[np.int32],
    item_keys: NDArray[np.int32],
    guest_keys: NDArray[np.int32],
    *,
    events: bool,
    rounded: bool,
) -> TrainingData[SameLog] | None:
    """What a fit learns from, or None if the log has no feedback.

    The log's users and items have these keys, and are in name order, so that a fit does not depend on the
    order of arrival. Those with no entry are dropped. In a dataset of ratings, those with only events go
    last. `rounded` says whether float32 has changed some rating.
    """
    mixed = "types" in log.optional_columns and not events
    feedback: InteractionLog = log.map(only_ratings, log.width) if mixed else positive(log)
    if not feedback.size:
        return None

    user_order = np.flatnonzero(log.counts)
    item_order = np.flatnonzero(log.table(_entries).column_counts())
    if mixed:
        user_order = user_order[np.argsort(feedback.counts[user_order] == 0, kind="stable")]
        item_order = item_order[np.argsort(feedback.matrix().column_counts()[item_order] == 0, kind="stable")]
    del feedback

    if not np.array_equal(user_order, np.arange(log.height)):
        log = log.select(user_order)
    if not np.array_equal(item_order, np.arange(log.width)):
        log = log.map(with_items, Index.of(item_order.astype(np.int32)), width=len(item_order))

    data = TrainingData(Index.of(user_keys[user_order]), Index.of(item_keys[item_order]), log, rounded)
    guests = data.users.rows(guest_keys)
    return replace(data, guests=guests[guests != ABSENT]) if len(guest_keys) else data


def _entries(log: Interactions) -> SparseRows:
    return SparseRows(log.starts, log.items, log.values, log.width)


def with_items(log: Interactions, kept: Index) -> Interactions:
    """The log with its items numbered as in `kept`."""
    log = replace(log, items=kept.rows(log.items), width=len(kept))
    if ABSENT in log.items:  # A partition that was read again may have gained an item.
        log = log.where(log.items != ABSENT)
    if np.all(np.diff(kept.keys) > 0):
        return log
    columns = log.items, log.values, log.all_times(), log.all_types()
    return Interactions.of(log.entry_users(), *columns, (log.height, log.width), log.sessions)
