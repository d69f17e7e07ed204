"""Users, and the revision at which each one's ratings last changed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, Connection, Select, literal, select, update

from app.store import bulk, datasets
from app.store.datasets import Dataset
from app.store.keys import UNKNOWN, assign, get
from app.store.schema import users

NEVER_RATED = 0  # the revision of a user who has only been given a token


@dataclass(frozen=True)
class UserStates:
    keys: NDArray[np.int32]
    revisions: NDArray[np.int64]


def find(connection: Connection, dataset: Dataset, names: Sequence[str | None]) -> UserStates:
    """One entry for each name; the key is UNKNOWN for a name never seen."""
    keys, revisions = np.full(len(names), UNKNOWN, np.int32), np.zeros(len(names), np.int64)
    if found := bulk.lookup(connection, users, dataset.id, {"name": names}, ["key", "revision"]):
        positions, found_keys, found_revisions = np.array(found).T
        keys[positions], revisions[positions] = found_keys, found_revisions
    return UserStates(keys, revisions)


def names_of(connection: Connection, dataset: Dataset, keys: NDArray[np.int32]) -> list[str | None]:
    """None stands for a user who may not be shown: one erased or excluded."""
    found = bulk.lookup(connection, users, dataset.id, {"key": keys}, ["name", "excluded"])
    names = {position: name for position, name, excluded in found if not excluded}
    return [names.get(position) for position in range(len(keys))]


def set_excluded(connection: Connection, dataset: Dataset, name: str, excluded: bool) -> None:
    row = (users.c.dataset_id == dataset.id) & (users.c.key == get(connection, users, dataset, name))
    if connection.execute(
        update(users).where(row, users.c.excluded != excluded).values(excluded=excluded)
    ).rowcount:
        datasets.advance(connection, dataset)


def excluded_page(
    connection: Connection, dataset: Dataset, after: int, limit: int
) -> Sequence[tuple[int, str]]:
    """Rows of (key, name)."""
    later = users.c.excluded & (users.c.key > literal(after, BigInteger))
    query = select(users.c.key, users.c.name).where(users.c.dataset_id == dataset.id, later)
    return connection.execute(query.order_by(users.c.key).limit(limit)).all()


def mark_changed(connection: Connection, dataset: Dataset, keys: NDArray[np.int32]) -> None:
    rows = {"key": keys, "revision": np.full(len(keys), dataset.next_revision)}
    bulk.upsert(connection, users, dataset.id, rows, update=["revision"])


def changed_since(dataset: Dataset, revision: int) -> Select[int]:
    """A subquery for the keys of the users whose ratings changed after `revision`."""
    return select(users.c.key).where(users.c.dataset_id == dataset.id, users.c.revision > revision)


def ensure(connection: Connection, dataset: Dataset, name: str) -> int:
    """The key of a user of a locked dataset, who is created if new."""
    assigned = assign(connection, users, dataset, [name])
    if assigned.added:
        bulk.upsert(
            connection, users, dataset.id, {"key": assigned.keys, "revision": [NEVER_RATED]}, ["revision"]
        )
    counters = {"next_user_key": dataset.next_user_key, "user_count": dataset.user_count}
    datasets.set_columns(connection, dataset, **{name: n + assigned.added for name, n in counters.items()})
    return int(assigned.keys[0])
