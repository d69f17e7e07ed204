"""A dataset's row: its settings, its counters, and the lock that puts its writes in order."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from sqlalchemy import BigInteger, Connection, Table, bindparam, func, literal, select, update
from sqlalchemy.dialects import postgresql, sqlite

from app import timestamps
from app.dataset_settings import DatasetSettings
from app.errors import Conflict, NotFound
from app.limits import MAX_DATASETS
from app.store.schema import datasets, events, ratings


@dataclass(slots=True)
class Dataset:
    """The columns of the table, in order. Not frozen, since that triples the cost of every request's copy."""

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
    change_count: int
    token_secret: str = field(repr=False)
    model_id: str | None
    pinned: bool
    last_model_version: int
    attempted_revision: int
    rest_until: int

    @property
    def feedback_table(self) -> Table:
        return events if self.settings.events else ratings

    @property
    def next_revision(self) -> int:
        return self.revision + 1

    @property
    def next_catalogue_revision(self) -> int:
        return self.catalogue_revision + 1


_BY_NAME = select(datasets).where(datasets.c.name == bindparam("name"))
_LOCK_BY_NAME = _BY_NAME.with_for_update(key_share=True)
_UPDATE = update(datasets).where(datasets.c.id == bindparam("dataset_id"))


def find(connection: Connection, name: str, *, lock: bool = False) -> Dataset | None:
    row = connection.execute(_LOCK_BY_NAME if lock else _BY_NAME, {"name": name}).first()
    return from_row(row) if row else None


def get(connection: Connection, name: str, *, lock: bool = False) -> Dataset:
    if dataset := find(connection, name, lock=lock):
        return dataset
    raise NotFound("dataset_not_found", f"There is no dataset {name!r}. The first write creates it.")


def get_by_id(connection: Connection, dataset_id: int, *, lock: bool = False) -> Dataset:
    """For work during which the name may pass to a new dataset."""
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
        (sqlite if connection.dialect.name == "sqlite" else postgresql)
        .insert(datasets)
        .values(
            name=name,
            settings=DatasetSettings().model_dump_json(),
            token_secret=secrets.token_urlsafe(),
            created_at=timestamps.now(),
        )
    )
    created = connection.execute(new.on_conflict_do_nothing().returning(datasets.c.id)).first()
    return get(connection, name, lock=True), created is not None


def page(connection: Connection, after_id: int, limit: int, only: str | None = None) -> list[Dataset]:
    named = datasets.c.name.is_not(None) if only is None else datasets.c.name == only
    later = named & (datasets.c.id > literal(after_id, BigInteger))
    query = select(datasets).where(later).order_by(datasets.c.id).limit(limit)
    return [from_row(row) for row in connection.execute(query)]


def set_columns(connection: Connection, dataset: Dataset, **columns: object) -> None:
    connection.execute(_UPDATE, {"dataset_id": dataset.id, **columns})


def advance(connection: Connection, dataset: Dataset, **columns: object) -> None:
    """Move a locked dataset to its next revision, which is what makes a refit due."""
    set_columns(connection, dataset, revision=dataset.next_revision, **columns)


def delete(connection: Connection, dataset: Dataset) -> None:
    """Free the name at once. A worker sweeps the rows away in short steps."""
    set_columns(connection, dataset, name=None, model_id=None)


_parse_settings = lru_cache(maxsize=1024)(DatasetSettings.model_validate_json)


def from_row(row: Sequence[Any]) -> Dataset:
    identifier, name, settings, *others = row
    return Dataset(identifier, name, _parse_settings(settings), *others)
