"""Delimited text as rows of cells. Spaces around a cell are dropped, unless they are inside quotes."""

import csv
import re
from collections.abc import Iterator

import polars as pl

from app.errors import Invalid
from app.transfer.files.formulas import unguard
from app.transfer.files.table import ROWS

_CELL = pl.element()


def split_blocks(blocks: Iterator[list[str]], delimiter: str) -> Iterator[pl.DataFrame]:
    first_line = 1
    for lines in blocks:
        rows = _split_plain(lines, delimiter, first_line)
        if rows is None:
            rows = pl.DataFrame(list(_split_quoted(lines, blocks, delimiter, first_line)), ROWS, orient="row")
        yield rows.with_columns(pl.col("cells").list.eval(unguard(_CELL)))
        first_line += len(lines)


def _split_plain(lines: list[str], delimiter: str, first_line: int) -> pl.DataFrame | None:
    """The fast way, or None where quotes hold a delimiter, a line end or another quote."""
    text = pl.Series(lines, dtype=pl.String)
    quoted = delimiter != "::" and text.str.contains('"', literal=True).any()
    if delimiter == " ":
        if quoted:
            return None
        text = text.str.strip_chars().str.replace_all(r"[ \t]+", " ")
    cells = text.str.split(delimiter).list.eval(_CELL.str.strip_chars())
    if quoted:
        flat = cells.explode()
        if not flat.filter(flat.str.starts_with('"')).str.contains(r'^"[^"]*"$').all():
            return None
        unwrapped = _CELL.str.strip_chars('"')
        cells = cells.list.eval(pl.when(_CELL.str.starts_with('"')).then(unwrapped).otherwise(_CELL))
    line = pl.int_range(first_line, first_line + len(lines), dtype=pl.Int64)
    return pl.select(line=line, cells=cells, fault=pl.lit(None, pl.String))


def _split_quoted(
    lines: list[str], later_blocks: Iterator[list[str]], delimiter: str, first_line: int
) -> Iterator[tuple[int, list[str], None]]:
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
        source = "\n".join(lines[start : reader.line_num])
        yield first_line + start, [_trim(cell, source) for cell in cells], None


def _split_loosely(line: str, delimiter: str) -> list[str]:
    """A line with something after a closing quote: padding, or text as in `"Heroes" (1977)`."""
    unpadded = re.sub(f'" +(?={re.escape(delimiter)}|$)', '"', line)
    try:
        return next(csv.reader([unpadded], delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return line.split(delimiter)


def _trim(cell: str, source: str) -> str:
    trimmed = cell.strip()
    return cell if trimmed == cell or '"' + cell.replace('"', '""') + '"' in source else trimmed
