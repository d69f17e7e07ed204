"""A file of any format, seen as rows of text cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import polars as pl

from app.errors import Invalid
from app.transfer.files.report import Format

CELLS_PER_BLOCK = 500_000


@dataclass(frozen=True)
class Table:
    """`names` is set by formats that name their columns themselves.

    Each of the `blocks` has the columns `line`, `cells` (a list of text, "" for an empty cell) and
    `fault` (why the row could not be split into cells, or null).
    """

    format: Format
    blocks: Iterator[pl.DataFrame]
    names: list[str] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None


def peek(table: Table) -> tuple[pl.DataFrame, Iterator[pl.DataFrame]]:
    """The first block, and all the blocks."""
    first = next(table.blocks, None)
    if first is None:
        raise Invalid("no_usable_rows", "The file is empty.")
    return first, chain([first], table.blocks)


def as_rows(columns: pl.DataFrame, first_line: int) -> pl.DataFrame:
    """A block from a frame of text columns."""
    return columns.select(
        line=pl.int_range(pl.len(), dtype=pl.Int64) + first_line,
        cells=pl.concat_list(pl.all().fill_null("")),
        fault=pl.lit(None, pl.String),
    )


def cell(position: int) -> pl.Expr:
    """The cell at a 0-based position, null in a row too short to have it."""
    return pl.col("cells").list.get(position, null_on_oob=True)
