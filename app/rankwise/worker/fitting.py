"""Runs one leased fit to its end: a published model, or a reason."""

import logging
import threading
import time
import uuid
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, Self

from rankwise.data.events import ratings_of
from rankwise.data.interactions import InteractionLog, TrainingData
from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import NotFound, Unavailable
from rankwise.linalg.partitions import Cluster, ClusterLost
from rankwise.loading.model_files import open_once
from rankwise.models.model import Model
from rankwise.models.neighbors.precision.cost import time_search
from rankwise.models.neighbors.svd import AXES
from rankwise.settings import ClusterPolicy
from rankwise.store import datasets, fits, models
from rankwise.store.database import Database
from rankwise.store.datasets import Dataset
from rankwise.store.fits import Lease, LeaseLost
from rankwise.training import refit
from rankwise.training.artifact import Unreadable, pack
from rankwise.training.fit import fit, fit_tuned
from rankwise.training.imputation import ImputerOptions
from rankwise.training.options import FitOptions
from rankwise.worker.load import Previous, load_data, load_on_cluster

RENEWAL_SECONDS = 1.0
log = logging.getLogger(__name__)


class Progress:
    """Keeps a fit's lease alive, and times its stages."""

    def __init__(self, database: Database, lease: Lease, lease_seconds: float) -> None:
        self.seconds: dict[str, float] = {}
        self._database, self._lease, self._lease_seconds = database, lease, lease_seconds
        self._stage: str | None = None
        self._began = time.perf_counter()
        self._lost = False
        self._done = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> Self:
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._renewer.join()

    def begin(self, stage: str) -> None:
        """Start the next stage. Raises LeaseLost, to end work that could not be published anyway."""
        if self._lost:
            raise LeaseLost
        self._database.check_epoch()
        now = time.perf_counter()
        if self._stage:
            self.seconds[self._stage] = round(self.seconds.get(self._stage, 0) + now - self._began, 4)
        self._stage, self._began = stage, now

    def _renew(self) -> None:
        try:
            while not self._done.wait(min(RENEWAL_SECONDS, self._lease_seconds / 4)):
                with suppress(Unavailable), self._database.write() as connection:
                    fits.renew(connection, self._lease, self._lease_seconds, self._stage)
        except LeaseLost:
            self._lost = True


def run_fit(
    database: Database, lease: Lease, lease_seconds: float, policy: ClusterPolicy | None = None
) -> None:
    """Run a leased fit. If this process is stopped, the fit is handed back."""
    name = lease.dataset.name
    same_history = database.in_this_epoch()  # A model must not hold rows that a failover has lost.
    try:
        with Progress(same_history, lease, lease_seconds) as progress:
            _fit_or_fail(same_history, lease, progress, policy)
    except (LeaseLost, NotFound):
        log.info("Gave up the fit of %r: it was taken over, or the dataset was deleted", name)
    except BaseException:
        with suppress(Unavailable, LeaseLost), database.write() as connection:
            fits.release(connection, lease)
        raise


def _fit_or_fail(database: Database, lease: Lease, progress: Progress, policy: ClusterPolicy | None) -> None:
    try:
        progress.begin("load")
        with _engine(lease.dataset, policy) as cluster:
            fitted = _fit(database, lease.dataset, progress, cluster)
        model_id = _write_draft(database, lease.dataset, progress, *fitted) if fitted else None
    except (LeaseLost, NotFound, Unavailable):
        raise
    except Exception as error:
        log.exception("The fit of %r failed", lease.dataset.name)
        with database.write() as connection:
            fits.finish(
                connection,
                lease,
                error=f"{type(error).__name__}: {error}",
                retry=isinstance(error, ClusterLost),
            )
        return
    with database.write() as connection:
        if model_id:
            fits.finish(connection, lease, model_id=model_id)
        else:
            models.withdraw(connection, datasets.get_by_id(connection, lease.dataset.id, lock=True))
            fits.finish(connection, lease, error=_why_nothing_to_fit(lease.dataset))
    log.info("Finished the fit of %r in %.1f s", lease.dataset.name, sum(progress.seconds.values()))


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


def _write_draft(
    database: Database, dataset: Dataset, progress: Progress, model: Model, notes: dict[str, Any]
) -> str:
    artifact, model_id = pack(model), uuid.uuid4().hex
    summary = _summary(model) | notes | {"bytes": artifact.layout["bytes"], "seconds": progress.seconds}
    held = model.data.users.keys, model.data.items.keys
    models.write_draft(database, dataset, model_id, artifact.layout, summary, artifact.chunks(), held)
    return model_id


def _fit(
    database: Database, dataset: Dataset, progress: Progress, cluster: Cluster | None
) -> tuple[Model, dict[str, Any]] | None:
    """A refit if the policy allows one, and otherwise a cold fit, with notes for the model's summary."""
    options, previous = fit_options(dataset.settings), find_previous(database, dataset)
    data: TrainingData[InteractionLog] | None = (
        load_on_cluster(database, dataset, cluster) if cluster else load_data(database, dataset, previous)
    )
    if not data:
        return None
    settings, size = dataset.settings.model_dump_json(), data.interactions.size
    now = refit.DatasetState(settings=settings, change_count=dataset.change_count, ratings=size)
    tuning, notes = None, {}
    if previous:
        summary, version = previous.record.summary, previous.record.version
        tuning = refit.carry_over(previous.model, summary, version, now, data, options)
        notes = {name: summary[name] for name in ("quality", "chosen", "validated")}
        notes["carried_from"] = summary["carried_from"] or version
        del previous  # A fit has no memory to spare for a second model.
    rated = 0 if options.events else ratings_of(data.interactions).size
    if tuning:
        model = fit_tuned(data, options, tuning, progress.begin)
    else:
        model, validation = fit(data, options, progress.begin)
        quality, chosen, validated = (
            (validation.quality, validation.chosen, now) if validation else (None,) * 3
        )
        notes = {"quality": quality, "chosen": chosen, "validated": validated, "carried_from": None}
    learnt = int(model.popularity.support.sum())
    counts = {"ratings": rated or learnt, "strays": rated and rated - learnt}
    return model, notes | counts | {"engine": "dask" if cluster else "local"}


def find_previous(database: Database, dataset: Dataset) -> Previous | None:
    """The newest model, whichever is pinned, if the refit policy allows it and it can be read."""
    with database.read() as connection:
        record = next(iter(models.published(connection, dataset)), None)
        if not (record and refit.may_build_on(record.summary, holds_erased=record.holds_erased)):
            return None
        validated = record.summary["validated"]
        then = DatasetSettings.model_validate_json(validated["settings"]) if validated else dataset.settings
        if then.event_types != dataset.settings.event_types:
            return None  # Its events may have other roles.
        try:
            return Previous(record, open_once(connection, record))
        except Unreadable as error:
            log.warning(
                "Version %d of %r cannot be read, so this fit is cold: %s",
                record.version,
                dataset.name,
                error,
            )
            return None


def fit_options(settings: DatasetSettings) -> FitOptions:
    """What of a dataset's settings a fit follows."""
    return FitOptions(
        events=settings.feedback == "events",
        scale=settings.scale,
        like_threshold=settings.like_threshold,
        max_rank=settings.max_rank,
        imputer=ImputerOptions(settings.method, settings.rank, settings.fill),
        target_precision=settings.target_precision,
        neighbor_rank=max(settings.fixed_rank(axis) or 0 for axis in AXES),
    )


def _summary(model: Model) -> dict[str, Any]:
    return {
        "users": len(model.data.users),
        "items": len(model.data.items),
        "max_rank": len(model.space.values),
        "search_ms": {axis: time_search(model.space, axis) for axis in AXES},
        "method": model.ratings.imputer.method if model.ratings else None,
        "rank": model.ratings.imputer.rank if model.ratings else None,
        "like_threshold": model.popularity.like_threshold,
    }
