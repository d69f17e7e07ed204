"""Reads the counts behind a scenario's statistics, mostly from the tallies that tallies.py keeps."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, Connection, Integer, Table, case, cast, func, select

from rankwise.store.database import tuples_of
from rankwise.store.datasets import Dataset
from rankwise.store.schema import (
    ANONYMOUS,
    HAS_REVENUE,
    logged_lists,
    period_tallies,
    user_histogram,
    viewer_tallies,
)
from rankwise.store.tallies import PERIOD
from rankwise.timestamps import DAY

HISTOGRAM = np.dtype([("lists", "i8"), ("clicks", "i8"), ("purchases", "i8"), ("users", "i8")])
"""How many `users` saw so many `lists`, and clicked and bought from so many of them."""


class DayCount(NamedTuple):
    """A variant's counts on one day, numbered from the epoch."""

    variant: str
    day: int
    lists: int
    clicks: int
    purchases: int
    users: int
    """Those who have seen no list of the variant on a later day."""


class Spending(NamedTuple):
    """What each of a variant's buyers spent."""

    counted: NDArray[np.float64]
    """On the lists since some time. Each list for a guest is a buyer of its own."""
    compared: NDArray[np.float64]
    """On the lists of a comparison, without guests."""


def count_by_day(connection: Connection, dataset: Dataset, scenario_id: int, since: int) -> list[DayCount]:
    """The counts of the lists shown since a time, by their day in UTC. Oldest first."""
    first_whole = since // PERIOD + 1
    columns = period_tallies.c
    day = (columns.period // (DAY // PERIOD)).label("day")
    sums = map(_sum, columns["lists", "clicks", "purchases", "users"])
    query = select(columns.variant, day, *sums).where(
        _of(period_tallies, dataset, scenario_id), columns.period >= first_whole
    )
    whole = connection.execute(query.group_by(columns.variant, day))

    days: dict[tuple[int, str], NDArray[np.int64]] = {}
    for variant, number, *counts in (*_count_lists(connection, dataset, scenario_id, since), *whole):
        days[number, variant] = np.add(days.get((number, variant), 0), counts)
    return [DayCount(variant, number, *days[number, variant].tolist()) for number, variant in sorted(days)]


def _count_lists(connection: Connection, dataset: Dataset, scenario_id: int, since: int) -> list[DayCount]:
    """The counts from a time to the end of its period, which only the lists themselves can give."""
    end = (since // PERIOD + 1) * PERIOD
    lists = logged_lists.c
    same_user = (viewer_tallies.c.viewer == lists.viewer) & (viewer_tallies.c.variant == lists.variant)
    latest = select(viewer_tallies.c.last_served_at).where(
        _of(viewer_tallies, dataset, scenario_id), same_user
    )
    gone_since = case((latest.scalar_subquery() < end, lists.viewer))
    users = func.count(gone_since.distinct()) + _count(lists.viewer == ANONYMOUS)
    query = select(lists.variant, func.count(), _count(lists.clicked), _count(lists.purchased), users).where(
        _of(logged_lists, dataset, scenario_id), lists.served_at >= since, lists.served_at < end
    )
    rows = connection.execute(query.group_by(lists.variant))
    return [DayCount(variant, since // DAY, *counts) for variant, *counts in rows]


def histograms(
    connection: Connection, dataset: Dataset, scenario_id: int, comparison: int
) -> dict[str, NDArray[np.void]]:
    """Each variant's HISTOGRAM in a comparison or, for NO_COMPARISON, in the whole log."""
    query = select(*user_histogram.c["variant", "lists", "clicks", "purchases", "users"]).where(
        _of(user_histogram, dataset, scenario_id), user_histogram.c.comparison == comparison
    )
    rows: dict[str, list[Any]] = {}
    for row in tuples_of(connection, query):
        rows.setdefault(row[0], []).append(row[1:])
    return {variant: np.array(own, HISTOGRAM) for variant, own in rows.items()}


def spending(
    connection: Connection, dataset: Dataset, scenario_id: int, variant: str, since: int, comparison: int
) -> Spending:
    """Reads only the lists that have revenue, from an index of their own."""
    lists = logged_lists.c
    own = (_of(logged_lists, dataset, scenario_id), lists.variant == variant, HAS_REVENUE)
    counted = case((lists.served_at >= since, lists.revenue), else_=0.0)
    compared = case((lists.comparison == comparison, lists.revenue), else_=0.0)

    of_users = select(func.sum(counted), func.sum(compared)).where(*own, lists.viewer != ANONYMOUS)
    users = np.array(tuples_of(connection, of_users.group_by(lists.viewer)), np.float64).reshape(-1, 2)
    guests = connection.scalars(select(counted).where(*own, lists.viewer == ANONYMOUS)).all()
    everyone = np.append(users[:, 0], guests)
    return Spending(everyone[everyone > 0], users[users[:, 1] > 0, 1])


def revenue_by_day(
    connection: Connection, dataset: Dataset, scenario_id: int, variant: str, since: int
) -> dict[int, float]:
    """The revenue of the lists shown since a time, by their day. It reads the same index as `spending`."""
    lists = logged_lists.c
    day = (lists.served_at // DAY).label("day")
    query = select(day, func.sum(lists.revenue)).where(
        _of(logged_lists, dataset, scenario_id),
        lists.variant == variant,
        HAS_REVENUE,
        lists.served_at >= since,
    )
    return dict(tuples_of(connection, query.group_by(day)))


def _of(table: Table, dataset: Dataset, scenario_id: int) -> ColumnElement[bool]:
    return (table.c.dataset_id == dataset.id) & (table.c.scenario_id == scenario_id)


def _sum(column: ColumnElement[int]) -> ColumnElement[int]:
    return cast(func.sum(column), BigInteger)


def _count(condition: ColumnElement[bool]) -> ColumnElement[int]:
    return _sum(cast(condition, Integer))
