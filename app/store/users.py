"""Users, and the revision at which each one's ratings last changed."""

from collections.abc import Sequence

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import BigInteger, Connection, Select, literal, select, update

from app.store import bulk, datasets
from app.store.datasets import Dataset
from app.store.keys import UNKNOWN, assign, get
from app.store.schema import users

NEVER_RATED = 0  # the revision of a user who has only been given a token


def find_sql(dataset_id: str, *, sqlite: bool) -> str:
    """A subquery that takes a JSON list of names, and gives "position,key,revision,…" of those it finds."""
    if sqlite:
        return (
            "SELECT group_concat(asked.key || ',' || u.key || ',' || u.revision) FROM json_each(?) AS asked"
            f" CROSS JOIN users AS u WHERE u.name = asked.value AND u.dataset_id = {dataset_id}"
        )
    return (
        "SELECT string_agg(concat_ws(',', asked.n - 1, u.key, u.revision), ',')"
        " FROM json_array_elements_text(%s::json) WITH ORDINALITY AS asked (name, n),"
        " LATERAL (SELECT key, revision FROM users"
        f" WHERE name = asked.name AND dataset_id = {dataset_id} OFFSET 0) AS u"
    )


def find(
    connection: Connection, dataset: Dataset, names: Sequence[str | None]
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """A key and a revision for each name; the key is UNKNOWN for a name never seen."""
    sqlite, texts = connection.dialect.name == "sqlite", [name or "" for name in names]
    # In the index's own order, ten thousand lookups take half the time.
    order = sorted(range(len(names)), key=texts.__getitem__)
    statement = find_sql("?" if sqlite else "(SELECT %s)", sqlite=sqlite)
    ((found,),) = bulk.fetch_tuples(
        connection, statement, (orjson.dumps([texts[n] for n in order]).decode(), dataset.id)
    )
    positions, found_keys, found_revisions = np.fromstring(found or "", np.int64, sep=",").reshape(-1, 3).T
    keys, revisions = np.full(len(names), UNKNOWN, np.int32), np.zeros(len(names), np.int64)
    asked = np.array(order, np.intp)[positions]
    keys[asked], revisions[asked] = found_keys, found_revisions
    return keys, revisions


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


def page(
    connection: Connection, dataset: Dataset, after: int, limit: int, *, only_excluded: bool
) -> Sequence[tuple[int, str]]:
    """Rows of (key, name), oldest first."""
    wanted = users.c.excluded if only_excluded else users.c.name.is_not(None)
    later = users.c.key > literal(after, BigInteger)
    query = select(users.c.key, users.c.name).where(users.c.dataset_id == dataset.id, wanted, later)
    return connection.execute(query.order_by(users.c.key).limit(limit)).all()


def mark_changed(connection: Connection, dataset: Dataset, keys: NDArray[np.int32]) -> None:
    bulk.upsert(connection, users, dataset.id, {"key": keys}, revision=dataset.next_revision)


def mark_deletion(connection: Connection, dataset: Dataset, keys: NDArray[np.int32]) -> None:
    now = dataset.next_revision
    bulk.upsert(connection, users, dataset.id, {"key": keys}, revision=now, deletion_revision=now)


def changes(
    connection: Connection, dataset: Dataset, revision: int
) -> tuple[NDArray[np.int32], NDArray[np.bool_]]:
    """The keys of the users whose ratings changed after `revision`, and whether any of theirs was deleted."""
    query = changed_since(dataset, revision).add_columns(users.c.deletion_revision > revision)
    rows = np.fromiter(bulk.tuples_of(connection, query), np.dtype("i4, ?"))
    return rows["f0"], rows["f1"]


def changed_since(dataset: Dataset, revision: int) -> Select[int]:
    """A subquery for the keys of the users whose ratings changed after `revision`."""
    return select(users.c.key).where(users.c.dataset_id == dataset.id, users.c.revision > revision)


def ensure(connection: Connection, dataset: Dataset, name: str) -> int:
    """The key of a user of a locked dataset, who is created if new."""
    assigned = assign(connection, users, dataset, [name])
    if assigned.added:
        bulk.upsert(connection, users, dataset.id, {"key": assigned.keys}, revision=NEVER_RATED)
    counters = {"next_user_key": dataset.next_user_key, "user_count": dataset.user_count}
    datasets.set_columns(connection, dataset, **{name: n + assigned.added for name, n in counters.items()})
    return int(assigned.keys[0])
