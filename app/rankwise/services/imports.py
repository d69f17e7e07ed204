"""Files in: ratings, events and catalogues, and the record of past imports."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, model_validator

from rankwise.dataset_settings import DatasetSettings
from rankwise.schemas import Answer, Bound, Schema
from rankwise.services.call import Call
from rankwise.services.paging import Paged
from rankwise.store import imports, undo
from rankwise.store.events import Undated
from rankwise.store.imports import Import, Kind, Status
from rankwise.store.periods import Period
from rankwise.timestamps import to_datetime
from rankwise.transfer import importing
from rankwise.transfer.files.options import CatalogueOptions, ReadOptions
from rankwise.transfer.files.report import CatalogueReadAs, ReadAs, RowError, Spread, TypeCount
from rankwise.transfer.files.table import Source
from rankwise.transfer.importing import ImportRules
from rankwise.transfer.prepared import Progress, no_progress

_NO_CHANGES = DatasetSettings()


class Precautions(BaseModel):
    strict: bool = Field(default=False, description="Store nothing if any row is bad.")
    dry_run: bool = Field(default=False, description="Report how the file would be read, and store nothing.")


class ImportOptions(Precautions, ReadOptions):
    overwrite: bool = Field(default=False, description="Let undated rows replace dated ratings.")
    feedback: Literal["ratings", "events"] | None = Field(
        default=None,
        description="What the file holds. It becomes the `feedback` of a dataset with no ratings.",
    )
    undated: Undated | None = Field(
        default=None, description="Whether undated events replace the stored totals, or add to them."
    )
    purge: bool = Field(
        default=False,
        description="Import even if `retain_days` will then delete over half of the events, or the file over "
        "half of those of the period that it replaces.",
    )
    replace_from: Bound | None = Field(
        default=None, description="The start of a period whose stored events go, if the file lacks them."
    )
    replace_to: Bound | None = Field(default=None, description="The end of that period, which is not in it.")

    @model_validator(mode="after")
    def _whole_period(self) -> Self:
        if (self.replace_from is None) != (self.replace_to is None):
            raise ValueError("give both replace_from and replace_to")
        if self.period and self.period.start >= self.period.end:
            raise ValueError("replace_to must be later than replace_from, since a period lacks its end")
        return self

    @property
    def period(self) -> Period | None:
        """The period that the file replaces, if any."""
        if self.replace_from is None or self.replace_to is None:
            return None
        return Period(self.replace_from, self.replace_to)


class ItemImportOptions(Precautions, CatalogueOptions):
    hide_missing: bool = Field(
        default=False, description="Hide the items that the file lacks, and show those that it lists."
    )


class ImportOutcome(Schema):
    id: str | None = None
    kind: Kind
    """`items` for a catalogue, and `ratings` for a file of ratings or of events."""
    status: Status | Literal["dry_run"]
    """While `staging`, the file is being checked, and a failure stores nothing. While `merging`, requests see
    the rows stored so far. If the process dies while `merging` or `undoing`, a worker finishes the job."""
    error: str | None = None
    created_at: datetime | None = None
    dataset_created: bool = False
    accepted: int
    added: int | None = None
    """How many ratings, events or items the dataset gains. The other accepted rows meet a stored one, or add
    up to one event. Null for an import that failed, or that release 0.2.0 or earlier made."""
    superseded: int = 0
    """Rows that lost to a later rating of the same user and item, or a later row of the same item or id."""
    replaced: int = 0
    """Stored ratings that the file gave another value."""
    matched: int = 0
    """Items of a catalogue that the dataset had already."""
    rejected: int = 0
    skipped: int = 0
    """Rows that stand for "not rated", or that do not meet `where`."""
    hidden: int = 0
    """Items that `hide_missing` hid."""
    expired: int = 0
    """Usable events that are older than `retain_days`, and so will be deleted."""
    deleted: int = 0
    """Stored events of the replaced period that the file lacked."""
    removed: int = 0
    """Rows of the import that its undo took out."""
    restored: int = 0
    """Earlier rows that its undo brought back."""
    errors: list[RowError] = Field(default=[], description="The first 100 rejected rows.")
    read_as: ReadAs | CatalogueReadAs | None = None
    unread: list[str] = Field(default=[], description="The columns that nothing was taken from.")
    values: Spread | None = None
    types: list[TypeCount] = Field(default=[], description="The usable rows of a file of events, by type.")
    guests: int = 0
    """Usable rows with a session and no user."""

    @classmethod
    def of(cls, job: Import | dict[str, Any]) -> Self:
        """From an import, or from the report of a dry run."""
        if isinstance(job, dict):
            return cls(status="dry_run", **job)
        state = {
            name: getattr(job, name) for name in ("id", "kind", "status", "error", "accepted", "superseded")
        }
        report = {name: value for name, value in job.report.items() if name not in ("period", "settings")}
        return cls.model_validate({**state, **report, "created_at": to_datetime(job.created_at)})


class ImportOutcomes(Answer):
    """A page of imports."""

    imports: list[ImportOutcome]
    next_cursor: str | None


def import_file(
    call: Call,
    dataset: str,
    query: ImportOptions,
    file: Source,
    changes: DatasetSettings = _NO_CHANGES,
    progress: Progress = no_progress,
) -> ImportOutcome:
    """Store the ratings or events of a file, sent as the raw body: `curl --data-binary @ratings.csv`."""
    if query.feedback:
        changes = changes.model_copy(update={"feedback": query.feedback})
    run = importing.check_file if query.dry_run else importing.import_file
    rules = ImportRules(
        query.strict, query.overwrite, query.undated, purge=query.purge, period=query.period, settings=changes
    )
    return ImportOutcome.of(run(call.database, dataset, file, query, rules, progress))


def import_items(
    call: Call,
    dataset: str,
    query: ItemImportOptions,
    file: Source,
    changes: DatasetSettings = _NO_CHANGES,
    progress: Progress = no_progress,
) -> ImportOutcome:
    """Store a catalogue, sent as the raw body. Fields that the file has no column for keep their values."""
    run = importing.check_file if query.dry_run else importing.import_file
    rules = ImportRules(query.strict, hide_missing=query.hide_missing, settings=changes)
    return ImportOutcome.of(run(call.database, dataset, file, query, rules, progress))


def list_imports(call: Call, dataset: str, query: Paged) -> ImportOutcomes:
    """The last 30 days' imports, newest first. An import carries on even if its client stops waiting."""
    with call.database.read() as connection:
        jobs = imports.recent(connection, dataset, query.page_size + 1, query.after(2**63 - 1)[0])
    page, next_cursor = query.page(jobs, lambda job: [job.created_at])
    return ImportOutcomes(list(map(ImportOutcome.of, page)), next_cursor)


def undo_import(call: Call, dataset: str, id: str) -> ImportOutcome:
    """Undo an import of the last 7 days. What it added goes, and what it replaced comes back, unless it has
    been written again since."""
    return ImportOutcome.of(undo.undo_import(call.database, dataset, id))
