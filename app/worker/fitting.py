"""Runs one leased fit to its end: a published model, or a reason."""

import logging
import uuid
from contextlib import suppress

from app.dataset_settings import DatasetSettings
from app.errors import NotFound, Unavailable
from app.model.fit import Model, fit
from app.model.imputation.choice import ImputerOptions
from app.model.packing import pack
from app.model.refit import refit
from app.model.table import FitOptions
from app.store import datasets, fits, models
from app.store.database import Database
from app.store.datasets import Dataset
from app.store.fits import Lease, LeaseLost
from app.worker import findings
from app.worker.findings import Findings
from app.worker.load import load_table
from app.worker.previous import find_previous
from app.worker.progress import Progress

log = logging.getLogger(__name__)


def run_fit(database: Database, lease: Lease, lease_seconds: float) -> None:
    name = lease.dataset.name
    try:
        with Progress(database, lease, lease_seconds) as progress:
            _fit_or_fail(database, lease, progress)
    except (LeaseLost, NotFound):
        log.info("Gave up the fit of %r: it was taken over, or the dataset was deleted", name)
    except BaseException:
        with suppress(Unavailable, LeaseLost), database.write() as connection:
            fits.release(connection, lease)
        raise


def _fit_or_fail(database: Database, lease: Lease, progress: Progress) -> None:
    try:
        model_id = _write_draft(database, lease, progress)
    except (LeaseLost, NotFound, Unavailable):
        raise
    except Exception as error:
        log.exception("The fit of %r failed", lease.dataset.name)
        with database.write() as connection:
            fits.finish(connection, lease, error=f"{type(error).__name__}: {error}")
        return
    with database.write() as connection:
        if model_id:
            fits.finish(connection, lease, model_id=model_id)
        else:
            models.withdraw(connection, datasets.get_by_id(connection, lease.dataset.id, lock=True))
            fits.finish(connection, lease, error="The dataset has no ratings to fit. Write some first.")
    log.info("Finished the fit of %r in %.1f s", lease.dataset.name, sum(progress.seconds.values()))


def _write_draft(database: Database, lease: Lease, progress: Progress) -> str | None:
    fitted = _fit(database, lease.dataset, progress)
    if fitted is None:
        return None
    model, found = fitted
    progress.begin("publish")
    packed, model_id = pack(model), uuid.uuid4().hex
    summary = {**_summary(model), **found, "bytes": packed.layout["bytes"], "seconds": progress.seconds}
    held = model.table.users.keys, model.table.items.keys
    models.write_draft(database, lease.dataset, model_id, packed.layout, summary, packed.chunks(), held)
    return model_id


def _fit(database: Database, dataset: Dataset, progress: Progress) -> tuple[Model, Findings] | None:
    """A refit if the previous model allows one, and otherwise a cold fit. None if there are no ratings."""
    progress.begin("load")
    options, previous = fit_options(dataset.settings), find_previous(database, dataset)
    table = load_table(database, dataset, previous)
    if table is None:
        return None
    carried = findings.carry_over(previous, dataset, table, options) if previous else None
    del previous  # A fit has no memory to spare for a second model.
    if carried:
        inheritance, found = carried
        return refit(table, options, inheritance, progress.begin), found
    model, rehearsal = fit(table, options, progress.begin)
    return model, findings.of_rehearsal(rehearsal, dataset, table)


def fit_options(settings: DatasetSettings) -> FitOptions:
    imputer = ImputerOptions(settings.method, settings.rank, settings.fill)
    return FitOptions(settings.events, settings.scale, settings.like_threshold, settings.max_rank, imputer)


def _summary(model: Model) -> dict[str, object]:
    return {
        "users": len(model.table.users),
        "items": len(model.table.items),
        "ratings": len(model.table.ratings.values),
        "strays": len(model.table.ratings.values) - int(model.popularity.support.sum()),
        "max_rank": len(model.space.values),
        "method": model.ratings.imputer.method if model.ratings else None,
        "rank": model.ratings.imputer.rank if model.ratings else None,
        "like_threshold": model.popularity.like_threshold,
    }
