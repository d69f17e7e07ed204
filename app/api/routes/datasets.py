from datetime import datetime
from typing import Annotated

from fastapi import Body, Query
from pydantic import ConfigDict

from app.api import cursors, routing
from app.api.context import Db, Who
from app.api.fields import Paged, PathId
from app.api.routes.fits import FitState
from app.api.routes.models import ModelVersion
from app.dataset_settings import DatasetSettings
from app.store import datasets, fits, imports, models
from app.store.configure import configure
from app.store.database import Connection
from app.store.datasets import Dataset
from app.strict import Schema
from app.timestamps import to_datetime

router = routing.router("Datasets", prefix="/v1/datasets")


class DatasetState(DatasetSettings):
    """The settings, with counts and the state of the model."""

    model_config = ConfigDict(json_schema_extra=None)

    name: str
    created_at: datetime | None
    users: int
    items: int
    ratings: int
    strays: int
    """Ratings so far from all others that the served model ignores them. With a `scale` there are none."""
    model_version: int | None
    model: ModelVersion | None
    pinned: bool
    """Whether the served model stays, whatever is fitted later."""
    unfitted_ratings: int
    """Ratings written or deleted since the served model."""
    up_to_date: bool
    """Whether the served model holds every write and setting."""
    purge_pending: bool
    """Whether a stored model still holds an erased user or item. The next fit drops it."""
    last_fit: FitState | None


class ConfiguredDataset(DatasetState):
    dataset_created: bool


class Datasets(Schema):
    datasets: list[DatasetState]
    next_cursor: str | None


@router.get("")
def list_datasets(query: Annotated[Paged, Query()], database: Db, caller: Who) -> Datasets:
    """Oldest first. A key for one dataset sees only that one."""
    (after,) = cursors.position(query.cursor, 1) or [0]
    with database.read() as connection:
        found = datasets.page(connection, after, query.page_size + 1, only=caller.dataset)
        states = [_state(connection, dataset) for dataset in found[: query.page_size]]
    return Datasets(
        datasets=states, next_cursor=cursors.after(found[-2].id) if len(found) > query.page_size else None
    )


@router.get("/{dataset}")
def get_dataset(dataset: PathId, database: Db) -> DatasetState:
    with database.read() as connection:
        return _state(connection, datasets.get(connection, dataset))


@router.put("/{dataset}")
def configure_dataset(
    dataset: PathId, database: Db, changes: Annotated[DatasetSettings, Body(default_factory=DatasetSettings)]
) -> ConfiguredDataset:
    """Create the dataset, or change the settings named. A change starts a refit."""
    created = configure(database, dataset, changes)
    return ConfiguredDataset(dataset_created=created, **dict(get_dataset(dataset, database)))


@router.delete("/{dataset}", status_code=204)
def delete_dataset(dataset: PathId, database: Db) -> None:
    """Delete the dataset with its ratings and models."""
    with database.write() as connection:
        datasets.delete(connection, datasets.get(connection, dataset, lock=True))
        imports.disown(connection, dataset)


def _state(connection: Connection, dataset: Dataset) -> DatasetState:
    record, fit = models.served(connection, dataset), fits.latest(connection, dataset)
    return DatasetState(
        **dict(dataset.settings),
        name=dataset.name,
        created_at=to_datetime(dataset.created_at),
        users=dataset.user_count,
        items=dataset.item_count,
        ratings=dataset.rating_count,
        strays=record.summary.get("strays", 0) if record else 0,
        model_version=record.version if record else None,
        model=ModelVersion.of(record, dataset.model_id) if record else None,
        pinned=dataset.pinned,
        unfitted_ratings=models.unfitted_ratings(dataset, record),
        up_to_date=record is not None and record.revision == dataset.revision,
        purge_pending=fits.purge_pending(connection, dataset),
        last_fit=FitState.of(fit) if fit else None,
    )
