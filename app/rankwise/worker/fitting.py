"""Runs one leased fit to its end: a published model, or a reason."""

import logging
import uuid
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from rankwise.data.interactions import InteractionLog, TrainingData
from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import NotFound, Unavailable
from rankwise.fit_settings import fit_options
from rankwise.linalg.partitions import Cluster, ClusterLost
from rankwise.loading.model_files import open_once
from rankwise.models.model import Model
from rankwise.serving.catalogue_only import covers
from rankwise.settings import ClusterPolicy
from rankwise.store import datasets, fits, models
from rankwise.store.database import Database
from rankwise.store.datasets import Dataset
from rankwise.store.described import described_keys
from rankwise.store.fits import Lease, LeaseLost
from rankwise.store.models import ModelRecord, RefittedPin
from rankwise.training.artifact import Unreadable, pack
from rankwise.training.fit import fit
from rankwise.training.summary import summarize
from rankwise.worker.load import load_data, load_from_model, load_on_cluster
from rankwise.worker.progress import Progress

log = logging.getLogger(__name__)


def run_fit(
    database: Database, lease: Lease, lease_seconds: float, policy: ClusterPolicy | None = None
) -> None:
    """Run a leased fit. If this process is stopped, the fit is handed back."""
    name = lease.dataset.name
    same_history = database.in_this_epoch()  # A model must not hold rows that a failover has lost.
    try:
        with Progress(same_history, lease, lease_seconds) as progress:
            _fit_and_publish(same_history, lease, progress, policy)
    except (LeaseLost, NotFound):
        log.info("Gave up the fit of %r: it was taken over, or the dataset was deleted", name)
    except BaseException:
        with suppress(Unavailable, LeaseLost), database.write() as connection:
            fits.release(connection, lease)
        raise


def _fit_and_publish(
    database: Database, lease: Lease, progress: Progress, policy: ClusterPolicy | None
) -> None:
    """Models are written as drafts, and one commit at the end publishes them."""
    dataset = lease.dataset
    try:
        pin = _refit_pin(database, dataset, progress)
        draft_id = _fit_all_rows(database, dataset, progress, policy)
    except (LeaseLost, NotFound, Unavailable):
        raise
    except Exception as error:
        log.exception("The fit of %r failed", dataset.name)
        reason = f"{type(error).__name__}: {error}"
        with database.write() as connection:
            fits.fail(connection, lease, reason, retry=isinstance(error, ClusterLost))
        return

    with database.write() as connection:
        if draft_id:
            fits.succeed(connection, lease, draft_id, pin)
        else:
            models.withdraw(connection, datasets.get_by_id(connection, dataset.id, lock=True))
            fits.fail(connection, lease, _why_nothing_to_fit(dataset))
    log.info("Finished the fit of %r in %.1f s", dataset.name, sum(progress.seconds.values()))


def _fit_all_rows(
    database: Database, dataset: Dataset, progress: Progress, policy: ClusterPolicy | None
) -> str | None:
    """Fit the dataset as it stands. Returns the draft's id, or None if there is nothing to fit."""
    progress.restart_clock()
    progress.begin("load")
    with _engine(dataset, policy) as cluster:
        data = load_on_cluster(database, dataset, cluster) if cluster else load_data(database, dataset)
        if not data:
            return None
        model, summary = _fit(data, dataset.settings, progress)
        del data  # Packing the model needs the memory.
    summary["engine"] = "dask" if cluster else "local"
    return _write_draft(database, dataset, model, summary, rows_of=dataset)


def _refit_pin(database: Database, dataset: Dataset, progress: Progress) -> RefittedPin | None:
    """If the pinned version holds an erased user or item, fit it again from its other rows, with its own
    settings."""
    with database.read() as connection:
        pinned = models.served(connection, dataset) if dataset.pinned else None
    if not (pinned and pinned.holds_erased):
        return None

    progress.begin("load")
    try:
        with database.read() as connection:
            held = open_once(connection, pinned).data
    except Unreadable as error:
        log.warning(
            "Version %d of %r cannot be read, so its pin ends: %s", pinned.version, dataset.name, error
        )
        return RefittedPin(pinned, draft_id=None)
    data = load_from_model(database, dataset, held)
    del held  # A fit has no memory to spare for a second model.
    if not data:
        return RefittedPin(pinned, draft_id=None)

    settings = DatasetSettings.model_validate_json(pinned.summary["settings"])
    model, summary = _fit(data, settings, progress)
    return RefittedPin(pinned, _write_draft(database, dataset, model, summary, rows_of=pinned))


def _fit(
    data: TrainingData[InteractionLog], settings: DatasetSettings, progress: Progress
) -> tuple[Model, dict[str, Any]]:
    """The model, and the summary that is stored beside it."""
    model, validation = fit(data, fit_options(settings), progress.begin)
    return model, summarize(model, validation) | {
        "settings": settings.to_json(),
        "seconds": progress.seconds,
        "cpu_seconds": progress.cpu_seconds,
    }


def _write_draft(
    database: Database,
    dataset: Dataset,
    model: Model,
    summary: dict[str, Any],
    rows_of: Dataset | ModelRecord,
) -> str:
    """Store a model, which holds the writes up to the revision of `rows_of`. Returns its id."""
    with database.read() as connection:
        catalogue_only = covers(described_keys(connection, dataset), model)
    artifact = pack(model)
    draft = models.Draft(
        id=uuid.uuid4().hex,
        revision=rows_of.revision,
        change_count=rows_of.change_count,
        layout=artifact.layout,
        summary=summary | {"bytes": artifact.layout["bytes"], "catalogue_only": catalogue_only},
        user_keys=model.data.users.keys,
        item_keys=model.data.items.keys,
    )
    models.write_draft(database, dataset, draft, artifact.chunks())
    return draft.id


def _why_nothing_to_fit(dataset: Dataset) -> str:
    if dataset.event_count and not (dataset.events or dataset.rating_count):
        return "The dataset has no ratings to fit. To fit its events alone, set its feedback to events."
    return f"The dataset has no {dataset.settings.feedback} to fit. Write some first."


def _engine(dataset: Dataset, policy: ClusterPolicy | None) -> AbstractContextManager[Cluster | None]:
    """The cluster, if this dataset is fitted on one."""
    if not policy or dataset.interaction_count < policy.min_ratings:
        return nullcontext()
    from rankwise.worker.cluster import connected  # Dask is optional.

    return connected(policy.scheduler)
