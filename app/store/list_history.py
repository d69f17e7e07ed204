"""Reads the log of lists: what one viewer was shown, and the counts behind a scenario's statistics."""

from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Subquery,
    case,
    cast,
    exists,
    func,
    select,
    union_all,
)

from app.store.credits import OF_LIST
from app.store.datasets import Dataset
from app.store.list_log import ANONYMOUS
from app.store.schema import credits, events, logged_lists, ratings
from app.timestamps import DAY


class UserCount(NamedTuple):
    """How many `users` of a variant saw so many `lists` and clicked so many. An anonymous list counts as a
    user of its own."""

    variant: str
    lists: int
    clicks: int
    users: int
    purchases: int
    """Of all these users together."""


class DayCount(NamedTuple):
    """A variant's counts on one day, numbered from the epoch."""

    variant: str
    day: int
    lists: int
    clicks: int
    purchases: int


def shown_to(
    connection: Connection, dataset: Dataset, scenario_id: int, viewer: int, since: int, limit: int
) -> dict[int, bytes]:
    """The item keys of a viewer's latest lists, by the time of each."""
    query = select(logged_lists.c.served_at, logged_lists.c.item_keys).where(
        logged_lists.c.viewer == viewer, _within(dataset, scenario_id, since)
    )
    rows = connection.execute(query.order_by(logged_lists.c.served_at.desc()).limit(limit))
    return dict(rows.all())


def responses(
    connection: Connection, dataset: Dataset, viewer: int, user_key: int, since: int
) -> dict[int, int]:
    """By item key, when a user last responded to an item: the time of a rating, of an event that is not
    ignored, or of a list that they credited."""
    ignored = [name for name, role in dataset.settings.roles.items() if role == "ignore"]
    credited = select(credits.c.item_key, credits.c.served_at).where(
        credits.c.viewer == viewer, credits.c.dataset_id == dataset.id, credits.c.served_at >= since
    )
    rated, acted = (
        select(table.c.item_key, table.c.timestamp).where(
            table.c.dataset_id == dataset.id, table.c.user_key == user_key, table.c.timestamp >= since
        )
        for table in (ratings, events)
    )
    acted = acted.where(events.c.type.is_(None) | events.c.type.not_in(ignored))
    return dict(sorted(connection.execute(union_all(credited, rated, acted))))


def count_by_user(connection: Connection, dataset: Dataset, scenario_id: int, since: int) -> list[UserCount]:
    """A scenario's users, with those of equal counts in one row."""
    lists = _outcomes(dataset, scenario_id, since)
    users = (
        select(
            lists.c.variant,
            func.count().label("lists"),
            _sum(lists.c.clicked).label("clicks"),
            _sum(lists.c.purchased).label("purchases"),
        )
        .group_by(lists.c.variant, lists.c.viewer, lists.c.anonymous_at)
        .subquery()
    )
    alike = users.c.variant, users.c.lists, users.c.clicks
    query = select(*alike, func.count(), _sum(users.c.purchases)).group_by(*alike)
    return [UserCount(*row) for row in connection.execute(query)]


def count_by_day(connection: Connection, dataset: Dataset, scenario_id: int, since: int) -> list[DayCount]:
    """A scenario's counts by the day, in UTC, on which each list was shown. Oldest first."""
    lists = _outcomes(dataset, scenario_id, since)
    query = select(lists.c.variant, lists.c.day, func.count(), _sum(lists.c.clicked), _sum(lists.c.purchased))
    rows = connection.execute(query.group_by(lists.c.variant, lists.c.day).order_by(lists.c.day))
    return [DayCount(*row) for row in rows]


def _outcomes(dataset: Dataset, scenario_id: int, since: int) -> Subquery:
    """Each list, with 1 or 0 for whether it led to a click and to a purchase."""
    viewer, served_at = logged_lists.c.viewer, logged_lists.c.served_at
    columns = (
        logged_lists.c.variant,
        viewer,
        case((viewer == ANONYMOUS, served_at)).label("anonymous_at"),
        (served_at // DAY).label("day"),
        case((exists().where(OF_LIST), 1), else_=0).label("clicked"),
        case((exists().where(OF_LIST, credits.c.purchase), 1), else_=0).label("purchased"),
    )
    return select(*columns).where(_within(dataset, scenario_id, since)).subquery()


def _within(dataset: Dataset, scenario_id: int, since: int) -> ColumnElement[bool]:
    own = (logged_lists.c.dataset_id == dataset.id) & (logged_lists.c.scenario_id == scenario_id)
    return own & (logged_lists.c.served_at >= since)


def _sum(column: ColumnElement[int]) -> ColumnElement[int]:
    return cast(func.sum(column), BigInteger)
