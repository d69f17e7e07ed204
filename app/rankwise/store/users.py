"""Users, and the revision at which each one's ratings last changed."""

from collections.abc import Sequence

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, Connection, Select, Table, literal, select, update

from rankwise.store import datasets
from rankwise.store.database import Dialect, database_time, lookup, of_dataset, upsert
from rankwise.store.datasets import Dataset
from rankwise.store.keys import UNKNOWN, assign, find_all, is_guest, never_seen
from rankwise.store.reads import Read
from rankwise.store.schema import IS_GUEST, REMOVED, events, ratings, users

NEVER_RATED = 0  # the revision of a user who has only been given a token
FEW_USERS = 32
CHANGE = np.dtype([("key", "i4"), ("had_deletions", "?"), ("removed", "?"), ("excluded", "?")])
"""`removed` is for a user who was erased, merged away or excluded."""
_LAST_CHARACTER = "\U0010ffff"


def names_of(connection: Connection, dataset: Dataset, keys: NDArray[np.int32]) -> list[str | None]:
    """The name of each key, or None for a user who may not be shown: a guest, or one erased or excluded."""
    found = lookup(connection, users, dataset.id, {"key": keys}, ["name", "excluded"])
    names = {
        position: name for position, name, excluded in found if name and not (excluded or is_guest(name))
    }
    return [names.get(position) for position in range(len(keys))]


def with_at_most(sql: Dialect, dataset: Dataset, keys: list[int], most: int) -> Read[NDArray[np.int32]]:
    """Those of some users who have up to `most` ratings, and up to as many events. It reads no more than
    those."""
    statement = f"SELECT key FROM ({sql.keys_sql}) AS asked WHERE {_has_at_most(sql, most)}"
    rows = yield statement, (orjson.dumps(keys).decode(), dataset.id, dataset.id)
    return np.array([key for (key,) in rows], np.int32)


def _has_at_most(sql: Dialect, most: int) -> str:
    """The condition on the user `asked`. It takes the dataset's id twice."""
    return " AND ".join(
        f"(SELECT 1 FROM {table.name} WHERE dataset_id = (SELECT {sql.placeholder}) AND user_key = asked.key"
        f" LIMIT 1 OFFSET {most}) IS NULL"
        for table in (ratings, events)
    )


def guest_keys(connection: Connection, dataset: Dataset) -> NDArray[np.int32]:
    """The keys of the hidden users that each stand for a session with no user, in ascending order."""
    query = select(users.c.key).where(users.c.dataset_id == dataset.id, IS_GUEST)
    return np.sort(np.fromiter(connection.scalars(query), np.int32))


def set_excluded(connection: Connection, dataset: Dataset, names: Sequence[str], excluded: bool) -> None:
    """Keep some users of a locked dataset out of fits, or let them back in. Raises NotFound."""
    keys = find_all(connection, users, dataset, names).tolist()
    if UNKNOWN in keys:
        raise never_seen(users, names[keys.index(UNKNOWN)])
    row = (users.c.dataset_id == dataset.id) & users.c.key.in_(keys)
    if connection.execute(
        update(users)
        .where(row, users.c.excluded != excluded)
        .values(excluded=excluded, revision=dataset.next_revision)
    ).rowcount:
        datasets.advance(connection, dataset)
        datasets.want_fit(connection, dataset)


def removed_since(connection: Connection, dataset: Dataset, revision: int) -> NDArray[np.int32]:
    """The keys of the users who were erased, merged away or excluded after `revision`."""
    query = changed_since(dataset, revision).where(REMOVED)
    return np.array(connection.scalars(query).all(), np.int32)


def page(
    connection: Connection, dataset: Dataset, after: int, limit: int, *, only_excluded: bool
) -> Sequence[tuple[int, str, int]]:
    """The users after a key, oldest first, as rows of (key, name, revision)."""
    wanted = users.c.excluded if only_excluded else ~IS_GUEST  # which a null name fails too
    later = users.c.key > literal(after, BigInteger)
    query = select(users.c.key, users.c.name, users.c.revision)
    query = query.where(users.c.dataset_id == dataset.id, wanted, later)
    return connection.execute(query.order_by(users.c.key).limit(limit)).all()


def starting_with(
    connection: Connection, dataset: Dataset, prefix: str, after: str, limit: int
) -> Sequence[tuple[int, str, int]]:
    """The users whose names start with `prefix` and sort past `after`, in the order of their names, as rows
    of (key, name, revision). They are one run of the index of names."""
    start = users.c.name >= prefix if after < prefix else users.c.name > after
    end = users.c.name < prefix + _LAST_CHARACTER
    # SQLite would rather read all the dataset's users by their primary key. The sum rules that out.
    own = users.c.dataset_id + 0 == dataset.id
    query = select(users.c.key, users.c.name, users.c.revision).where(own, start, end)
    return connection.execute(query.order_by(users.c.name).limit(limit)).all()


def name_of(connection: Connection, dataset: Dataset, key: int) -> str | None:
    """The name of a key, or None if it is erased or was never given out."""
    row = (users.c.dataset_id == dataset.id) & (users.c.key == literal(key, BigInteger))
    name: str | None = connection.scalar(select(users.c.name).where(row))
    return name


def changes(sql: Dialect, dataset: Dataset, revision: int) -> Read[NDArray[np.void]]:
    """A CHANGE for each user who changed after `revision`, the latest first."""
    mark = sql.placeholder
    statement = (
        f"SELECT key, deletion_revision > {mark}, name IS NULL OR excluded, excluded FROM users"
        f" WHERE dataset_id = {mark} AND revision > {mark} ORDER BY revision DESC"
    )
    return np.fromiter((yield statement, (revision, dataset.id, revision)), CHANGE)


def few_changes(sql: Dialect, dataset: Dataset, revision: int, most: int) -> Read[list[int] | None]:
    """The keys of the users who changed after `revision`, in order. None unless they are a few, who only
    gained rows, and have up to `most` ratings and as many events."""
    mark = sql.placeholder
    statement = (
        f"SELECT key, deletion_revision <= {mark} AND name IS NOT NULL AND NOT excluded"
        f" AND {_has_at_most(sql, most)}"
        f" FROM users AS asked WHERE dataset_id = {mark} AND revision > {mark} LIMIT {FEW_USERS + 1}"
    )
    rows = yield statement, (revision, dataset.id, dataset.id, dataset.id, revision)
    if len(rows) > FEW_USERS or not all(plain for _, plain in rows):
        return None
    return sorted(key for key, _ in rows)


def changed_last(connection: Connection, dataset: Dataset, limit: int) -> list[int]:
    """The keys of the users who changed last, the latest first. None is erased or excluded."""
    query = select(users.c.key).where(
        users.c.dataset_id == dataset.id, users.c.name.is_not(None), ~users.c.excluded
    )
    return list(connection.scalars(query.order_by(users.c.revision.desc()).limit(limit)))


def changed_since(dataset: Dataset, revision: int) -> Select[int]:
    """A subquery for the keys of the users whose ratings changed after `revision`."""
    return select(users.c.key).where(users.c.dataset_id == dataset.id, users.c.revision > revision)


def rows_changed_since(dataset: Dataset, revision: int, table: Table) -> ColumnElement[bool]:
    """The condition for the ratings or events of the users who changed after `revision`."""
    return of_dataset(table, dataset.id) & table.c.user_key.in_(changed_since(dataset, revision))


def rows_within(sql: Dialect, dataset: Dataset, block: range, table: Table) -> ColumnElement[bool]:
    """The condition for the ratings or events of a block of keys, in a query for a few of each user's."""
    return of_dataset(table, dataset.id) & sql.among_users(table, dataset.id, block)


def note_token(connection: Connection, dataset: Dataset, name: str) -> int:
    """The key of a locked dataset's user who is being given a token. They are created if new."""
    assigned = assign(connection, users, dataset, [name])
    key = int(assigned.keys[0])
    if assigned.added:
        upsert(connection, users, dataset.id, {"key": assigned.keys}, revision=NEVER_RATED)
    counters = {"next_user_key": dataset.next_user_key, "user_count": dataset.user_count}
    datasets.set_columns(connection, dataset, **{name: n + assigned.added for name, n in counters.items()})

    unused = (users.c.dataset_id == dataset.id) & (users.c.key == key) & (users.c.revision == NEVER_RATED)
    connection.execute(update(users).where(unused).values(last_token_at=database_time(connection)))
    return key
