"""The queue of fits. A dataset has at most one queued and one running; its row lock guards both."""

import uuid
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, Connection, delete, exists, insert, or_, select, text, true, update

from rankwise.errors import NotFound
from rankwise.store import datasets, models, schema
from rankwise.store.database import database_time
from rankwise.store.datasets import Dataset
from rankwise.store.schema import fits, imports
from rankwise.timestamps import SECOND

Status = Literal["queued", "running", "succeeded", "failed"]

MAX_DEATHS = 3
FITS_KEPT = 100
# After a fit, a dataset rests this many times as long, so constant writes keep a worker a fifth busy.
REST_FACTOR = 4
MIN_REST = SECOND
RETRY_REST = 60 * SECOND
_RELEASED = 0

# Spelled as the partial index is, with no parameters, so that both planners use it.
_UNFINISHED = text("fits.status IN ('queued', 'running')")


@dataclass(frozen=True)
class Fit:
    """A row of the queue."""

    id: str
    dataset_id: int
    status: Status
    stage: str | None
    revision: int | None
    attempt: int
    deaths: int
    lease_expires_at: int | None
    model_version: int | None
    error: str | None
    created_at: int
    started_at: int | None
    finished_at: int | None


@dataclass(frozen=True)
class Lease:
    """The right to run a fit, with the dataset as it stood when the fit began."""

    fit: Fit
    dataset: Dataset


class LeaseLost(Exception):
    """Another worker has taken the fit over."""


def get(connection: Connection, dataset: Dataset, fit_id: str) -> Fit:
    """One fit. Raises NotFound."""
    if fit := _find(connection, dataset, fits.c.id == fit_id):
        return fit
    raise NotFound("fit_not_found", f"There is no fit {fit_id!r} among the dataset's last {FITS_KEPT}.")


def latest(connection: Connection, dataset: Dataset, *, finished: bool = False) -> Fit | None:
    """The newest fit, or the newest `finished` one."""
    return _find(connection, dataset, fits.c.finished_at.is_not(None) if finished else true())


def running(connection: Connection, dataset: Dataset) -> Fit | None:
    """The fit that a worker holds, if any."""
    return _find(connection, dataset, fits.c.status == "running")


def request(connection: Connection, dataset: Dataset) -> Fit:
    """A fit that will hold every write so far: one already under way if there is one, else a new one."""
    under_way = or_(fits.c.status == "queued", fits.c.revision == dataset.revision)
    if fit := _find(connection, dataset, fits.c.finished_at.is_(None), under_way):
        return fit
    fit_id = uuid.uuid4().hex
    created = {"id": fit_id, "dataset_id": dataset.id, "created_at": database_time(connection)}
    connection.execute(insert(fits).values(status="queued", **created))
    return get(connection, dataset, fit_id)


def due(connection: Connection) -> list[int]:
    """The ids of datasets with a fit to run, the one that has gone longest without one first."""
    now, dataset = database_time(connection), schema.datasets.c
    unfinished = exists().where(fits.c.dataset_id == dataset.id, _UNFINISHED)
    stale = (
        (dataset.revision > dataset.attempted_revision)
        & (dataset.rest_until <= now)
        & ((dataset.rating_count + dataset.event_count > 0) | dataset.model_id.is_not(None))
        & ~exists().where(imports.c.status == "merging", imports.c.dataset_id == dataset.id)
    )
    leased = unfinished.where(fits.c.lease_expires_at > now)
    query = select(dataset.id).where(dataset.name.is_not(None), stale | unfinished, ~leased)
    return list(connection.scalars(query.order_by(dataset.rest_until)))


def claim(connection: Connection, dataset_id: int, seconds: float) -> Lease | None:
    """Start a due dataset's fit, or take over one whose worker has gone. None if another worker was first."""
    dataset = datasets.get_by_id(connection, dataset_id, lock=True)
    if dataset_id not in due(connection):
        return None
    fit = running(connection, dataset) or request(connection, dataset)
    deaths = fit.deaths + (fit.lease_expires_at not in (None, _RELEASED))
    if deaths >= MAX_DEATHS:
        error = f"The worker died {MAX_DEATHS} times during this fit. It may need more memory."
        finish(connection, Lease(fit, dataset), error=error)
        return None
    models.drop_drafts(connection, dataset)
    now = database_time(connection)
    started = {
        "status": "running",
        "deaths": deaths,
        "stage": None,
        "started_at": now,
        "revision": dataset.revision,
    }
    _set(connection, fit, attempt=fit.attempt + 1, lease_expires_at=now + int(seconds * SECOND), **started)
    return Lease(get(connection, dataset, fit.id), dataset)


def renew(connection: Connection, lease: Lease, seconds: float, stage: str | None) -> None:
    """Extend a lease, and record the fit's stage. Raises LeaseLost."""
    expiry = database_time(connection) + int(seconds * SECOND)
    _set(connection, lease.fit, lease_expires_at=expiry, stage=stage)


def finish(
    connection: Connection,
    lease: Lease,
    *,
    model_id: str | None = None,
    error: str | None = None,
    retry: bool = False,
) -> None:
    """Publish the draft `model_id`, or record the `error`. Raises LeaseLost, so that neither commits. After
    an error the next fit waits for a write, unless it is to `retry` or an erasure is owed."""
    dataset, fit = datasets.get_by_id(connection, lease.dataset.id, lock=True), lease.fit
    now = database_time(connection)
    version = models.publish(connection, dataset, model_id) if model_id else None
    status = "succeeded" if model_id else "failed"
    _set(connection, fit, status=status, stage=None, finished_at=now, model_version=version, error=error)
    models.drop_drafts(connection, dataset)
    rest = max(MIN_REST, REST_FACTOR * (now - (fit.started_at or now)))
    datasets.set_columns(connection, dataset, attempted_revision=fit.revision, rest_until=now + rest)
    if error and (retry or purge_pending(connection, dataset)):
        datasets.set_columns(
            connection, dataset, attempted_revision=0, rest_until=now + max(rest, RETRY_REST)
        )
    own = fits.c.dataset_id == dataset.id
    kept = select(fits.c.id).where(own).order_by(fits.c.created_at.desc()).limit(FITS_KEPT)
    connection.execute(delete(fits).where(own, fits.c.id.not_in(kept)))


def cancel(connection: Connection, dataset: Dataset, reason: str) -> None:
    """Fail the running fit, if any, so that its worker cannot publish."""
    if fit := running(connection, dataset):
        _set(
            connection, fit, status="failed", stage=None, finished_at=database_time(connection), error=reason
        )


def purge_pending(connection: Connection, dataset: Dataset) -> bool:
    """Whether a published model holds an erased user or item, or a running fit may."""
    older = fits.c.revision < dataset.erasure_revision
    return bool(_find(connection, dataset, fits.c.status == "running", older)) or any(
        record.holds_erased for record in models.published(connection, dataset)
    )


def release(connection: Connection, lease: Lease) -> None:
    """Hand a fit back, for the next worker to take at once."""
    _set(connection, lease.fit, lease_expires_at=_RELEASED)


def _find(connection: Connection, dataset: Dataset, *conditions: ColumnElement[bool]) -> Fit | None:
    query = select(fits).where(fits.c.dataset_id == dataset.id, *conditions)
    row = connection.execute(query.order_by(fits.c.created_at.desc()).limit(1)).first()
    return Fit(*row) if row else None


def _set(connection: Connection, fit: Fit, **columns: object) -> None:
    held = (fits.c.id == fit.id) & (fits.c.attempt == fit.attempt) & fits.c.finished_at.is_(None)
    if not connection.execute(update(fits).where(held).values(columns)).rowcount:
        raise LeaseLost
