"""Rotation: sinks the items that a user was shown and ignored."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rankwise import timestamps
from rankwise.store import list_history, list_log
from rankwise.store.database import Connection
from rankwise.store.datasets import Dataset
from rankwise.store.list_log import LoggedList
from rankwise.timestamps import DAY

REMEMBERED_FOR = 7 * DAY
LISTS_REMEMBERED = 50
ITEMS_REMEMBERED = 100
"""Of each list."""
# Above 0, so that once every item has been ignored, the least shown come first.
LEAST_MULTIPLIER = 1e-6


def demoted_items(
    connection: Connection,
    dataset: Dataset,
    scenario_id: int,
    user: str,
    rotate: float,
    unwritten: Sequence[LoggedList] = (),
) -> dict[int, float]:
    """By item key, (1 − rotate) to the power of the times that a scenario has shown a user the item since
    they last responded to it."""
    viewer, since = list_log.viewer_of(dataset, user), timestamps.now() - REMEMBERED_FOR
    shown = list_history.shown_to(connection, dataset, scenario_id, viewer, since, LISTS_REMEMBERED)
    shown |= {each.id.served_at: each.item_keys for each in unwritten if each.id.scenario_id == scenario_id}
    if not shown:
        return {}
    latest = sorted(shown)[-LISTS_REMEMBERED:]
    responded = list_history.responses(connection, dataset, user, since=latest[0])
    ignored = Counter(
        key
        for served_at in latest
        for key in np.frombuffer(shown[served_at], "<i4").tolist()
        if served_at > responded.get(key, 0)
    )
    return {key: max(1 - rotate, LEAST_MULTIPLIER) ** times for key, times in ignored.items()}
