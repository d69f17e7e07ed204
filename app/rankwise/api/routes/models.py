"""Routes that list a dataset's model versions and pin one."""

from fastapi import APIRouter

from rankwise.api.access import AdminKey, ReadKey
from rankwise.api.routing import DATASET, AdmittedRoute, in_thread
from rankwise.schemas import Id
from rankwise.services import models
from rankwise.services.models import ModelVersions, Pin

router = APIRouter(prefix=DATASET, tags=["Models"], route_class=AdmittedRoute)


@router.get("/models")
async def list_models(call: ReadKey, dataset: Id) -> ModelVersions:
    """The versions kept, newest first."""
    return await in_thread(models.list_models, call, dataset)


@router.put("/models/pin")
async def pin_model(call: AdminKey, dataset: Id, body: Pin) -> ModelVersions:
    """Roll back to a version, or keep the present one, until the pin is deleted. Fits go on, less often."""
    return await in_thread(models.pin_model, call, dataset, body)


@router.delete("/models/pin", status_code=204)
async def unpin_model(call: AdminKey, dataset: Id) -> None:
    """Serve the newest version again."""
    await in_thread(models.unpin_model, call, dataset)
