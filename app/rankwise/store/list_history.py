"""Reads the log of lists: what one viewer was shown, and the counts behind a scenario's statistics."""

from typing import NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Integer,
    Subquery,
    bindparam,
    case,
    cast,
    exists,
    func,
    null,
    select,
    union_all,
)

from rankwise.store.credits import OF_LIST
from rankwise.store.datasets import Dataset
from rankwise.store.list_log import ANONYMOUS, viewer_of
from rankwise.store.schema import credits, events, logged_lists, ratings, users
from rankwise.timestamps import DAY

# Rotation runs these for each list, and building a statement costs more than running it.
_DATASET = bindparam("dataset_id", type_=Integer)
_VIEWER, _SINCE = bindparam("viewer", type_=BigInteger), bindparam("since", type_=BigInteger)
_SHOWN = (
    select(logged_lists.c.served_at, logged_lists.c.item_keys)
    .where(logged_lists.c.viewer == _VIEWER, logged_lists.c.dataset_id == _DATASET)
    .where(logged_lists.c.scenario_id == bindparam("scenario_id"), logged_lists.c.served_at >= _SINCE)
    .order_by(logged_lists.c.served_at.desc())
    .limit(bindparam("limit"))
)
_USER_KEY = (
    select(users.c.key)
    .where(users.c.name == bindparam("user"), users.c.dataset_id == _DATASET)
    .scalar_subquery()
)
_RESPONSES = union_all(
    select(events.c.item_key, events.c.timestamp, events.c.type).where(
        events.c.dataset_id == _DATASET, events.c.user_key == _USER_KEY, events.c.timestamp >= _SINCE
    ),
    select(ratings.c.item_key, ratings.c.timestamp, null()).where(
        ratings.c.dataset_id == _DATASET, ratings.c.user_key == _USER_KEY, ratings.c.timestamp >= _SINCE
    ),
    select(credits.c.item_key, credits.c.served_at, null()).where(
        credits.c.viewer == _VIEWER, credits.c.dataset_id == _DATASET, credits.c.served_at >= _SINCE
    ),
)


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
    asked = {"dataset_id": dataset.id, "scenario_id": scenario_id, "viewer": viewer, "since": since}
    return dict(connection.execute(_SHOWN, asked | {"limit": limit}).all())


def responses(connection: Connection, dataset: Dataset, user: str, since: int) -> dict[int, int]:
    """By item key, when a user last responded to an item: the time of a rating, of an event that is not
    ignored, or of a list that they credited."""
    asked = {"dataset_id": dataset.id, "user": user, "viewer": viewer_of(dataset, user), "since": since}
    rows, roles = connection.execute(_RESPONSES, asked), dataset.settings.roles
    return dict(sorted((key, time) for key, time, kind in rows if roles.get(kind, "ignore") != "ignore"))


def count_by_user(connection: Connection, dataset: Dataset, scenario_id: int, since: int) -> list[UserCount]:
    """A scenario's users, with those of equal counts in one row."""
    lists = _outcomes(dataset, scenario_id, since)
    viewers = (
        select(
            lists.c.variant,
            func.count().label("lists"),
            _sum(lists.c.clicked).label("clicks"),
            _sum(lists.c.purchased).label("purchases"),
        )
        .group_by(lists.c.variant, lists.c.viewer, lists.c.anonymous_at)
        .subquery()
    )
    alike = viewers.c.variant, viewers.c.lists, viewers.c.clicks
    query = select(*alike, func.count(), _sum(viewers.c.purchases)).group_by(*alike)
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
    own = (logged_lists.c.dataset_id == dataset.id) & (logged_lists.c.scenario_id == scenario_id)
    return select(*columns).where(own, served_at >= since).subquery()


def _sum(column: ColumnElement[int]) -> ColumnElement[int]:
    return cast(func.sum(column), BigInteger)
