"""Fitted models: written as a draft in chunks, then published by one small commit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import orjson
from sqlalchemy import ColumnElement, Connection, insert, or_, select, update

from app import timestamps
from app.errors import NotFound
from app.store import chunks, datasets
from app.store.database import Database
from app.store.datasets import Dataset
from app.store.schema import datasets as datasets_table
from app.store.schema import model_chunks, models

VERSIONS_KEPT = 3


@dataclass(frozen=True)
class ModelRecord:
    id: str
    version: int
    revision: int
    layout: dict[str, Any]
    summary: dict[str, Any]
    created_at: int


def write_draft(
    database: Database,
    dataset: Dataset,
    model_id: str,
    layout: object,
    summary: object,
    data: Iterable[bytes],
) -> None:
    """`dataset` is the row as it stood before the fit read any rating."""
    with database.write() as connection:
        datasets.get_by_id(connection, dataset.id, lock=True)
        connection.execute(
            insert(models).values(
                id=model_id,
                dataset_id=dataset.id,
                status="draft",
                revision=dataset.revision,
                layout=orjson.dumps(layout).decode(),
                summary=orjson.dumps(summary, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
                created_at=timestamps.now(),
            )
        )
    for position, chunk in enumerate(data):
        with database.write_step() as connection:
            datasets.get_by_id(connection, dataset.id, lock=True)
            _require(connection, model_id, "draft")
            chunks.add(connection, model_chunks, model_id, position, chunk)


def publish(connection: Connection, dataset: Dataset, model_id: str) -> int:
    """Serve a draft as the locked dataset's next version."""
    _require(connection, model_id, "draft")
    version = dataset.last_model_version + 1
    published = {"status": "published", "version": version, "created_at": timestamps.now()}
    connection.execute(update(models).where(models.c.id == model_id).values(published))
    datasets.set_columns(connection, dataset, model_id=model_id, last_model_version=version)
    outdated = or_(models.c.version <= version - VERSIONS_KEPT, models.c.revision < dataset.erasure_revision)
    _drop(connection, dataset, outdated, models.c.id != model_id)
    return version


def withdraw(connection: Connection, dataset: Dataset) -> None:
    """Stop serving any model, when none describes the dataset any more."""
    datasets.set_columns(connection, dataset, model_id=None)
    _drop(connection, dataset)


def drop_drafts(connection: Connection, dataset: Dataset) -> None:
    _drop(connection, dataset, models.c.status == "draft")


def published(connection: Connection, dataset: Dataset) -> list[ModelRecord]:
    """Newest first."""
    query = select(models).where(models.c.dataset_id == dataset.id, models.c.status == "published")
    return [
        ModelRecord(
            r.id, r.version, r.revision, orjson.loads(r.layout), orjson.loads(r.summary), r.created_at
        )
        for r in connection.execute(query.order_by(models.c.version.desc()))
    ]


def served(connection: Connection, dataset: Dataset) -> ModelRecord | None:
    return next((record for record in published(connection, dataset) if record.id == dataset.model_id), None)


def served_ids(connection: Connection) -> dict[int, str | None]:
    """The served model of every live dataset."""
    live = select(datasets_table.c.id, datasets_table.c.model_id).where(datasets_table.c.name.is_not(None))
    return dict(connection.execute(live).all())


def read_chunks(connection: Connection, model_id: str) -> Iterator[bytes]:
    position = 0
    while chunk := chunks.first_from(connection, model_chunks, model_id, position):
        position = chunk[0] + 1
        yield chunk[1]


def _require(connection: Connection, model_id: str, status: str) -> None:
    if connection.scalar(select(models.c.status).where(models.c.id == model_id)) != status:
        raise NotFound("model_dropped", "The model was dropped before it was published.")


def _drop(connection: Connection, dataset: Dataset, *conditions: ColumnElement[bool]) -> None:
    """Mark models for a worker to sweep away."""
    statement = update(models).where(models.c.dataset_id == dataset.id, *conditions)
    connection.execute(statement.values(status="dropped"))
