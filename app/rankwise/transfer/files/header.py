"""Finds the header of a table, below any title, for ratings and catalogues alike."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median_high, mode

import polars as pl

from rankwise.errors import Invalid
from rankwise.transfer.files.options import FileOptions
from rankwise.transfer.files.paths import find_paths
from rankwise.transfer.files.values import has_digit, is_number

_MAX_TITLE_ROWS = 30
_SAMPLE_ROWS = 200

Row = list[str]


@dataclass(frozen=True)
class Head:
    """The top of a table. `names` has an entry for each column, all empty without a header."""

    names: list[str]
    first_line: int
    sample: list[Row]
    """The first rows of data."""

    def label(self, position: int) -> str:
        """What an option calls a column: its name, or else its position from 1."""
        return self.names[position] or str(position + 1)

    def column(self, position: int) -> list[str]:
        """The cells of a column in the sample."""
        return [row[position] if position < len(row) else "" for row in self.sample]

    def filled_columns(self) -> list[int]:
        """The positions of all the columns but empty margins."""
        return [at for at, name in enumerate(self.names) if name or any(self.column(at))]


@dataclass(frozen=True)
class HeaderSigns:
    """What tells the header of one kind of file from its titles and its data."""

    fewest_cells: int
    """A row with fewer filled cells is neither header nor data."""
    is_familiar: Callable[[Row], bool]
    """Whether a row names the columns that this kind of file needs."""
    count_header_rows: Callable[[list[Row]], int]
    """How many rows at the top of a table seem to be its header, where no row is familiar."""


def find_head(block: pl.DataFrame, names: list[str] | None, options: FileOptions, signs: HeaderSigns) -> Head:
    """Find the header in a file's first block, or take the `names` that its format gives."""
    by_line = _sample_rows(block, signs.fewest_cells, names)
    lines = list(by_line)
    rows = list(by_line.values())
    if names is not None:
        return Head(list(names), 1, rows)

    width = mode(map(len, reversed(rows)))
    while rows[0][0].startswith("#") and len(rows[0]) != width:
        if rows[0][0] == "#" and len(rows[0]) == width + 1:  # a header written as a comment
            rows[0] = rows[0][1:]
        else:
            del lines[0], rows[0]

    at = None if options.header is False else _header_position(rows, options, signs)
    if at is not None:
        return Head(rows[at], lines[at] + 1, rows[at + 1 :])
    top = next(at for at, row in enumerate(rows) if extent(row) >= min(2, mode(map(extent, rows))))
    return Head([""] * width, lines[top], rows[top:])


def extent(row: Row) -> int:
    """The width of a row without its trailing empty cells."""
    return max(position for position, cell in enumerate(row, 1) if cell)


def _sample_rows(block: pl.DataFrame, fewest_cells: int, names: list[str] | None) -> dict[int, Row]:
    """The first rows with that many filled cells, by line."""
    filled = block.filter(pl.col("cells").list.eval(pl.element() != "").list.sum() >= fewest_cells)
    first_rows = dict(filled.head(_SAMPLE_ROWS).select("line", "cells").iter_rows())
    if not first_rows:
        faults = block.drop_nulls("fault").select(pl.format("On line {}, {}.", "line", "fault")).to_series()
        cause = "The file is empty or has a single column. If it has more, set `delimiter`."
        if names:
            cause = f"Too few of {names[:20]} have values. If one of them holds the rows, send only those."
        raise Invalid("no_usable_rows", faults[0] if len(faults) else cause)
    return first_rows


def _header_position(rows: list[Row], options: FileOptions, signs: HeaderSigns) -> int | None:
    usual = median_high(map(extent, rows))
    for at, row in enumerate(rows[:_MAX_TITLE_ROWS]):
        if extent(row) >= min(usual, 2) and (_has_chosen_names(row, options) or signs.is_familiar(row)):
            return at
        if extent(row) >= max(usual, 3) and _is_data(row):
            break

    full = min(3, mode(map(extent, rows)))
    top = next(at for at, row in enumerate(rows) if extent(row) >= full)
    header_rows = signs.count_header_rows(rows[top:]) or int(bool(options.header))
    return top + header_rows - 1 if header_rows else None


def _has_chosen_names(row: Row, options: FileOptions) -> bool:
    """Whether a row has half of the names that the options give. The others may be mistyped."""
    chosen = [column for column in options.chosen_columns().values() if not column.isdecimal()]
    found = [column for column in chosen if find_paths(column, row)]
    return bool(found) and 2 * len(found) >= len(chosen)


def _is_data(row: Row) -> bool:
    """Whether a row starts with a code, or has a number where a rating stands."""
    return (has_digit(row[0]) and " " not in row[0]) or is_number(row[2])
