"""Fits, the model versions that they publish, and pins."""

import asyncio
import time
from dataclasses import fields
from datetime import datetime
from functools import partial
from typing import Any, Literal, Self

from pydantic import Field

from rankwise.schemas import Answer, Schema
from rankwise.services.call import Call
from rankwise.store import datasets, fits, models
from rankwise.store.fits import Fit, Status
from rankwise.store.models import ModelRecord
from rankwise.timestamps import to_datetime
from rankwise.training.quality import Quality

WAIT_SECONDS = 600
POLL_SECONDS = 0.05


class FitQuery(Schema):
    """How to ask for a fit."""

    wait: bool = Field(default=False, description="Answer when the fit ends, or after ten minutes.")


class Pin(Schema):
    """The version to serve."""

    version: int = Field(strict=True, examples=[3])


class FitState(Answer):
    """How far a fit has come."""

    id: str
    status: Status
    stage: str | None
    model_version: int | None
    error: str | None
    """Why the fit failed. The model before it is still served."""
    created_at: datetime | None
    finished_at: datetime | None

    @classmethod
    def of(cls, fit: Fit) -> Self:
        """The state of a stored fit."""
        times = to_datetime(fit.created_at), to_datetime(fit.finished_at)
        return cls(fit.id, fit.status, fit.stage, fit.model_version, fit.error, *times)


class ModelVersion(Answer):
    """One published model: its size, its quality and what it cost."""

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
    carried_from: int | None
    """Null, unless release 0.2.0 or earlier fitted this version and took `quality`, `chosen` and the
    precision report over from the version named."""
    engine: Literal["local", "dask"]
    """Where it was fitted: in one process, or on a cluster."""
    bytes: int
    seconds: dict[str, float]
    """The time that each stage of the fit took."""

    @classmethod
    def of(cls, record: ModelRecord, served_id: str | None) -> Self:
        """The description of a stored model."""
        known: dict[str, Any] = (
            {"engine": "local"}
            | record.summary
            | {
                "version": record.version,
                "served": record.id == served_id,
                "created_at": to_datetime(record.created_at),
                "quality": Quality.of(record.summary["quality"]),
            }
        )
        return cls(**{field.name: known[field.name] for field in fields(cls)})


class ModelVersions(Answer):
    """The versions kept, newest first."""

    models: list[ModelVersion]
    pinned: bool


async def request_fit(call: Call, dataset: str, query: FitQuery) -> FitState:
    """Refit with every write so far. A worker also does this by itself, at the dataset's `next_fit_at`."""

    def enqueue() -> Fit:
        with call.database.write() as connection:
            return fits.request(connection, datasets.get(connection, dataset, lock=True))

    deadline, fit = time.monotonic() + WAIT_SECONDS * query.wait, await call.run(enqueue)
    state = FitState.of(fit)
    while not state.finished_at and time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
        state = await call.run(partial(get_fit, call, dataset, fit.id))
    if state.finished_at:
        await call.run(partial(call.runtime.caches.registry.swap_model, fit.dataset_id))
    return state


def get_fit(call: Call, dataset: str, fit_id: str) -> FitState:
    """The state of one of the dataset's last 100 fits."""
    with call.database.read() as connection:
        return FitState.of(fits.get(connection, datasets.get(connection, dataset), fit_id))


def list_models(call: Call, dataset: str) -> ModelVersions:
    """The versions kept, newest first."""
    with call.database.read() as connection:
        found = datasets.get(connection, dataset)
        records = models.published(connection, found)
    return ModelVersions([ModelVersion.of(record, found.model_id) for record in records], found.pinned)


def pin_model(call: Call, dataset: str, body: Pin) -> ModelVersions:
    """Roll back to a version, or keep the present one, until the pin is deleted. Fits go on meanwhile, less
    often."""
    with call.database.write() as connection:
        models.pin(connection, datasets.get(connection, dataset, lock=True), body.version)
    return list_models(call, dataset)


def unpin_model(call: Call, dataset: str) -> None:
    """Serve the newest version again."""
    with call.database.write() as connection:
        models.serve_newest(connection, datasets.get(connection, dataset, lock=True))
