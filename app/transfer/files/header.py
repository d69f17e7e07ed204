"""Where the table starts, below any title, and whether it starts with column names."""

from dataclasses import dataclass
from statistics import mode

import polars as pl

from app.errors import Invalid
from app.transfer.files.names import chosen_columns, matches
from app.transfer.files.numbers import is_gap, is_number, mostly
from app.transfer.files.options import ReadOptions
from app.transfer.files.timestamps import looks_dated

MAX_TITLE_ROWS = 30
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Head:
    """`names` has an entry for each column, all empty without a header. `sample` is the first data rows."""

    names: list[str]
    first_line: int
    sample: list[list[str]]

    def column(self, position: int) -> list[str]:
        return [row[position] if position < len(row) else "" for row in self.sample]


def read_head(block: pl.DataFrame, names: list[str] | None, options: ReadOptions) -> Head:
    """From the first block of a table, and the `names` that its format gives."""
    first_rows = sample_rows(block, fewest_cells=2)
    head = _find_head(first_rows, options) if names is None else Head(list(names), 1, [*first_rows.values()])
    if not head.sample:
        raise Invalid("no_usable_rows", "The file has a header, but no ratings below it.")
    return head


def sample_rows(block: pl.DataFrame, fewest_cells: int) -> dict[int, list[str]]:
    """The first rows with that many filled cells, by line."""
    filled = block.filter(pl.col("cells").list.eval(pl.element() != "").list.sum() >= fewest_cells)
    first_rows = dict(filled.head(_SAMPLE_ROWS).select("line", "cells").iter_rows())
    if not first_rows:
        faults = block.drop_nulls("fault").select(pl.format("On line {}, {}.", "line", "fault")).to_series()
        cause = "The file is empty or has a single column. If it has more, set `delimiter`."
        raise Invalid("no_usable_rows", faults[0] if len(faults) else cause)
    return first_rows


def _find_head(first_rows: dict[int, list[str]], options: ReadOptions) -> Head:
    lines, rows = list(first_rows), list(first_rows.values())
    width = mode(map(len, reversed(rows)))
    while rows[0][0].startswith("#") and len(rows[0]) != width:
        if rows[0][0] == "#" and len(rows[0]) == width + 1:  # a header written as a comment
            rows[0] = rows[0][1:]
        else:
            del lines[0], rows[0]
    at = None if options.header is False else _header_position(rows, options)
    if at is None:
        return Head([""] * mode(sorted(map(extent, rows), reverse=True)), lines[0], rows)
    names, sample = rows[at], rows[at + 1 :]
    if sample and all(extent(row) == len(names) + 1 for row in sample) and not matches("user", names):
        names = ["", *names]  # R, and people typing a wide table, leave out the corner cell.
    return Head(names, lines[at] + 1, sample)


def _header_position(rows: list[list[str]], options: ReadOptions) -> int | None:
    for at, row in enumerate(rows[:MAX_TITLE_ROWS]):
        if _names_user_and_item(row, options):
            return at
        if extent(row) > 2 and is_number(row[2]):
            break
    full = min(3, mode(map(extent, rows)))
    at = next(at for at, row in enumerate(rows) if extent(row) >= full)
    if not (options.header or options.layout == "wide" or _looks_like_names(rows[at], rows[at + 1 :])):
        return None
    return at + 1 if _groups_columns(rows[at], rows[at + 1 :]) else at


def _groups_columns(row: list[str], below: list[list[str]]) -> bool:
    """Whether the row holds captions, each over several of the names in the next row."""
    if len(below) < 2 or any(is_value(cell) or is_gap(cell) for cell in below[0][1 : extent(below[0])]):
        return False
    return len(set(filter(None, row))) < len(set(filter(None, below[0])))


def _names_user_and_item(row: list[str], options: ReadOptions) -> bool:
    chosen = {column.casefold() for column in chosen_columns(options).values() if not column.isdecimal()}
    if chosen and chosen <= {name.casefold() for name in row}:
        return True
    return bool(matches("user", row) and matches("item", row))


def _looks_like_names(row: list[str], below: list[list[str]]) -> bool:
    if any(name and name == cell for other in below for name, cell in zip(row[:2], other, strict=False)):
        return False  # An id recurs in its column, and a name does not.
    if matches("user", row[:1]) or (not row[0] and all(other[0] for other in below)):
        return True
    # A word at the top of a column of numbers or dates.
    return any(
        not is_value(name) and not is_gap(name) and _holds_values(position, below)
        for position, name in enumerate(row)
        if position >= min(2, len(row) - 1)
    )


def _holds_values(position: int, rows: list[list[str]]) -> bool:
    return mostly(is_value, [row[position] for row in rows if position < len(row)])


def is_value(cell: str) -> bool:
    return is_number(cell) or looks_dated(cell)


def extent(row: list[str]) -> int:
    """The width of a row without its trailing empty cells."""
    return max(position for position, cell in enumerate(row, 1) if cell)
