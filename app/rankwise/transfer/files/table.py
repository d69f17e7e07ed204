"""A file of any format, seen as rows of text cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from rankwise.errors import Invalid
from rankwise.transfer.files.report import Format

Source = Path | BinaryIO
"""A file to read: its path, or a seekable file that has none, such as an upload."""

CELLS_PER_BLOCK = 500_000
WIDTH = pl.col("cells").list.len()


@dataclass(frozen=True)
class CellTable:
    """An open file. `names` is set by formats that name their columns themselves.

    Each of the `blocks` has the columns `line`, `cells` (a list of text, "" for an empty cell) and
    `fault` (why the row could not be split into cells, or null). A catalogue's blocks may also list
    positions: in `absent` those of the keys that an object leaves out, and in `typed` those of the cells
    that are not text but the JSON of a number, a flag, a list or an object.
    """

    format: Format
    blocks: Iterator[pl.DataFrame]
    names: list[str] | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    size: int = 0
    """In bytes, once unpacked."""
    unreadable: tuple[int, ...] = ()
    """The columns whose values have no text, such as binary ones. Their cells are empty."""


def peek(table: CellTable) -> tuple[pl.DataFrame, Iterator[pl.DataFrame]]:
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


def cell_text(position: int | None) -> pl.Expr:
    """The cell at a 0-based position, or "" where the row or the table has none."""
    return pl.lit("") if position is None else cell(position).fill_null("")


def shape_fault(rows: pl.DataFrame, names: list[str], fewest: int) -> pl.Expr:
    """Why a row does not fit the table, or null."""
    overflows = pl.lit(False)
    if rows.select((len(names) < WIDTH).any()).item():
        overflows = pl.col("cells").list.slice(len(names)).list.join("") != ""
    misshapen = pl.format(f"the row has {{}} cells where the table has {len(names)}", WIDTH)
    return pl.coalesce("fault", pl.when(overflows | (fewest > WIDTH)).then(misshapen))


def without_fillers(rows: pl.DataFrame, names: list[str], id_column: int) -> pl.DataFrame:
    """Drops blank rows, and the header where files joined end to end repeat it."""
    suspects = rows.filter(cell_text(id_column).is_in(["", names[id_column]]) & pl.col("fault").is_null())
    joined = pl.col("cells").list.join("")
    fillers = suspects.filter(joined.is_in(["", "".join(names)]))
    return rows.filter(~pl.col("line").is_in(fillers["line"].implode()))
