"""The record of an import: `staging` while its file is checked, then `merging` until no chunk is left.
An undo takes one that `succeeded` through `undoing` to `undone`."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Literal

import orjson
from sqlalchemy import ColumnElement, Connection, insert, select, update

from rankwise.errors import Conflict, NotFound
from rankwise.store import datasets
from rankwise.store.database import database_time
from rankwise.store.datasets import Dataset
from rankwise.store.events import Undated
from rankwise.store.periods import Period
from rankwise.store.replaced import NO_IMPORT, Writer
from rankwise.store.schema import imports
from rankwise.timestamps import DAY

Status = Literal["staging", "merging", "succeeded", "failed", "undoing", "undone"]
Kind = Literal["ratings", "items"]

UNDOABLE_FOR = 7 * DAY
CHANGING_ROWS = imports.c.status.in_(["merging", "undoing"])


@dataclass(frozen=True)
class Import:
    """The record of one import."""

    id: str
    dataset_name: str
    dataset_id: int | None
    status: Status
    overwrite: bool
    undated: Undated | None
    accepted: int
    superseded: int
    report: dict[str, Any]
    error: str | None
    created_at: int
    touched_at: int
    key: int | None
    revision_before: int
    first_user_key: int
    next_user_key: int
    first_item_key: int
    next_item_key: int

    @property
    def kind(self) -> Kind:
        """Whether the file holds ratings or a catalogue."""
        return "items" if self.report.get("kind") == "items" else "ratings"

    @property
    def period(self) -> Period | None:
        """The period that the file replaces, if it does."""
        return Period(**self.report["period"]) if "period" in self.report else None

    @property
    def settings(self) -> dict[str, dict[str, Any]]:
        """The settings that it set. See import_settings.py."""
        return dict(self.report.get("settings", {}))

    @property
    def roles(self) -> set[str]:
        """The roles of the file's events."""
        return {each["role"] for each in self.report.get("types", ())}


def create(
    connection: Connection, dataset_name: str, kind: Kind, *, overwrite: bool, undated: Undated | None
) -> Import:
    """Record an import that starts staging now."""
    import_id, now = uuid.uuid4().hex, database_time(connection)
    row = {"id": import_id, "dataset_name": dataset_name, "created_at": now, "touched_at": now}
    report = orjson.dumps({"kind": kind}).decode()
    connection.execute(
        insert(imports).values(status="staging", overwrite=overwrite, undated=undated, report=report, **row)
    )
    return get(connection, dataset_name, import_id)


def get(connection: Connection, dataset_name: str, import_id: str) -> Import:
    """One import. Raises NotFound."""
    if found := _select(connection, imports.c.dataset_name == dataset_name, imports.c.id == import_id):
        return found[0]
    raise NotFound("import_not_found", f"Dataset {dataset_name!r} has no import {import_id!r}.")


def recent(connection: Connection, dataset_name: str, limit: int, before: int | None = None) -> list[Import]:
    """A dataset's imports from `before` a time, newest first."""
    earlier = [] if before is None else [imports.c.created_at < before]
    return _select(connection, imports.c.dataset_name == dataset_name, *earlier, limit=limit)


def merging(connection: Connection, dataset: Dataset) -> list[Import]:
    """The files that are being merged into a dataset, or taken out of it by an undo."""
    return _select(connection, CHANGING_ROWS, imports.c.dataset_id == dataset.id)


def start_merging(connection: Connection, dataset: Dataset, job: Import, report: str) -> None:
    """Record that a staged file starts to join a locked dataset, and where an undo will have to look."""
    if any(other.status == "undoing" for other in merging(connection, dataset)):
        raise Conflict("import_running", "An import is being undone. Send the file again when that is done.")
    key = dataset.last_import_key + 1
    datasets.set_columns(connection, dataset, last_import_key=key)
    touch(
        connection,
        job,
        status="merging",
        dataset_id=dataset.id,
        report=report,
        key=key,
        revision_before=dataset.revision,
        first_user_key=dataset.next_user_key,
        first_item_key=dataset.next_item_key,
    )


def finish_merging(connection: Connection, dataset: Dataset, job: Import) -> None:
    """Record that the whole file has joined a locked dataset."""
    ends = {"next_user_key": dataset.next_user_key, "next_item_key": dataset.next_item_key}
    touch(connection, job, status="succeeded", **ends)


def undoable(connection: Connection, dataset: Dataset) -> list[Import]:
    """A dataset's imports that stand, and whose replaced rows are kept."""
    standing = imports.c.status.in_(["merging", "succeeded"]) & imports.c.key.is_not(None)
    return _select(connection, imports.c.dataset_name == dataset.name, standing)


def writer(connection: Connection, dataset: Dataset, job: Import) -> Writer:
    """What the store must know of an import that writes. One that an earlier release began has no key."""
    of_others = (imports.c.dataset_name == dataset.name) & (imports.c.id != job.id)
    others = connection.scalars(select(imports.c.key).where(of_others, imports.c.key.is_not(None)))
    return Writer(job.key or NO_IMPORT, tuple(others))


def reach_back(connection: Connection, dataset: Dataset, heirs: Collection[int | None], job: Import) -> None:
    """Have an undo of the imports with these keys look at the users of `job` too."""
    theirs = (imports.c.dataset_name == dataset.name) & imports.c.key.in_(heirs)
    later = update(imports).where(theirs, imports.c.revision_before > job.revision_before)
    connection.execute(later.values(revision_before=job.revision_before))


def refuse_while_merging(connection: Connection, dataset: Dataset) -> None:
    """Raise Conflict if a file is being merged. The rest of a file was checked against the present
    settings, and would bring back what is erased."""
    if merging(connection, dataset):
        raise Conflict(
            "import_running", "A file is being merged into the dataset, or undone. Try again when it is done."
        )


def disown(connection: Connection, dataset_name: str) -> None:
    """Leave a deleted dataset's imports to the sweep, so that none passes to the name's next owner."""
    own = update(imports).where(imports.c.dataset_name == dataset_name)
    connection.execute(own.values(dataset_name="", status="failed", touched_at=0))


def untouched(connection: Connection, status: Status, microseconds: int) -> list[Import]:
    """The imports in one status that have made no progress for this long."""
    cutoff = database_time(connection) - microseconds
    return _select(connection, imports.c.status == status, imports.c.touched_at < cutoff)


def touch(connection: Connection, job: Import, **columns: object) -> None:
    """Record progress, provided that the import has not been given up meanwhile."""
    unchanged = update(imports).where(imports.c.id == job.id, imports.c.status == job.status)
    if not connection.execute(unchanged.values(touched_at=database_time(connection), **columns)).rowcount:
        raise NotFound(
            "import_not_found", "The import stalled, or its dataset was deleted. Send the file again."
        )


def add_counts(connection: Connection, job: Import, **counts: int) -> None:
    """Add to some counts of an import's report."""
    if any(counts.values()):
        report = get(connection, job.dataset_name, job.id).report
        report |= {name: report.get(name, 0) + count for name, count in counts.items()}
        touch(connection, job, report=orjson.dumps(report).decode())


def update_report(connection: Connection, job: Import, **entries: object) -> None:
    """Replace some entries of the report of an import that was read in this transaction."""
    touch(connection, job, report=orjson.dumps(job.report | entries).decode())


def _select(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Import]:
    query = select(imports).where(*conditions).order_by(imports.c.created_at.desc()).limit(limit)
    return [
        Import(**{**row._asdict(), "report": orjson.loads(row.report or "{}")})
        for row in connection.execute(query)
    ]
