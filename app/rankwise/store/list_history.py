"""Reads what some viewers were shown and what they responded to, for rotation. Each read is one statement,
however many viewers it is about."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import orjson

from rankwise.store.database import Dialect
from rankwise.store.datasets import Dataset
from rankwise.store.reads import Read

MAX_VIEWERS = 16
"""Of one read."""
LISTS_REMEMBERED = 50
EVENTS_REMEMBERED = 1000
"""Of one user. It bounds the read, which may run on the event loop."""

# The table `asked`, with a row for each viewing. No other table has these names, so they need no prefix.
_ASKED = {
    "place": "integer",
    "its_dataset": "integer",
    "its_scenario": "integer",
    "its_viewer": "bigint",
    "its_user": "text",
    "since": "bigint",
}


class Viewing(NamedTuple):
    """A user's dealings with a scenario, from some time on."""

    scenario_id: int
    viewer: int
    user: str
    since: int


def shown(sql: Dialect, dataset: Dataset, viewings: Sequence[Viewing]) -> Read[list[dict[int, bytes]]]:
    """For each viewing: the item keys of its latest lists, by the time of each."""
    lists: list[dict[int, bytes]] = [{} for _ in viewings]
    for position, served_at, item_keys in (yield _shown_sql(sql), [_as_json(dataset, viewings)]):
        lists[position][served_at] = item_keys
    return lists


def responses(sql: Dialect, dataset: Dataset, viewings: Sequence[Viewing]) -> Read[list[dict[int, int]]]:
    """For each viewing, by item key, when the user last responded to an item: the time of a rating, of an
    event that is not ignored, or of a list that they credited."""
    if not viewings:
        return []
    roles = dataset.settings.roles
    latest: list[dict[int, int]] = [{} for _ in viewings]
    for position, item_key, time, kind in (yield _responses_sql(sql), [_as_json(dataset, viewings)]):
        if roles.get(kind, "ignore") != "ignore":
            latest[position][item_key] = max(time, latest[position].get(item_key, time))
    return latest


def _as_json(dataset: Dataset, viewings: Sequence[Viewing]) -> str:
    """The rows of the table `asked`."""
    rows = [
        dict(zip(_ASKED, (position, dataset.id, *viewing), strict=True))
        for position, viewing in enumerate(viewings)
    ]
    return orjson.dumps(rows).decode()


@lru_cache(maxsize=1)
def _shown_sql(sql: Dialect) -> str:
    own = "dataset_id = its_dataset AND viewer = its_viewer AND scenario_id = its_scenario"
    latest = _latest("logged_lists", own, "served_at", LISTS_REMEMBERED)
    lists = sql.probe_sql("logged_lists", latest, index="ix_logged_lists_viewer")
    return f"{_with_asked(sql)} SELECT place, served_at, item_keys FROM asked {lists}"


@lru_cache(maxsize=1)
def _responses_sql(sql: Dialect) -> str:
    user_key = "(SELECT key FROM users WHERE name = its_user AND dataset_id = its_dataset)"
    of_user = f"dataset_id = its_dataset AND user_key = {user_key}"
    of_viewer = "dataset_id = its_dataset AND viewer = its_viewer"
    events = sql.probe_sql("events", _latest("events", of_user, "timestamp", EVENTS_REMEMBERED))
    ratings = sql.probe_sql("ratings", f"{of_user} AND timestamp >= since")
    credits = sql.probe_sql("credits", f"{of_viewer} AND served_at >= since", index="ix_credits_viewer")
    return (
        f"{_with_asked(sql)} SELECT place, item_key, timestamp, type FROM asked {events}"
        f" UNION ALL SELECT place, item_key, timestamp, NULL FROM asked {ratings}"
        f" UNION ALL SELECT place, item_key, served_at, NULL FROM asked {credits}"
    )


def _with_asked(sql: Dialect) -> str:
    """The start of a statement about the table `asked`. The limit tells the planner how small that is."""
    return f"WITH asked AS ({sql.records_sql(_ASKED)} LIMIT {MAX_VIEWERS})"


def _latest(table: str, own: str, time: str, count: int) -> str:
    """A condition for the latest `count` of a viewing's `own` rows."""
    earliest = (
        f"SELECT {time} FROM {table} WHERE {own} AND {time} >= since"
        f" ORDER BY {time} DESC LIMIT 1 OFFSET {count - 1}"
    )
    return f"{own} AND {time} >= coalesce(({earliest}), since)"
