"""A dataset's health: all its findings, from the database alone and with no model loaded."""

import time
from datetime import datetime

from rankwise.limits import MAX_DATASETS
from rankwise.schemas import Answer
from rankwise.services.call import Call
from rankwise.services.health import traffic
from rankwise.services.health.findings import Finding, duration, moment, request
from rankwise.services.health.quality import find_fall
from rankwise.services.health.traffic import Traffic
from rankwise.serving.catalogue_only import in_force
from rankwise.store import datasets, fits, heartbeat, models
from rankwise.store.database import Connection, database_time
from rankwise.store.datasets import Dataset
from rankwise.timestamps import DAY, HOUR, to_datetime

# The least leaves room for a nightly file that is late.
MIN_SILENCE = 36 * HOUR
MAX_SILENCE = 7 * DAY
# Well within the ten seconds that Prometheus gives a scrape.
SAMPLING_SECONDS = 4


class DatasetHealth(Answer):
    """What is wrong with a dataset."""

    newest_event_at: datetime | None
    """The date of the newest event or rating. Null if none has one."""
    findings: list[Finding]
    """Empty if all is well."""


def health_of(call: Call, dataset: str) -> DatasetHealth:
    """What is wrong with a dataset's data, its model or the workers, and the requests that mend it."""
    call.database.check_history()
    with call.database.read() as connection:
        found = datasets.get(connection, dataset)
    return _health(call, found, _current_traffic(call, found))


def health_of_all(call: Call) -> dict[str, DatasetHealth]:
    """The health of every dataset, by name. If sampling all that have changed would take long, those that
    were sampled most lately keep that sample for now."""
    call.database.check_history()
    with call.database.read() as connection:
        found = datasets.page(connection, 0, MAX_DATASETS)
    known = dict(call.caches.traffic)
    for deleted in known.keys() - {dataset.id for dataset in found}:
        call.caches.traffic.pop(deleted, None)

    deadline = time.monotonic() + SAMPLING_SECONDS
    healths = {}
    for dataset in sorted(found, key=lambda each: known[each.id].read_at if each.id in known else 0):
        may_wait = dataset.id in known and time.monotonic() > deadline
        seen = known[dataset.id] if may_wait else _current_traffic(call, dataset)
        healths[dataset.name] = _health(call, dataset, seen)
    return healths


def _current_traffic(call: Call, dataset: Dataset) -> Traffic:
    """The dataset's traffic, which is sampled again only if the dataset has changed."""
    cache = call.caches.traffic
    seen = cache.get(dataset.id)
    if seen and seen.state == traffic.state_of(dataset):
        return seen
    with call.database.read() as connection:
        served = models.served(connection, dataset)
    catalogue_only = in_force(dataset.settings, served.summary if served else None)
    seen = cache[dataset.id] = traffic.examine(call.database, dataset, catalogue_only=catalogue_only)
    return seen


def _health(call: Call, dataset: Dataset, seen: Traffic) -> DatasetHealth:
    with call.database.read() as connection:
        now = database_time(connection)
        kept = models.published(connection, dataset)
        newest_at = _newest_at(seen, kept, now)
        findings = [
            _no_recent_events(dataset, newest_at, seen.longest_pause, now),
            *seen.findings,
            _quality_fell(connection, dataset, kept),
            _fit_failed(connection, dataset),
            _no_worker(connection, now),
        ]
    return DatasetHealth(to_datetime(newest_at), [finding for finding in findings if finding])


def _newest_at(seen: Traffic, kept: list[models.ModelRecord], now: int) -> int | None:
    """After an import of old rows, the sample may lack the newest. The last fit saw them."""
    fitted = kept[0].summary.get("newest_at") if kept and not seen.has_all_users else None
    if fitted is None or fitted > now:
        return seen.newest_at
    return int(fitted if seen.newest_at is None else max(fitted, seen.newest_at))


def _no_recent_events(
    dataset: Dataset, newest_at: int | None, longest_pause: int, now: int
) -> Finding | None:
    allowed = min(max(2 * longest_pause, MIN_SILENCE), MAX_SILENCE)
    if newest_at is None or now - newest_at <= allowed:
        return None
    live = request("POST", dataset, dataset.settings.feedback)
    return Finding.of(
        "no_recent_events",
        f"The newest row is from {moment(newest_at)}, {duration(now - newest_at)} ago. Up to "
        f"{duration(allowed)} would be usual.",
        remedy=f"Check what sends {live}, "
        f"and look for refused files in {request('GET', dataset, 'imports')}. Then send what was missed with "
        f"{request('POST', dataset, 'import')}.",
    )


def _quality_fell(connection: Connection, dataset: Dataset, kept: list[models.ModelRecord]) -> Finding | None:
    served = next((record for record in kept if record.id == dataset.model_id), None)
    fall = find_fall(served, kept) if served else None
    if not (served and fall):
        return None
    return Finding.of(
        "quality_fell",
        f"{fall.figure} went from {fall.before:.3f} in version {fall.version} to {fall.now:.3f} in version "
        f"{served.version}, which is served.",
        remedy="Until the cause is mended, serve the earlier one: "
        f'{request("PUT", dataset, "models", "pin")} with {{"version": {fall.version}}}.'
        f"{traffic.undo_advice(connection, dataset)}",
        model_version=fall.version,
    )


def _fit_failed(connection: Connection, dataset: Dataset) -> Finding | None:
    fit = fits.latest(connection, dataset, finished=True)
    # A fit of an empty dataset fails too, and leaves nothing to mend.
    if not (fit and fit.finished_at and fit.status == "failed" and dataset.interaction_count):
        return None
    cause = (fit.error or "").rstrip(".")
    effect = "The model before it is still served" if dataset.model_id else "There is no model"
    return Finding.of(
        "fit_failed",
        f"The fit {fit.id} failed at {moment(fit.finished_at)}: {cause}. {effect}.",
        remedy=f"Once the cause is mended, fit again with {request('POST', dataset, 'fits', wait='true')}.",
    )


def _no_worker(connection: Connection, now: int) -> Finding | None:
    seen_at = heartbeat.last_seen(connection)
    if seen_at is None:
        silence = "No worker has run on this database"
    elif now - seen_at > heartbeat.MAX_SILENCE:
        silence = f"No worker has been seen since {moment(seen_at)}, {duration(now - seen_at)} ago"
    else:
        return None
    return Finding.of(
        "no_worker",
        f"{silence}. Without one, no model is fitted by itself and nothing expires.",
        remedy="Start `rankwise worker` with this RANKWISE_DATABASE_URL, or run `rankwise serve`, "
        "which has one.",
    )
