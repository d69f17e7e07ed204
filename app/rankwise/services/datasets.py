"""Datasets: their settings, their state, and their deletion."""

from datetime import datetime

from pydantic import ConfigDict

from rankwise.dataset_settings import DatasetSettings
from rankwise.schemas import Answer, Schema
from rankwise.services.call import Call
from rankwise.services.models import FitState, ModelVersion
from rankwise.services.paging import Paged
from rankwise.serving.catalogue_only import in_force
from rankwise.store import datasets, fits, imports, models
from rankwise.store.configure import configure
from rankwise.store.database import Connection
from rankwise.store.datasets import Dataset
from rankwise.timestamps import to_datetime


class DatasetState(DatasetSettings):
    """The settings, with counts and the state of the model."""

    model_config = ConfigDict(json_schema_extra=None)

    catalogue_only_automatic: bool
    """Whether `catalogue_only` is left to each fit."""
    name: str
    created_at: datetime | None
    revision: int
    """Rises with each change to the ratings, events, catalogue, exclusions, settings or scenarios."""
    users: int
    items: int
    ratings: int
    """In a dataset of events, the same as `events`."""
    events: int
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
    """Whether a stored model still holds an erased user or item. A fit within the hour removes them."""
    last_fit: FitState | None
    next_fit_at: datetime | None
    """When the next fit is due. More writes may bring it forward. Null if there is nothing new to fit."""


class ConfiguredDataset(DatasetState):
    """A dataset after a change of its settings."""

    dataset_created: bool


class ConfigureOptions(Schema):
    """What a change of settings may destroy."""

    purge: bool = False
    """Allow a `retain_days` that deletes over half of the events, or `event_types` that leave stored
    events with no role."""


class Datasets(Answer):
    """A page of datasets."""

    datasets: list[DatasetState]
    next_cursor: str | None


def list_datasets(call: Call, query: Paged) -> Datasets:
    """The datasets, oldest first. A key for one dataset sees only that one."""
    only = call.key.dataset_name if call.key else None
    with call.database.read() as connection:
        found = datasets.page(connection, query.after(0)[0], query.page_size + 1, only)
        page, next_cursor = query.page(found, lambda dataset: [dataset.id])
        return Datasets([_state(connection, dataset) for dataset in page], next_cursor)


def get_dataset(call: Call, dataset: str) -> DatasetState:
    """A dataset's settings, counts and model."""
    with call.database.read() as connection:
        return _state(connection, datasets.get(connection, dataset))


def configure_dataset(
    call: Call, dataset: str, query: ConfigureOptions, body: DatasetSettings
) -> ConfiguredDataset:
    """Create the dataset, or change the settings named. One that a fit follows starts a fit."""
    created = configure(call.database, dataset, body, purge=query.purge)
    return ConfiguredDataset(dataset_created=created, **dict(get_dataset(call, dataset)))


def delete_dataset(call: Call, dataset: str) -> None:
    """Delete the dataset with its ratings and models."""
    with call.database.write() as connection:
        datasets.delete(connection, datasets.get(connection, dataset, lock=True))
        imports.disown(connection, dataset)


def _state(connection: Connection, dataset: Dataset) -> DatasetState:
    record, fit = models.served(connection, dataset), fits.latest(connection, dataset)
    catalogue_only = in_force(dataset.settings, record.summary if record else None)
    return DatasetState(
        **(dict(dataset.settings) | {"catalogue_only": catalogue_only}),
        catalogue_only_automatic=dataset.settings.catalogue_only is None,
        name=dataset.name,
        created_at=to_datetime(dataset.created_at),
        revision=dataset.revision + dataset.catalogue_revision + dataset.scenario_revision,
        users=dataset.user_count,
        items=dataset.item_count,
        ratings=dataset.event_count if dataset.events else dataset.rating_count,
        events=dataset.event_count,
        strays=record.summary["strays"] if record else 0,
        model_version=record.version if record else None,
        model=ModelVersion.of(record, dataset.model_id) if record else None,
        pinned=dataset.pinned,
        unfitted_ratings=models.unfitted_ratings(dataset, record),
        up_to_date=record is not None and record.revision == dataset.revision,
        purge_pending=fits.purge_pending(connection, dataset),
        last_fit=FitState.of(fit) if fit else None,
        next_fit_at=to_datetime(fits.next_fit_at(connection, dataset)),
    )
