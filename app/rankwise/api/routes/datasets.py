"""Routes that list, configure, check and delete datasets."""

from typing import Annotated

from fastapi import APIRouter, Query

from rankwise.api.access import AdminKey, ReadKey
from rankwise.api.routing import AdmittedRoute, in_thread
from rankwise.dataset_settings import DatasetSettings
from rankwise.schemas import Id
from rankwise.services import datasets
from rankwise.services.activity import Activity, ActivityQuery, activity_of
from rankwise.services.datasets import ConfiguredDataset, ConfigureOptions, Datasets, DatasetState
from rankwise.services.health.report import DatasetHealth, health_of
from rankwise.services.paging import Paged

_NO_CHANGES = DatasetSettings()

router = APIRouter(tags=["Datasets"], route_class=AdmittedRoute)


@router.get("/v1/datasets")
async def list_datasets(call: ReadKey, query: Annotated[Paged, Query()]) -> Datasets:
    """The datasets, oldest first. A key for one dataset sees only that one."""
    return await in_thread(datasets.list_datasets, call, query)


@router.get("/v1/datasets/{dataset}")
async def get_dataset(call: ReadKey, dataset: Id) -> DatasetState:
    """A dataset's settings, counts and model."""
    return await in_thread(datasets.get_dataset, call, dataset)


@router.get("/v1/datasets/{dataset}/health")
async def get_health(call: ReadKey, dataset: Id) -> DatasetHealth:
    """What is wrong with a dataset's data, its model or the workers, and the requests that mend it."""
    return await in_thread(health_of, call, dataset)


@router.get("/v1/datasets/{dataset}/activity")
async def get_activity(call: ReadKey, dataset: Id, query: Annotated[ActivityQuery, Query()]) -> Activity:
    """How many of the stored ratings and events are dated on each day."""
    return await in_thread(activity_of, call, dataset, query)


@router.put("/v1/datasets/{dataset}")
async def configure_dataset(
    call: AdminKey,
    dataset: Id,
    query: Annotated[ConfigureOptions, Query()],
    body: DatasetSettings = _NO_CHANGES,
) -> ConfiguredDataset:
    """Create the dataset, or change the settings named. One that a fit follows starts a fit."""
    return await in_thread(datasets.configure_dataset, call, dataset, query, body)


@router.delete("/v1/datasets/{dataset}", status_code=204)
async def delete_dataset(call: AdminKey, dataset: Id) -> None:
    """Delete the dataset with its ratings and models."""
    await in_thread(datasets.delete_dataset, call, dataset)
