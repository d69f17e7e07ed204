"""Delimited text as rows of cells. Spaces around a cell are dropped, unless they are inside quotes."""

import csv
import re
from collections.abc import Iterator

import polars as pl

from app.errors import Invalid
from app.transfer.files.formulas import unguard

_CELL = pl.element()


def split_blocks(blocks: Iterator[list[str]], delimiter: str) -> Iterator[pl.DataFrame]:
    first_line = 1
    for lines in blocks:
        rows = _split_plain(pl.Series(lines, dtype=pl.String), delimiter)
        if rows is None:
            rows = _gather(_split_quoted(lines, blocks, delimiter, first_line))
        if "'" in "".join(lines):
            rows = rows.with_columns(pl.col("cells").list.eval(unguard(_CELL)))
        line = pl.col("offset").cast(pl.Int64) + first_line
        yield rows.select(line=line, cells="cells", fault=pl.lit(None, pl.String))
        first_line += len(lines)


def _split_plain(text: pl.Series, delimiter: str) -> pl.DataFrame | None:
    """The fast way, or None where quotes hold a delimiter, a line end or another quote."""
    quoted = delimiter != "::" and text.str.contains('"', literal=True).any()
    if delimiter == " ":
        if quoted:
            return None
        text = text.str.strip_chars().str.replace_all(r"[ \t]+", " ")
    cells = text.str.split(delimiter)
    if text.str.contains(r"[\s--\t]" if delimiter == "\t" else r"\s").any():
        cells = cells.list.eval(_CELL.str.strip_chars())
    if quoted:
        flat = cells.explode()
        if not flat.filter(flat.str.starts_with('"')).str.contains(r'^"[^"]*"$').all():
            return None
        unwrapped = _CELL.str.strip_chars('"')
        cells = cells.list.eval(pl.when(_CELL.str.starts_with('"')).then(unwrapped).otherwise(_CELL))
    return cells.to_frame("cells").with_row_index("offset")


def _gather(rows: Iterator[tuple[int, list[str]]]) -> pl.DataFrame:
    """Polars takes one flat list several times faster than a list of lists."""
    offsets: list[int] = []
    flat: list[str] = []
    for offset, cells in rows:
        offsets += [offset] * len(cells)
        flat += cells
    return (
        pl.DataFrame({"offset": offsets, "cells": flat}).group_by("offset", maintain_order=True).agg("cells")
    )


def _split_quoted(
    lines: list[str], later_blocks: Iterator[list[str]], delimiter: str, first_line: int
) -> Iterator[tuple[int, list[str]]]:
    """Extends `lines` with the next block when the last row runs on into it."""

    def feed() -> Iterator[str]:
        for number, line in enumerate(lines, 1):
            yield (line.strip() if delimiter == " " else line) + "\n"
            if number == len(lines):
                lines.extend(next(later_blocks, []))

    reader = csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True)
    while (start := reader.line_num) < len(lines):
        try:
            cells = next(reader)
        except csv.Error as error:
            if reader.line_num > start + 1 or lines[start].count('"') % 2:
                raise Invalid(
                    "unclosed_quote",
                    f"The quote on line {first_line + start} is not closed, so the file is cut off or "
                    'malformed. Close it, and write a quote inside a quoted cell as "".',
                ) from error
            cells = _split_loosely(lines[start], delimiter)
        if cells != list(map(str.strip, cells)):
            source = "\n".join(lines[start : reader.line_num])
            cells = [cell if _quote(cell) in source else cell.strip() for cell in cells]
        yield start, cells or [""]


def _split_loosely(line: str, delimiter: str) -> list[str]:
    """A line with something after a closing quote: padding, or text as in `"Heroes" (1977)`."""
    unpadded = re.sub(f'" +(?={re.escape(delimiter)}|$)', '"', line)
    try:
        return next(csv.reader([unpadded], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return line.split(delimiter)


def _quote(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'
