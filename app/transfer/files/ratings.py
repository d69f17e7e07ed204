"""The one reader of ratings files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from app.errors import Invalid
from app.limits import MAX_REPORTED_ROWS
from app.transfer.files.entries import to_entries
from app.transfer.files.formats import open_table
from app.transfer.files.header import read_head
from app.transfer.files.layout import find_layout
from app.transfer.files.mixups import refuse_catalogue
from app.transfer.files.numbers import GAPS, NumberReader
from app.transfer.files.options import ReadOptions
from app.transfer.files.report import ReadAs, ReadReport, RowError, nothing_usable
from app.transfer.files.rules import first_broken, rating_rules
from app.transfer.files.spread import SpreadTally
from app.transfer.files.table import Table, peek
from app.transfer.files.timestamps import TimestampReader

_FRAME_ROWS = 250_000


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
