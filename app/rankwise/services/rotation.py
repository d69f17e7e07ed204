"""Rotation: sinks the items that a user was shown and ignored."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rankwise import timestamps
from rankwise.store import list_history, list_log
from rankwise.store.database import Dialect
from rankwise.store.datasets import Dataset
from rankwise.store.list_history import LISTS_REMEMBERED, MAX_VIEWERS, Viewing
from rankwise.store.list_log import LoggedList
from rankwise.store.reads import Read
from rankwise.timestamps import DAY

REMEMBERED_FOR = 7 * DAY
ITEMS_REMEMBERED = 100
"""Of each list."""
# Above 0, so that once every item has been ignored, the least shown come first.
LEAST_MULTIPLIER = 1e-6


class Rotation(NamedTuple):
    """A user's list of a scenario that has `rotate`."""

    scenario_id: int
    user: str
    rotate: float
    unwritten: Sequence[LoggedList] = ()
    """The user's lists that may not be in the log yet."""


def demoted_items(
    sql: Dialect, dataset: Dataset, rotations: Sequence[Rotation]
) -> Read[list[dict[int, float]]]:
    """For each rotation, by item key: (1 − rotate) to the power of the times that the scenario has shown the
    user the item since they last responded to it."""
    demoted: list[dict[int, float]] = []
    for start in range(0, len(rotations), MAX_VIEWERS):
        demoted += yield from _demoted_for_a_few(sql, dataset, rotations[start : start + MAX_VIEWERS])
    return demoted


def _demoted_for_a_few(
    sql: Dialect, dataset: Dataset, rotations: Sequence[Rotation]
) -> Read[list[dict[int, float]]]:
    since = timestamps.now() - REMEMBERED_FOR
    viewings = [
        Viewing(each.scenario_id, list_log.viewer_of(dataset, each.user), each.user, since)
        for each in rotations
    ]
    logged = yield from list_history.shown(sql, dataset, viewings)
    shown = list(map(_latest_lists, rotations, logged))

    # Only a response since the oldest of a user's lists can matter.
    returning = {at: viewings[at]._replace(since=min(lists)) for at, lists in enumerate(shown) if lists}
    responses = yield from list_history.responses(sql, dataset, list(returning.values()))

    demoted: list[dict[int, float]] = [{} for _ in rotations]
    for at, responded in zip(returning, responses, strict=True):
        multiplier = max(1 - rotations[at].rotate, LEAST_MULTIPLIER)
        demoted[at] = {key: multiplier**times for key, times in _times_ignored(shown[at], responded).items()}
    return demoted


def _latest_lists(rotation: Rotation, logged: dict[int, bytes]) -> dict[int, bytes]:
    """The item keys of the lists that are remembered, by the time of each."""
    unwritten = (each for each in rotation.unwritten if each.id.scenario_id == rotation.scenario_id)
    lists = logged | {each.id.served_at: each.item_keys for each in unwritten}
    return dict(sorted(lists.items())[-LISTS_REMEMBERED:])


def _times_ignored(shown: dict[int, bytes], responded: dict[int, int]) -> Counter[int]:
    """By item key, how many of the lists held the item after the last response to it."""
    return Counter(
        key
        for served_at, item_keys in shown.items()
        for key in np.frombuffer(item_keys, "<i4").tolist()
        if served_at > responded.get(key, 0)
    )
