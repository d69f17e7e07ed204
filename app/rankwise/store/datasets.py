"""A dataset's row: its settings, its counters, and the lock that puts its writes in order."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import BigInteger, Connection, bindparam, func, literal, select, update

from rankwise import timestamps
from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import Conflict, NotFound
from rankwise.limits import MAX_DATASETS
from rankwise.store import schedule
from rankwise.store.api_keys import ApiKey, digest
from rankwise.store.database import Database, database_time, dialect_of
from rankwise.store.schema import datasets

_KEY_COLUMNS = [f"k.{field.name}" for field in fields(ApiKey)]
_STATE_COLUMNS = ", ".join([*_KEY_COLUMNS, *(f"d.{column.name}" for column in datasets.columns)])
_BY_NAME = select(datasets).where(datasets.c.name == bindparam("name"))
_LOCK_BY_NAME = _BY_NAME.with_for_update(key_share=True)
_UPDATE = update(datasets).where(datasets.c.id == bindparam("dataset_id"))
_parse_settings = lru_cache(maxsize=1024)(DatasetSettings.model_validate_json)


@dataclass(slots=True)
class Dataset:
    """A dataset's row, with its columns in order. Not frozen, since that triples the cost of every
    request's copy."""

    id: int
    name: str
    settings: DatasetSettings
    created_at: int
    changed_at: int
    revision: int
    catalogue_revision: int
    erasure_revision: int
    next_user_key: int
    next_item_key: int
    user_count: int
    item_count: int
    rating_count: int
    event_count: int
    change_count: int
    token_secret: str = field(repr=False)
    model_id: str | None
    pinned: bool
    last_model_version: int
    attempted_revision: int
    rest_until: int
    sweep_at: int | None
    scenario_revision: int
    viewer_revision: int
    unfitted_since: int
    fitted_at: int
    fitted_change_count: int
    fit_cost: int
    fit_wanted_at: int | None
    next_fit_at: int | None
    last_import_key: int

    @property
    def events(self) -> bool:
        """Whether it holds only events. A dataset of ratings may hold some too."""
        return self.settings.feedback == "events"

    @property
    def interaction_count(self) -> int:
        """The number of its ratings and events."""
        return self.rating_count + self.event_count

    @property
    def next_revision(self) -> int:
        """The revision that the write in hand takes."""
        return self.revision + 1

    @property
    def next_catalogue_revision(self) -> int:
        """The same for a change of the catalogue."""
        return self.catalogue_revision + 1


class ByName(NamedTuple):
    """A dataset as a path names it, and an API key as a backend sends it."""

    dataset: str | None
    secret: str | None = None


class ById(NamedTuple):
    """A dataset and an API key as a browser token names them."""

    dataset: int
    key: str | None


@dataclass(slots=True)
class RequestState:
    """What a typical request needs from SQL. The key or the dataset is None if there is no such one."""

    key: ApiKey | None
    dataset: Dataset | None
    user: str | None
    epoch: int
    """That of the database's history, when this was read."""
    user_key: int = -1
    user_revision: int = 0


def find(connection: Connection, name: str, *, lock: bool = False) -> Dataset | None:
    """The dataset of this name, if there is one. `lock` holds its row until the transaction ends."""
    row = connection.execute(_LOCK_BY_NAME if lock else _BY_NAME, {"name": name}).first()
    return from_row(row) if row else None


def get(connection: Connection, name: str, *, lock: bool = False) -> Dataset:
    """The dataset of this name. Raises NotFound."""
    return find(connection, name, lock=lock) or refuse_unknown(name)


def refuse_unknown(name: str) -> NoReturn:
    """Raise the error for a dataset that does not exist."""
    raise NotFound("dataset_not_found", f"There is no dataset {name!r}. The first write creates it.")


async def read_states(
    database: Database, wanted: ByName | ById, users: Sequence[str | None]
) -> list[RequestState]:
    """In one query: an API key, a dataset's row, and the key and revision of each of some of its users.

    The same query shows whether the database's history has changed, before any cache is consulted.
    """
    sql = database.dialect
    if isinstance(wanted, ById):
        key_column, dataset_column = "id", "id"
        key_value = wanted.key
    else:
        key_column, dataset_column = "digest", "name"
        key_value = wanted.secret and digest(wanted.secret)
    statement = (
        f"SELECT {sql.history_sql}, ({sql.find_users_sql}), {_STATE_COLUMNS} FROM (SELECT 1) AS one"
        f" LEFT JOIN api_keys AS k ON k.{key_column} = {sql.placeholder}"
        f" LEFT JOIN datasets AS d ON d.{dataset_column} = {sql.placeholder} AND d.name IS NOT NULL"
    )
    parameters = orjson.dumps(users).decode(), key_value, wanted.dataset
    ((mark, found, *row),) = await sql.point_read_on_loop(statement, parameters)
    database.observe_history(mark)
    epoch = database.history.epoch
    key_row, dataset_row = row[: len(_KEY_COLUMNS)], row[len(_KEY_COLUMNS) :]
    key = None if key_row[0] is None else ApiKey(*key_row)
    dataset = None if dataset_row[0] is None else from_row(dataset_row)
    states = [RequestState(key, dataset, user, epoch) for user in users]
    numbers = map(int, found.split(",") if found else ())
    for position, user_key, revision in zip(numbers, numbers, numbers, strict=True):
        states[position].user_key, states[position].user_revision = user_key, revision
    return states


def find_users(
    database: Database, dataset: Dataset, names: Sequence[str | None]
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """The key and the revision of each of many users. The key is -1 for a name never seen."""
    sql, texts = database.dialect, [name or "" for name in names]
    # In the index's own order, ten thousand lookups take half the time.
    order = sorted(range(len(names)), key=texts.__getitem__)
    statement = f"SELECT ({sql.find_users_sql}) FROM datasets AS d WHERE d.id = {sql.placeholder}"
    rows = sql.point_read(statement, (orjson.dumps([texts[n] for n in order]).decode(), dataset.id))
    found = np.fromstring((rows and rows[0][0]) or "", np.int64, sep=",").reshape(-1, 3)
    keys, revisions = np.full(len(names), -1, np.int32), np.zeros(len(names), np.int64)
    asked = np.array(order, np.intp)[found[:, 0]]
    keys[asked], revisions[asked] = found[:, 1], found[:, 2]
    return keys, revisions


def get_by_id(connection: Connection, dataset_id: int, *, lock: bool = False) -> Dataset:
    """The dataset of this id, for work during which the name may pass to a new one. Raises NotFound."""
    query = select(datasets).where(datasets.c.id == dataset_id, datasets.c.name.is_not(None))
    if row := connection.execute(query.with_for_update(key_share=True) if lock else query).first():
        return from_row(row)
    raise NotFound("dataset_not_found", "The dataset was deleted meanwhile.")


def lock_or_create(connection: Connection, name: str) -> tuple[Dataset, bool]:
    """The locked dataset, and whether this call created it."""
    if dataset := find(connection, name, lock=True):
        return dataset, False
    if connection.execute(select(func.count(datasets.c.name))).scalar_one() >= MAX_DATASETS:
        raise Conflict(
            "too_many_datasets", f"There may be up to {MAX_DATASETS:,} datasets. Delete one first."
        )
    new = (
        dialect_of(connection)
        .insert(datasets)
        .values(
            name=name,
            settings=DatasetSettings().to_json(),
            token_secret=secrets.token_urlsafe(),
            created_at=timestamps.now(),
        )
    )
    created = connection.execute(new.on_conflict_do_nothing().returning(datasets.c.id)).first()
    return get(connection, name, lock=True), created is not None


def page(connection: Connection, after_id: int, limit: int, only: str | None = None) -> list[Dataset]:
    """The datasets after an id, oldest first; with `only`, just the one of that name."""
    named = datasets.c.name.is_not(None) if only is None else datasets.c.name == only
    later = named & (datasets.c.id > literal(after_id, BigInteger))
    query = select(datasets).where(later).order_by(datasets.c.id).limit(limit)
    return [from_row(row) for row in connection.execute(query)]


def set_columns(connection: Connection, dataset: Dataset, **columns: object) -> None:
    """Change a dataset's row."""
    connection.execute(_UPDATE, {"dataset_id": dataset.id, **columns})


def advance(connection: Connection, dataset: Dataset, **columns: Any) -> None:
    """Move a locked dataset to its next revision, which a fit will then take in when the schedule says."""
    columns["revision"] = dataset.next_revision
    if dataset.revision == dataset.attempted_revision:
        columns["unfitted_since"] = database_time(connection)
    _set_and_schedule(connection, dataset, columns)


def want_fit(connection: Connection, dataset: Dataset, within: int = 0) -> None:
    """Have a fit of a locked dataset start at once, or `within` some microseconds, whatever the schedule
    would say. Call it after the transaction's other changes to the dataset."""
    dataset = get_by_id(connection, dataset.id)
    wanted_at = database_time(connection) + within
    if dataset.fit_wanted_at is None or wanted_at < dataset.fit_wanted_at:
        _set_and_schedule(connection, dataset, {"fit_wanted_at": wanted_at})


def reschedule(connection: Connection, dataset: Dataset, **columns: Any) -> None:
    """Work out a locked dataset's next fit again, from its row as it now stands and these changes to it."""
    _set_and_schedule(connection, get_by_id(connection, dataset.id), columns)


def _set_and_schedule(connection: Connection, dataset: Dataset, columns: dict[str, Any]) -> None:
    next_fit_at = schedule.next_fit_at(replace(dataset, **columns))
    set_columns(connection, dataset, next_fit_at=next_fit_at, **columns)


def delete(connection: Connection, dataset: Dataset) -> None:
    """Delete a dataset: its name is free at once, and a worker sweeps the rows away in short steps."""
    set_columns(connection, dataset, name=None, model_id=None)


def from_row(row: Sequence[Any]) -> Dataset:
    """The dataset that a row of the table describes."""
    identifier, name, settings, *others = row
    return Dataset(identifier, name, _parse_settings(settings), *others)
