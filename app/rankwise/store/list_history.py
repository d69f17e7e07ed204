"""Reads what one viewer was shown and what they responded to, for rotation."""

from sqlalchemy import BigInteger, Connection, Integer, bindparam, null, select, union_all

from rankwise.store.datasets import Dataset
from rankwise.store.list_log import viewer_of
from rankwise.store.schema import credits, events, logged_lists, ratings, users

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
