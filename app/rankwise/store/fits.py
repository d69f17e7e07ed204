"""The queue of fits. A dataset has at most one queued and one running; its row lock guards both."""

import uuid
from dataclasses import dataclass
from functools import cache
from typing import Literal

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Select,
    bindparam,
    delete,
    insert,
    or_,
    select,
    text,
    true,
    update,
)

from rankwise.errors import NotFound
from rankwise.store import datasets, models, schedule, schema
from rankwise.store.database import database_time
from rankwise.store.datasets import Dataset
from rankwise.store.imports import CHANGING_ROWS
from rankwise.store.models import RefittedPin
from rankwise.store.schema import fits, imports
from rankwise.timestamps import SECOND

Status = Literal["queued", "running", "succeeded", "failed"]

MAX_DEATHS = 3
FITS_KEPT = 100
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


def next_fit_at(connection: Connection, dataset: Dataset) -> int | None:
    """When the next fit is due, whether it was requested or scheduled. None if none is."""
    queued = _find(connection, dataset, fits.c.status == "queued")
    return queued.created_at if queued else dataset.next_fit_at


def due(connection: Connection) -> list[int]:
    """The ids of datasets with a fit to run, the one that has gone longest without one first."""
    return list(connection.scalars(_due_query(), {"now": database_time(connection)}))


@cache
def _due_query() -> Select[int]:
    """Built once, since an idle worker does little else than run it."""
    now = bindparam("now", type_=BigInteger)
    dataset = schema.datasets.c
    importing = select(imports.c.dataset_id).where(CHANGING_ROWS)
    unfinished = select(fits.c.dataset_id).where(_UNFINISHED)
    leased = unfinished.where(fits.c.lease_expires_at > now)
    scheduled = (dataset.next_fit_at <= now) & dataset.id.not_in(importing)
    return (
        select(dataset.id)
        .where(scheduled | dataset.id.in_(unfinished), dataset.id.not_in(leased), dataset.name.is_not(None))
        .order_by(dataset.fitted_at)
    )


def claim(connection: Connection, dataset_id: int, seconds: float) -> Lease | None:
    """Start a due dataset's fit, or take over one whose worker has gone. None if another worker was first."""
    dataset = datasets.get_by_id(connection, dataset_id, lock=True)
    if dataset_id not in due(connection):
        return None
    fit = running(connection, dataset) or request(connection, dataset)
    worker_died = fit.lease_expires_at not in (None, _RELEASED)
    deaths = fit.deaths + worker_died
    if deaths >= MAX_DEATHS:
        error = f"The worker died {MAX_DEATHS} times during this fit. It may need more memory."
        fail(connection, Lease(fit, dataset), error)
        return None

    models.drop_drafts(connection, dataset)
    now = database_time(connection)
    _set(
        connection,
        fit,
        status="running",
        stage=None,
        revision=dataset.revision,
        attempt=fit.attempt + 1,
        deaths=deaths,
        started_at=now,
        lease_expires_at=now + int(seconds * SECOND),
    )
    datasets.reschedule(
        connection, dataset, attempted_revision=dataset.revision, fitted_at=now, fit_wanted_at=None
    )
    return Lease(get(connection, dataset, fit.id), dataset)


def renew(connection: Connection, lease: Lease, seconds: float, stage: str | None) -> None:
    """Extend a lease, and record the fit's stage. Raises LeaseLost."""
    expiry = database_time(connection) + int(seconds * SECOND)
    _set(connection, lease.fit, lease_expires_at=expiry, stage=stage)


def succeed(connection: Connection, lease: Lease, draft_id: str, pin: RefittedPin | None) -> None:
    """Publish a fit's drafts. Raises LeaseLost, so that nothing commits."""
    dataset = datasets.get_by_id(connection, lease.dataset.id, lock=True)
    erased_meanwhile = dataset.erasure_revision > lease.dataset.revision
    if pin:
        models.replace_pin(connection, dataset, pin, holds_erased=erased_meanwhile)
        dataset = datasets.get_by_id(connection, dataset.id)
    version = models.publish(connection, dataset, draft_id, holds_erased=erased_meanwhile)

    cost = schedule.cost_of(models.summary_of(connection, draft_id))
    datasets.set_columns(connection, dataset, fit_cost=cost, fitted_change_count=lease.dataset.change_count)
    _finish(connection, dataset, lease.fit, status="succeeded", model_version=version)
    if purge_pending(connection, dataset) and not erased_meanwhile:
        datasets.want_fit(connection, dataset)  # The pin moved meanwhile, to a version that needs a fit too.


def fail(connection: Connection, lease: Lease, error: str, *, retry: bool = False) -> None:
    """Record why a fit failed. Raises LeaseLost. The next fit waits for a write, unless it is to `retry` or
    an erasure is owed."""
    dataset = datasets.get_by_id(connection, lease.dataset.id, lock=True)
    rest = _finish(connection, dataset, lease.fit, status="failed", error=error)
    if retry or purge_pending(connection, dataset):
        datasets.want_fit(connection, dataset, within=max(rest, schedule.RETRY_REST))


def _finish(connection: Connection, dataset: Dataset, fit: Fit, **outcome: object) -> int:
    """End a fit, and schedule the next. Returns how long the dataset now rests."""
    now = database_time(connection)
    _set(connection, fit, stage=None, finished_at=now, **outcome)
    models.drop_drafts(connection, dataset)

    own = fits.c.dataset_id == dataset.id
    kept = select(fits.c.id).where(own).order_by(fits.c.created_at.desc()).limit(FITS_KEPT)
    connection.execute(delete(fits).where(own, fits.c.id.not_in(kept)))

    rest = schedule.rest_after(now - (fit.started_at or now))
    datasets.reschedule(connection, dataset, fitted_at=now, rest_until=now + rest)
    return rest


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
