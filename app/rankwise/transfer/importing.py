"""Imports a file: all of it is checked and staged, and then merged a chunk to a transaction.

Any process can therefore carry a merge on after a crash.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from tempfile import TemporaryFile
from typing import Any

import orjson

from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import Conflict, Invalid, NotFound, RankwiseError
from rankwise.store import chunks, datasets, import_settings, imports, retention, undo
from rankwise.store.configure import change_settings, check_settings, settle_on_events
from rankwise.store.database import Connection, Database
from rankwise.store.datasets import Dataset
from rankwise.store.events import Undated
from rankwise.store.imports import Import, Kind
from rankwise.store.periods import Period
from rankwise.store.ratings import Merged
from rankwise.store.schema import import_chunks
from rankwise.timestamps import SECOND
from rankwise.transfer import event_chunks, item_chunks, rating_chunks, replacing
from rankwise.transfer.files.options import CatalogueOptions, ReadOptions
from rankwise.transfer.files.report import ReadAs
from rankwise.transfer.files.table import Source
from rankwise.transfer.forecast import forecast
from rankwise.transfer.prepared import Prepared, Progress, Spill, no_progress
from rankwise.transfer.rating_chunks import ChunkMerger

log = logging.getLogger(__name__)
STAGING_PATIENCE = 3600 * SECOND


@dataclass(frozen=True)
class ImportRules:
    """What an import does with the rows, however the file is read."""

    strict: bool = False
    overwrite: bool = False
    """For ratings."""
    undated: Undated | None = None
    """For events."""
    hide_missing: bool = False
    """For items."""
    purge: bool = False
    """Whether `retain_days` may then delete most of the events, or the file most of those of its period."""
    period: Period | None = None
    """For events: the period of which the file is the whole truth."""
    settings: DatasetSettings = field(default_factory=DatasetSettings)
    """Changes to the dataset. They govern how the rows are read, and are made only if the file is stored."""


@dataclass(frozen=True)
class _Checked:
    """A file that passed, with the dataset as it was then and the settings that the file was held to."""

    prepared: Prepared
    dataset: Dataset | None
    settings: DatasetSettings
    changes: DatasetSettings
    """Those to make, which for events among ratings leave the feedback alone."""


def import_file(
    database: Database,
    name: str,
    source: Source,
    options: ReadOptions | CatalogueOptions,
    rules: ImportRules,
    progress: Progress = no_progress,
) -> Import:
    """Store ratings, events or a catalogue, as the type of `options` says, creating the dataset."""
    with database.write() as connection:
        job = imports.create(
            connection, name, _kind(options), overwrite=rules.overwrite, undated=rules.undated
        )
    same_history = database.in_this_epoch()  # A standby may lack chunks that were staged already.
    try:
        with _checked(database, name, source, options, rules, progress) as checked:
            _stage(same_history, job, checked.prepared, progress)
        job = _begin_merge(same_history, job, checked, rules)
    except BaseException as error:
        give_up(
            database, job, error.detail if isinstance(error, RankwiseError) else "The import was cut short."
        )
        raise
    return merge_staged(database, job, progress, checked.prepared.rows)


def check_file(
    database: Database,
    name: str,
    source: Source,
    options: ReadOptions | CatalogueOptions,
    rules: ImportRules,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """The report that an import would give. Stores nothing."""
    with _checked(database, name, source, options, rules, progress) as checked:
        counts = forecast(database, checked.dataset, checked.prepared, overwrite=rules.overwrite)
        return _report(_kind(options), checked.prepared) | counts


def _kind(options: ReadOptions | CatalogueOptions) -> Kind:
    return "items" if isinstance(options, CatalogueOptions) else "ratings"


@contextmanager
def _checked(
    database: Database,
    name: str,
    source: Source,
    options: ReadOptions | CatalogueOptions,
    rules: ImportRules,
    progress: Progress,
) -> Iterator[_Checked]:
    with database.read() as connection:
        dataset = datasets.find(connection, name)
        changes, events = rules.settings, rules.settings.feedback == "events"
        if among_ratings := bool(events and dataset and dataset.rating_count):
            changes = DatasetSettings(**changes.model_dump(exclude_unset=True, exclude={"feedback"}))
        settings = check_settings(connection, dataset, changes, purge=rules.purge)
        days = settings.retain_days
        kept_since = retention.kept_since(connection, days) if days else None
    with TemporaryFile() as scratch:
        if isinstance(options, CatalogueOptions):
            prepared = item_chunks.prepare(
                source, options, database, dataset, Spill(scratch), progress, hide_missing=rules.hide_missing
            )
        else:
            check = None
            if dataset and dataset.event_count and not rules.undated:
                check = partial(event_chunks.check_totals, database, dataset)
            prepared = rating_chunks.prepare(
                source,
                options,
                settings,
                Spill(scratch),
                progress,
                events=events,
                check_totals=check,
                kept_since=kept_since,
            )
            if among_ratings:
                _refuse_plain_events(prepared)
            if days and not rules.purge:
                total = prepared.rows + (dataset.event_count if dataset else 0)
                retention.refuse_if_most_expire(days, prepared.expired, total)
        if (rules.strict or rules.period) and (rejected := prepared.report.rejected):
            first = prepared.report.errors[0]
            detail = (
                f"Nothing was stored. Bad rows: {rejected}; the first is line {first.line}: {first.reason}"
            )
            raise Invalid("bad_rows", detail)
        if rules.period:
            prepared = replacing.with_deletions(
                database, dataset, prepared, rules.period, Spill(scratch), purge=rules.purge
            )
        yield _Checked(prepared, dataset, settings, changes)


def _refuse_plain_events(prepared: Prepared) -> None:
    """With neither types nor sessions, a file may be more ratings that were sent with the wrong option."""
    read_as = prepared.report.read_as
    if isinstance(read_as, ReadAs) and not (read_as.type_column or read_as.session_column):
        raise Conflict(
            "feedback_conflict",
            "The dataset holds ratings, and the file has no column of event types or sessions. Add one, or "
            "keep these events in a dataset of their own.",
        )


def _stage(database: Database, job: Import, prepared: Prepared, progress: Progress) -> None:
    done = 0
    for position, (rows, data) in enumerate(prepared.chunks):
        with database.write_step() as connection:
            imports.touch(connection, job)
            chunks.add(connection, import_chunks, job.id, position, data)
        done += rows
        progress("staging", done, prepared.rows)


def _begin_merge(database: Database, job: Import, checked: _Checked, rules: ImportRules) -> Import:
    """The commit after which the whole file will be stored, whatever becomes of this process."""
    with database.write() as connection:
        report, changes, then = _report(job.kind, checked.prepared), checked.changes, checked.settings
        dataset, created = datasets.lock_or_create(connection, job.dataset_name)
        before = dataset.settings
        now = before.changed_by(changes)
        if job.kind == "ratings" and (now.feedback, now.scale) != (then.feedback, then.scale):
            raise Conflict(
                "settings_changed", "The feedback or scale changed meanwhile. Send the file again."
            )
        if report.get("types") and not changes.model_fields_set & {"feedback", "scale"}:
            dataset = settle_on_events(connection, dataset)
        change_settings(connection, dataset, changes, checked.dataset, purge=rules.purge)
        after = dataset.settings.changed_by(changes)
        report["settings"] = import_settings.record(before, after, changes)
        if rules.period:
            report["period"] = rules.period
        outcome = orjson.dumps({"dataset_created": created, **report}).decode()
        imports.start_merging(connection, dataset, job, outcome)
        return imports.get(connection, job.dataset_name, job.id)


def _report(kind: Kind, prepared: Prepared) -> dict[str, Any]:
    counts = {"hidden": prepared.hidden, "matched": prepared.matched, "expired": prepared.expired}
    return {"kind": kind, "added": 0, **counts, **asdict(prepared.report)}


def merge_staged(
    database: Database, job: Import, progress: Progress = no_progress, rows: int | None = None
) -> Import:
    """Merge an import's remaining chunks, and return its record as it ends."""
    assert job.dataset_id is not None
    database = database.in_this_epoch()  # The merger remembers the keys of items.
    dataset_id, merge_ratings = job.dataset_id, ChunkMerger(overwrite=job.overwrite)
    while job.status == "merging":
        with database.write_step() as connection:
            dataset = datasets.get_by_id(connection, dataset_id, lock=True)
            job = imports.get(connection, job.dataset_name, job.id)
            if chunk := chunks.first_from(connection, import_chunks, job.id, 0):
                position, data = chunk
                merged = _merge_chunk(connection, dataset, job, data, merge_ratings)
                chunks.remove(connection, import_chunks, job.id, position)
                accepted, superseded = job.accepted + merged.accepted, job.superseded + merged.superseded
                imports.touch(connection, job, accepted=accepted, superseded=superseded)
            elif job.status == "merging":  # unless another process has ended it meanwhile
                imports.finish_merging(connection, dataset, job)
                if _fit_follows(job, dataset):
                    datasets.want_fit(connection, dataset)
            job = imports.get(connection, job.dataset_name, job.id)
        progress("merging", job.accepted + job.superseded, rows)
    return job


def _merge_chunk(
    connection: Connection, dataset: Dataset, job: Import, data: bytes, merge_ratings: ChunkMerger
) -> Merged:
    """Merge one chunk into a locked dataset, and count in the report what it added, replaced and deleted."""
    writer = imports.writer(connection, dataset, job)
    replaced = deleted = 0
    if job.kind == "items":
        merged = item_chunks.merge_chunk(connection, dataset, data, writer)
    elif dataset.events or job.report.get("types"):
        merged, deleted = event_chunks.merge_chunk(connection, dataset, data, job.undated, writer)
    else:
        merged, replaced = merge_ratings(connection, dataset, data, writer)

    after = datasets.get_by_id(connection, dataset.id)
    if job.kind == "items":
        added = after.item_count - dataset.item_count
    else:
        added = after.interaction_count - dataset.interaction_count + deleted
    imports.add_counts(connection, job, added=added, replaced=replaced, deleted=deleted)
    return merged


def _fit_follows(job: Import, dataset: Dataset) -> bool:
    """Whether a finished import starts a fit at once."""
    return job.kind == "ratings" and job.accepted > 0 and dataset.settings.fit_every_hours is None


def resume_abandoned(database: Database, lease_seconds: float) -> None:
    """Finish the merges and undos, and give up the stagings, whose process has died."""
    with database.read() as connection:
        half_merged = imports.untouched(connection, "merging", int(lease_seconds * SECOND))
        half_undone = imports.untouched(connection, "undoing", int(lease_seconds * SECOND))
        half_staged = imports.untouched(connection, "staging", STAGING_PATIENCE)
    for job in half_merged:
        log.info("Resuming an import into %r", job.dataset_name)
        with suppress(NotFound):
            merge_staged(database, job)
    for job in half_undone:
        log.info("Resuming the undo of an import into %r", job.dataset_name)
        with suppress(NotFound):
            undo.carry_on(database, job)
    for job in half_staged:
        give_up(database, job, "The import was interrupted before anything was stored. Send the file again.")


def give_up(database: Database, job: Import, reason: str) -> None:
    """End an import that is still staging."""
    with suppress(NotFound):
        with database.write() as connection:
            imports.touch(connection, job, status="failed", error=reason)
        chunks.remove_all(database, import_chunks, job.id)
