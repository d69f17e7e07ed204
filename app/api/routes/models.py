from datetime import datetime
from typing import Any, Self

from pydantic import Field

from app.api import routing
from app.api.context import Db
from app.api.fields import PathId
from app.model.rehearsal import Quality
from app.store import datasets, models
from app.store.models import ModelRecord
from app.strict import Schema
from app.timestamps import to_datetime

router = routing.router("Models")


class ModelVersion(Schema):
    version: int
    served: bool
    created_at: datetime
    users: int
    items: int
    ratings: int
    max_rank: int
    method: str | None
    rank: int | None
    like_threshold: float | None
    quality: Quality | None
    """This version's choices, fitted without a held-out sample and graded on it. Null on tiny tables."""
    chosen: dict[str, Any] | None
    """The automatic choices made on the held-out ratings."""
    carried_from: int | None = None
    """The version at which `quality`, `chosen`, the intervals' calibration and the precision report were
    measured, if few ratings had changed and this one took them over. Null if they are its own."""
    bytes: int
    seconds: dict[str, float] = Field(examples=[{"load": 0.06, "svd": 0.2}])
    """The time that each stage of the fit took."""

    @classmethod
    def of(cls, record: ModelRecord, served_id: str | None) -> Self:
        state: dict[str, Any] = {
            "served": record.id == served_id,
            "created_at": to_datetime(record.created_at),
        }
        shown = {name: value for name, value in record.summary.items() if name in cls.model_fields}
        return cls(version=record.version, **state, **shown)


class ModelVersions(Schema):
    models: list[ModelVersion]
    pinned: bool


class Pin(Schema):
    version: int = Field(strict=True, examples=[3])


@router.get("/models")
def list_models(dataset: PathId, database: Db) -> ModelVersions:
    """The versions kept, newest first."""
    with database.read() as connection:
        found = datasets.get(connection, dataset)
        versions = [ModelVersion.of(record, found.model_id) for record in models.published(connection, found)]
    return ModelVersions(models=versions, pinned=found.pinned)


@router.put("/models/pin")
def pin_model(dataset: PathId, pin: Pin, database: Db) -> ModelVersions:
    """Roll back to a version, or keep the present one, until the pin is deleted. Fits go on meanwhile."""
    with database.write() as connection:
        models.pin(connection, datasets.get(connection, dataset, lock=True), pin.version)
    return list_models(dataset, database)


@router.delete("/models/pin", status_code=204)
def unpin_model(dataset: PathId, database: Db) -> None:
    """Serve the newest version again."""
    with database.write() as connection:
        models.serve_newest(connection, datasets.get(connection, dataset, lock=True))
