"""Reads a file of ratings or events: rows of cells become entries, and the entries are checked."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from app import timestamps
from app.errors import Invalid
from app.limits import (
    CONTROL_CHARACTERS,
    MAX_CLOCK_SKEW_SECONDS,
    MAX_ID_LENGTH,
    MAX_MAGNITUDE,
    MAX_REPORTED_ROWS,
    RESERVED_IDS,
)
from app.transfer.files.catalogue_layout import refuse_catalogue
from app.transfer.files.formats import open_table
from app.transfer.files.header import read_head
from app.transfer.files.layout import Layout, find_layout
from app.transfer.files.options import ReadOptions
from app.transfer.files.report import ReadAs, ReadReport, RowError, SpreadTally, nothing_usable
from app.transfer.files.table import WIDTH, Table, cell_text, peek, shape_fault, without_fillers
from app.transfer.files.values import GAPS, NumberReader, TimestampReader

_FRAME_ROWS = 250_000


# A test that is true of a bad entry, and the reason, in which the entry's columns may be named.
Rule = tuple[pl.Expr, str]


class RatingsFile:
    """Exhaust `frames()`, which may still refuse the file, and then ask for the `report()`."""

    def __init__(
        self, table: Table, options: ReadOptions, *, events: bool, scale: tuple[float, float] | None
    ) -> None:
        first, self._blocks = peek(table)
        if not (options.user_column or options.layout):
            refuse_catalogue(first, table.names)
        self._table, self._options = table, options
        self._head = read_head(first, table.names, options)
        self._layout = find_layout(self._head, options, events=events)
        self._blank_weighs_one = events and self._layout.item is not None
        self._rules = rating_rules(events=events, scale=scale)
        self._numbers = NumberReader(options.decimal, table.delimiter)
        self._timestamps = TimestampReader(options.date_order)
        self._values = SpreadTally()
        self._errors: list[RowError] = []
        self._rejected = self._skipped = 0

    def frames(self) -> Iterator[pl.DataFrame]:
        """Good rows in file order: `user`, `item`, `rating` and `timestamp` (epoch microseconds or null)."""
        for block in self._blocks:
            rows = block.filter(pl.col("line") >= self._head.first_line)
            entries = to_entries(rows, self._head.names, self._layout, spaced=self._table.delimiter == " ")
            for part in entries.iter_slices(_FRAME_ROWS):
                good = self._keep_good(self._keep_rated(part))
                if not good.is_empty():
                    self._values.add(good["rating"])
                    yield good
        if not self._values.count:
            raise Invalid("no_usable_rows", self._why_nothing_is_usable())

    def report(self) -> ReadReport:
        table, names, layout = self._table, self._head.names, self._layout

        def label(position: int | None) -> str | None:
            return None if position is None else names[position] or str(position + 1)

        read_as = ReadAs(
            format=table.format,
            encoding=table.encoding,
            delimiter=table.delimiter,
            sheet=table.sheet,
            header=any(names),
            layout="wide" if layout.item is None else "long",
            user_column=str(label(layout.user)),
            item_column=label(layout.item),
            rating_column=label(layout.rating),
            timestamp_column=label(layout.timestamp),
        )
        return ReadReport(self._rejected, self._skipped, self._errors, read_as, self._values.spread())

    def _keep_rated(self, entries: pl.DataFrame) -> pl.DataFrame:
        if self._blank_weighs_one:
            entries = entries.with_columns(pl.col("rating").replace("", "1"))
        codes = pl.Series(self._options.missing_values, dtype=pl.String)
        numeric_codes = codes.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        is_code = pl.col("value").is_in(numeric_codes.implode()).fill_null(False)
        is_gap = _is_among("rating", [*GAPS, *codes])
        rated = entries.with_columns(value=self._numbers.read(entries["rating"], entries["line"])).filter(
            pl.col("fault").is_not_null() | ~(is_gap | is_code)
        )
        self._skipped += len(entries) - len(rated)
        return rated

    def _keep_good(self, entries: pl.DataFrame) -> pl.DataFrame:
        entries = entries.with_columns(pl.when(~_is_among("timestamp", list(GAPS))).then("timestamp"))
        entries = entries.with_columns(micros=self._timestamps.read(entries["timestamp"], entries["line"]))
        entries = entries.with_columns(broken=first_broken(self._rules))
        bad = entries.drop_nulls("broken")
        self._rejected += len(bad)
        for entry in bad.head(MAX_REPORTED_ROWS - len(self._errors)).iter_rows(named=True):
            reason = self._rules[entry["broken"]][1].format_map(entry)
            if self._layout.item is None and not entry["fault"]:
                reason += f" (column {entry['item']!r:.60})"
            self._errors.append(RowError(entry["line"], reason))
        good = entries.filter(pl.col("broken").is_null())
        return good.select("user", "item", rating="value", timestamp="micros")

    def _why_nothing_is_usable(self) -> str:
        if self._errors:
            return nothing_usable(self._errors[0])
        return 'Every rating is blank or a code for "not rated".'


def _is_among(column: str, words: list[str]) -> pl.Expr:
    return pl.col(column).is_in(
        [case(word) for word in words for case in (str, str.lower, str.upper, str.title)]
    )


@contextmanager
def open_ratings(
    path: Path, options: ReadOptions, *, events: bool, scale: tuple[float, float] | None
) -> Iterator[RatingsFile]:
    """Raises `Invalid` or `TooLarge` for a file that is unreadable, ambiguous or has no usable row."""
    with open_table(path, options) as table:
        yield RatingsFile(table, options, events=events, scale=scale)


def to_entries(rows: pl.DataFrame, names: list[str], layout: Layout, *, spaced: bool) -> pl.DataFrame:
    """Text columns `user`, `item`, `rating`, `timestamp` and `fault`, with `line`."""
    rows = without_fillers(rows, names, layout.user)
    if layout.item is not None:
        fewest = max(layout.user, layout.item, layout.rating or 0) + 1
    else:  # With spaces between cells, nothing shows which cell of a short row was left out.
        fewest = len(names) if spaced else 0
    shared = {
        "user": cell_text(layout.user),
        "timestamp": cell_text(layout.timestamp),
        "fault": shape_fault(rows, names, fewest),
    }
    if layout.item is not None:
        return rows.select("line", item=cell_text(layout.item), rating=cell_text(layout.rating), **shared)
    return _unpivot(rows.select("line", "cells", **shared), names, layout)


def _unpivot(rows: pl.DataFrame, names: list[str], layout: Layout) -> pl.DataFrame:
    position, faulty = pl.col("position"), pl.col("fault").is_not_null()
    cells = rows.with_columns(position=pl.int_ranges(WIDTH)).explode("cells", "position")
    item = pl.lit(pl.Series(names)).gather(position.clip(upper_bound=len(names) - 1))
    return (
        cells.with_columns(item=item, rating="cells")
        .filter(pl.when(faulty).then(position == 0).otherwise(position.is_in(layout.items)))
        .drop("cells", "position")
    )


def rating_rules(*, events: bool, scale: tuple[float, float] | None) -> list[Rule]:
    """Over entries whose text has been read into `value` and `micros`."""
    value, micros = pl.col("value"), pl.col("micros")
    rules = [
        (pl.col("fault").is_not_null(), "{fault}"),
        *id_rules("user"),
        *id_rules("item"),
        (value.is_null() | ~value.is_finite(), "the rating {rating!r:.60} is not a finite number"),
        (value.abs() > MAX_MAGNITUDE, f"the rating {{rating:.60}} is beyond ±{MAX_MAGNITUDE:g}"),
    ]
    if events:
        rules.append((value <= 0, "the weight {rating:.60} is not positive"))
    if scale:
        reason = f"the rating {{rating:.60}} is outside the scale {scale[0]:g} to {scale[1]:g}"
        rules.append((~value.is_between(*scale), reason))
    unread = pl.col("timestamp").is_not_null() & (
        micros.is_null() | (micros < timestamps.YEARS_1_TO_9999.start)
    )
    latest = timestamps.now() + MAX_CLOCK_SKEW_SECONDS * timestamps.SECOND
    return [
        *rules,
        (unread, "the timestamp {timestamp!r:.60} is not a date or an epoch time"),
        (micros > latest, "the timestamp {timestamp!r:.60} is in the future"),
    ]


def id_rules(column: str) -> list[Rule]:
    text = pl.col(column)
    return [
        (text == "", f"the {column} id is empty"),
        (text.is_in(RESERVED_IDS), f"the {column} id may not be {{{column}!r}}"),
        (text.str.len_chars() > MAX_ID_LENGTH, f"the {column} id is over {MAX_ID_LENGTH} characters long"),
        (
            text.str.contains(CONTROL_CHARACTERS),
            f"the {column} id {{{column}!r:.60}} has a control character",
        ),
    ]


def first_broken(rules: list[Rule]) -> pl.Expr:
    """The position of the first rule that an entry breaks, or null."""
    return pl.coalesce(pl.when(test).then(position) for position, (test, _) in enumerate(rules))
