"""Credits: the notes that an event or rating came of a logged list.

A credit is stored with its event, so it may come before its list, and through any replica. Whether it counts
is for outcomes.py to say, once both are there.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete

from rankwise import timestamps
from rankwise.limits import MAX_CLOCK_SKEW_SECONDS
from rankwise.store import keys, outcomes, scenarios, schema
from rankwise.store.datasets import Dataset
from rankwise.store.list_log import ListId, kept_since, viewer_of
from rankwise.store.outcomes import StoredCredit
from rankwise.store.schema import credits
from rankwise.timestamps import SECOND

VIEWERS_PER_STEP = 10_000


class Credit(NamedTuple):
    """A click: an event or rating that shows interest, and sent a list's id back."""

    list_id: ListId
    user: str
    item: str
    clicked_at: int
    purchase: bool
    by_token: bool


def add(connection: Connection, dataset: Dataset, sent: Sequence[Credit]) -> None:
    """Store credits in a locked dataset, but none for a list that its log cannot hold."""
    if not sent:
        return
    live = scenarios.comparisons(connection, dataset.id)
    now = timestamps.now()
    times = range(kept_since(dataset, now), now + MAX_CLOCK_SKEW_SECONDS * SECOND)
    sent = [each for each in sent if each.list_id.scenario_id in live and each.list_id.served_at in times]
    item_keys = keys.find_all(connection, schema.items, dataset, [each.item for each in sent]).tolist()
    user_keys = keys.find_all(connection, schema.users, dataset, [each.user for each in sent]).tolist()
    rows = [
        StoredCredit(
            *each.list_id,
            viewer=viewer_of(dataset, each.user),
            item_key=item_key,
            purchase=each.purchase,
            by_token=each.by_token,
            user_key=user_key,
            first_at=each.clicked_at,
            last_at=each.clicked_at,
        )
        for each, item_key, user_key in zip(sent, item_keys, user_keys, strict=True)
    ]
    outcomes.add_credits(connection, dataset, rows)


def remove_users(connection: Connection, dataset: Dataset, users: Sequence[str]) -> None:
    """Delete the credits that some users of a locked dataset gave."""
    for start in range(0, len(users), VIEWERS_PER_STEP):
        viewers = [viewer_of(dataset, user) for user in users[start : start + VIEWERS_PER_STEP]]
        _remove(connection, dataset, credits.c.viewer.in_(viewers))


def move(connection: Connection, dataset: Dataset, source: str, target: str) -> None:
    """Make one user's credits another's, in a locked dataset in which their events have been moved."""
    theirs = (credits.c.viewer == viewer_of(dataset, source)) & (credits.c.dataset_id == dataset.id)
    removed = connection.execute(
        delete(credits).where(theirs).returning(*credits.c[*StoredCredit._fields])
    ).all()
    viewer = viewer_of(dataset, target)
    user_key = keys.find(connection, schema.users, dataset, target)
    moved = [StoredCredit(*row)._replace(viewer=viewer, user_key=user_key) for row in removed]
    outcomes.add_credits(connection, dataset, moved)


def remove_item(connection: Connection, dataset: Dataset, item_key: int) -> None:
    """Delete the credits for one item of a locked dataset."""
    _remove(connection, dataset, credits.c.item_key == item_key)


def _remove(connection: Connection, dataset: Dataset, which: ColumnElement[bool]) -> None:
    removal = delete(credits).where(which, credits.c.dataset_id == dataset.id)
    removed = connection.execute(removal.returning(*credits.c[*ListId._fields]))
    outcomes.settle_lists(connection, dataset, {ListId(*row) for row in removed})
