"""Credits: the notes that an event or rating came of a logged list.

A credit is stored with its event, and joined to its list only when it is read. So it may come first, and
through any replica.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, and_, delete

from rankwise import timestamps
from rankwise.limits import MAX_CLOCK_SKEW_SECONDS
from rankwise.store import keys, scenarios, schema
from rankwise.store.database import dialect_of
from rankwise.store.datasets import Dataset
from rankwise.store.list_log import ANONYMOUS, ListId, kept_since, viewer_of
from rankwise.store.schema import credits, logged_lists
from rankwise.timestamps import SECOND

VIEWERS_PER_STEP = 10_000

OF_LIST: ColumnElement[bool] = and_(
    *(credits.c[column.name] == column for column in logged_lists.primary_key),
    ~credits.c.by_token | (logged_lists.c.viewer == credits.c.viewer) | (logged_lists.c.viewer == ANONYMOUS),
)
"""Joins a list to the credits that count for it. A token's count for no other user's list."""


class Credit(NamedTuple):
    """An event or rating that sent a list's id back."""

    list_id: ListId
    user: str
    item: str
    purchase: bool
    by_token: bool


def add(connection: Connection, dataset: Dataset, sent: Sequence[Credit]) -> None:
    """Store credits in a locked dataset, but none for a list that its log cannot hold."""
    if not sent:
        return
    live, now = scenarios.live_ids(connection, dataset), timestamps.now()
    times = range(kept_since(dataset, now), now + MAX_CLOCK_SKEW_SECONDS * SECOND)
    sent = [each for each in sent if each.list_id.scenario_id in live and each.list_id.served_at in times]
    item_keys = keys.find_all(connection, schema.items, dataset, [each.item for each in sent]).tolist()
    rows = [
        {
            "dataset_id": dataset.id,
            **each.list_id._asdict(),
            "viewer": viewer_of(dataset, each.user),
            "item_key": item_key,
            "purchase": each.purchase,
            "by_token": each.by_token,
        }
        for each, item_key in zip(sent, item_keys, strict=True)
    ]
    _insert(connection, rows)


def remove_users(connection: Connection, dataset: Dataset, users: Sequence[str]) -> None:
    """Delete the credits that some users of a locked dataset gave."""
    for start in range(0, len(users), VIEWERS_PER_STEP):
        viewers = [viewer_of(dataset, user) for user in users[start : start + VIEWERS_PER_STEP]]
        connection.execute(
            delete(credits).where(credits.c.viewer.in_(viewers), credits.c.dataset_id == dataset.id)
        )


def move(connection: Connection, dataset: Dataset, source: str, target: str) -> None:
    """Make one user's credits another's, in a locked dataset."""
    theirs = (credits.c.viewer == viewer_of(dataset, source)) & (credits.c.dataset_id == dataset.id)
    moved = connection.execute(delete(credits).where(theirs).returning(credits)).mappings().all()
    _insert(connection, [{**row, "viewer": viewer_of(dataset, target)} for row in moved])


def remove_item(connection: Connection, dataset: Dataset, item_key: int) -> None:
    """Delete the credits for one item of a locked dataset."""
    connection.execute(
        delete(credits).where(credits.c.dataset_id == dataset.id, credits.c.item_key == item_key)
    )


def _insert(connection: Connection, rows: list[dict[str, Any]]) -> None:
    if rows:
        connection.execute(dialect_of(connection).insert(credits).on_conflict_do_nothing(), rows)
