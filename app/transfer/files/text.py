"""Reads delimited text: bytes to lines, and lines to rows of cells.

Spaces around a cell are dropped, unless they are inside quotes.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

import chardet
import polars as pl

from app.errors import Invalid, TooLarge

BLOCK_CHARACTERS = 2**21
MAX_LINE_CHARACTERS = 2**24

_SAMPLE_BYTES = 2**20
# One single-byte code page only: a few accented ids are too little to tell it from another, even Cyrillic.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp932", "cp949", "gb18030")

# Rarest in ordinary text first, which breaks ties.
_CANDIDATES = ("::", "\t", ";", "|", ",")
_SPACED_DECIMAL_COMMA = re.compile(r"^([^\s,]+ +[^\s,]+ +-?\d+),(\d+(?: |$))")
_SAMPLE_LINES = 200

_CELL = pl.element()

# Text that already looks guarded is guarded again, so that removing one apostrophe is always right.
_FORMULA = r"'*(?:\s*[-=+@－＝＋＠]|[\t\r\n])"


def open_text(path: Path, encoding: str | None) -> TextIO:
    """Where rows end in a bare line feed, a carriage return is part of a cell and is kept."""
    with path.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
    first_line, line_feed, _ = head.partition(b"\n")
    newline = "\n" if line_feed and b"\r" not in first_line else None
    return path.open(encoding=encoding or _detect_encoding(head), newline=newline)


def _detect_encoding(head: bytes) -> str:
    found = chardet.detect(head, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise Invalid(
            "unknown_format",
            "The file is not delimited text, JSON Lines, Parquet or xlsx. If it is text, set `encoding`.",
        )
    return found["encoding"]


def read_blocks(text: TextIO) -> Iterator[list[str]]:
    """Lists of lines, without their ends."""
    try:
        while block := text.read(BLOCK_CHARACTERS):
            rest = text.readline(MAX_LINE_CHARACTERS)
            if len(rest) == MAX_LINE_CHARACTERS:
                raise TooLarge("line_too_long", f"A line is over {MAX_LINE_CHARACTERS:,} characters long.")
            yield (block + rest).removeprefix("\ufeff").removesuffix("\n").split("\n")
    except UnicodeError as error:
        raise Invalid(
            "wrong_encoding",
            f"The file is cut off or is not {text.encoding} throughout. Set `encoding`, such as cp1252.",
        ) from error


def find_delimiter(lines: list[str]) -> str:
    """The candidate that gives most lines the same width; a space if none of them is common."""
    filled = islice(filter(str.strip, lines), _SAMPLE_LINES)
    sample = [_SPACED_DECIMAL_COMMA.sub(r"\1.\2", line[: csv.field_size_limit()]) for line in filled]
    scores = {candidate: _score(sample, candidate) for candidate in _CANDIDATES}
    best = max(_CANDIDATES, key=scores.__getitem__)
    return best if scores[best] else " "


def _score(sample: list[str], delimiter: str) -> tuple[int, ...]:
    widths = Counter(width for line in sample if (width := _width(line, delimiter)) > 1)
    if 3 * widths.total() <= len(sample):
        return ()
    usual_width, agreeing = widths.most_common(1)[0]
    # Even lines outweigh width, or the separator in a column of tags could beat the table's own.
    return (
        agreeing == len(sample),
        2 * widths.total() > len(sample),
        min(usual_width, 3),
        widths.total(),
        agreeing,
    )


def _width(line: str, delimiter: str) -> int:
    if delimiter == "::":
        return line.count(delimiter) + 1
    return len(next(csv.reader([line.replace("\r", "")], delimiter=delimiter, skipinitialspace=True)))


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


def guard(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^({_FORMULA})", "'${1}")


def unguard(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^'({_FORMULA})", "${1}")
