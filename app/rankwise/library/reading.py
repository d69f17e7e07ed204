"""Reads frames with the readers of files, so that a frame and its export give the same rows."""

from dataclasses import dataclass, replace

import polars as pl

from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import Invalid
from rankwise.intake.values import scale_for
from rankwise.transfer.files import event_rows
from rankwise.transfer.files.catalogue import CatalogueFile, Change
from rankwise.transfer.files.formats import table_of_frame
from rankwise.transfer.files.options import CatalogueOptions, ReadOptions
from rankwise.transfer.files.ratings import RatingsFile
from rankwise.transfer.files.report import ReadReport, RowError
from rankwise.transfer.files.roles import EVENT_ROLES
from rankwise.transfer.files.table import CellTable


@dataclass(frozen=True)
class Rows:
    """The usable rows of a table, all ratings or all events, in the order in which an import merges them."""

    frame: pl.DataFrame
    are_events: bool
    report: ReadReport


def read_table(table: CellTable, options: ReadOptions, settings: DatasetSettings, *, events: bool) -> Rows:
    """Read a table of `events`, or else of what its columns show."""
    scale = scale_for(settings, events=events)
    file = RatingsFile(table, options, events=events, scale=scale, roles=settings.roles)
    frame = pl.concat(file.frames())
    report = file.report()
    if file.holds_events:
        frame = frame.with_columns(user=event_rows.OWNER)
        frame = frame.sort(event_rows.ORDER, nulls_last=True, maintain_order=True)
        if report.read_as.id_column and not options.id_column:
            event_rows.refuse_shared_ids(frame)
    return Rows(frame, file.holds_events, report)


def read_frame(frame: pl.DataFrame, options: ReadOptions, settings: DatasetSettings) -> list[Rows]:
    """A frame's ratings, its events, or both. Raises Invalid if any row is bad."""
    if frame.is_empty():
        raise Invalid("no_usable_rows", "The frame has no rows.")
    if options.layout is None:  # or a frame that lacks `item` could pass for one with a column for each
        options = options.model_copy(update={"layout": "long"})

    is_event = _marked_as_events(frame)
    if settings.feedback == "events" or is_event.all():
        parts = [read_table(_table(frame), options, settings, events=True)]
    elif not is_event.any():
        unmarked = frame.drop(EVENT_ROLES, strict=False) if settings.names_feedback else frame
        parts = [read_table(_table(unmarked), options, settings, events=False)]
    elif settings.names_feedback:
        ratings = _table(frame.drop(EVENT_ROLES, strict=False), only=~is_event)
        parts = [
            read_table(ratings, options, settings, events=False),
            read_table(_table(frame, only=is_event), options, settings, events=True),
        ]
    else:
        raise Invalid(
            "ambiguous_feedback",
            "Some rows have a `type` and some have none. Set `feedback` to ratings if those with none are "
            "ratings, or to events if they are purchases.",
        )
    for part in parts:
        _refuse_bad_rows("frame", part.report.rejected, part.report.errors)
    return parts


def read_catalogue(items: pl.DataFrame) -> list[Change]:
    """The change that each row makes to an item. Raises Invalid if any row is bad."""
    if items.is_empty():
        return []
    file = CatalogueFile(table_of_frame(items.lazy(), catalogue=True), CatalogueOptions())
    changes = list(file.changes())
    report = file.report()
    _refuse_bad_rows("catalogue", report.rejected, report.errors)
    return changes


def _marked_as_events(frame: pl.DataFrame) -> pl.Series:
    """In a frame with a `type` column, the rows that have a type, a session or an event's id."""
    if "type" not in frame.columns:
        return pl.repeat(False, len(frame), eager=True)
    marks = [
        pl.col(name).cast(pl.String).fill_null("") != "" for name in EVENT_ROLES if name in frame.columns
    ]
    return frame.select(pl.any_horizontal(marks)).to_series()


def _table(frame: pl.DataFrame, only: pl.Series | None = None) -> CellTable:
    """A frame as a table, or `only` some of its rows, which keep their numbers."""
    if only is None:
        return table_of_frame(frame.lazy(), catalogue=False)
    table = _table(frame.filter(only))
    lines = only.arg_true().cast(pl.Int64) + 1
    return replace(
        table, blocks=(rows.with_columns(line=lines.gather(rows["line"] - 1)) for rows in table.blocks)
    )


def _refuse_bad_rows(what: str, count: int, errors: list[RowError]) -> None:
    if count:
        first = errors[0]
        detail = f"In row {first.line} of the {what}, counting from 1, {first.reason}. Bad rows: {count:,}."
        raise Invalid("bad_rows", detail)
