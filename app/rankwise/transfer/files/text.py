"""Reads delimited text: bytes to lines, and lines to rows of cells.

Spaces around a cell are dropped, unless they are inside quotes.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import filterfalse, islice
from typing import BinaryIO, TextIO

import chardet
import polars as pl

from rankwise.errors import Invalid, TooLarge

BLOCK_CHARACTERS = 2**21
MAX_LINE_CHARACTERS = 2**24

_SAMPLE_BYTES = 2**20
_SAMPLE_WORDS = 100
_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")
_CODE_PAGES = ("cp1252", "cp1251", "cp932", "cp949", "gb18030")
# Too like the others to be taken on chardet's word. They are candidates so that they are not misread.
_LOOKALIKES = ("cp1250", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "koi8-r", "mac-roman")
# chardet gives one Cyrillic or CJK word about 0.05, and a wrong code page under 0.01.
_MIN_CONFIDENCE = 0.015

# Rarest in ordinary text first, which breaks ties.
_CANDIDATES = ("::", "\t", ";", "|", ",")
_SPACED_DECIMAL_COMMA = re.compile(r"^([^\s,]+ +[^\s,]+ +-?\d+),(\d+(?: |$))")
_SAMPLE_RECORDS = 200
_QUOTED_LINE = re.compile(r'"((?:[^"]|"")*+)";*\s*')

_CELL = pl.element()

# Text that already looks guarded is guarded again, so that removing one apostrophe is always right.
_FORMULA = r"'*(?:\s*[-=+@－＝＋＠]|[\t\r\n])"


def open_text(file: BinaryIO, encoding: str | None) -> io.TextIOWrapper:
    """Decode a file. Where rows end in a bare line feed, a carriage return is part of a cell and is kept."""
    head = file.read(_SAMPLE_BYTES)
    first_line, line_feed, _ = head.partition(b"\n")
    newline = "\n" if line_feed and b"\r" not in first_line else None
    # UTF-16 and binary files show in their NUL bytes, and cannot be cut into words.
    encoding = encoding or _detect_encoding(head if b"\0" in head[:4096] else _non_ascii_words(file))
    file.seek(0)
    return io.TextIOWrapper(file, encoding, newline=newline)


def _non_ascii_words(file: BinaryIO) -> bytes:
    """The bytes that tell encodings apart, wherever they start. The ASCII around them misleads chardet.

    Only the first words count, so that a stray byte later on fails to decode and does not garble the rest.
    """
    file.seek(0)
    blocks = iter(lambda: file.read(_SAMPLE_BYTES) + file.readline(MAX_LINE_CHARACTERS), b"")
    lines = next((block for block in blocks if not block.isascii()), b"").splitlines(keepends=True)
    words = re.split(rb"[\0-/:-?]+", b"".join(line for line in lines if not line.isascii()))
    distinct = dict.fromkeys(filterfalse(bytes.isascii, words))
    return b"".join(word + b"\n" for word in islice(distinct, _SAMPLE_WORDS))


def _detect_encoding(sample: bytes) -> str:
    candidates = _UNICODE + _CODE_PAGES + _LOOKALIKES
    ranked = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=candidates, compat_names=False
    )
    best, confidence = ranked[0]["encoding"], ranked[0]["confidence"]
    if best is None:
        raise Invalid(
            "unknown_format",
            "The file is not delimited text, JSON, Parquet or xlsx. If it is text, set `encoding`.",
        )
    # A word such as Café scores much the same in every code page, and the commonest takes the tie.
    scores = {rival["encoding"]: rival["confidence"] for rival in ranked}
    # Turkish differs from it in six letters, and ties with it even when they are used.
    if scores.get("cp1254") == confidence and re.search(rb"[\xd0\xdd\xde\xf0\xfd\xfe]", sample):
        best = "cp1254"
    elif "cp1252" in scores and 4 * scores["cp1252"] >= confidence:
        return "cp1252"
    if best in _LOOKALIKES or (best in _CODE_PAGES and confidence < _MIN_CONFIDENCE):
        raise Invalid(
            "wrong_encoding",
            "The text is not UTF-8, and its code page is not clear. "
            "Set `encoding`, such as cp1252 for Western text, cp1250 for Central European, cp1254 for "
            "Turkish or cp1251 for Cyrillic.",
        )
    return best


def read_characters(text: TextIO, count: int) -> str:
    """Read up to so many characters, wherever lines end."""
    with _refusing_bad_bytes(text):
        return text.read(count)


def read_blocks(text: TextIO) -> Iterator[list[str]]:
    """Read the text in blocks of whole lines, without their ends."""
    with _refusing_bad_bytes(text):
        while block := text.read(BLOCK_CHARACTERS):
            rest = text.readline(MAX_LINE_CHARACTERS)
            if len(rest) == MAX_LINE_CHARACTERS:
                raise TooLarge("line_too_long", f"A line is over {MAX_LINE_CHARACTERS:,} characters long.")
            yield (block + rest).removeprefix("\ufeff").removesuffix("\n").split("\n")


@contextmanager
def _refusing_bad_bytes(text: TextIO) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        raise Invalid(
            "wrong_encoding",
            f"The file is cut off or is not {text.encoding} throughout. Set `encoding`, such as cp1252, "
            "or mend the file if it mixes encodings.",
        ) from error


def are_quoted_whole(lines: list[str]) -> bool:
    """Whether most lines are a row of cells inside one pair of quotes.

    A spreadsheet saves a file so after opening it with the wrong delimiter.
    """
    sample = [line for line in lines[:_SAMPLE_RECORDS] if line.strip()]
    unquoted = [unquote_line(line) for line in sample if _QUOTED_LINE.fullmatch(line)]
    return 2 * len(unquoted) > len(sample) and find_delimiter(unquoted) != " "


def unquote_line(line: str) -> str:
    """A line without the quotes around the whole of it, if it has them."""
    quoted = _QUOTED_LINE.fullmatch(line)
    return quoted[1].replace('""', '"') if quoted else line


def find_delimiter(lines: list[str]) -> str:
    """The delimiter that gives most records the same width; a space if none of the others is common.

    Library sniffers know neither `::` nor titles above the table.
    """
    scores = {candidate: _score(lines, candidate) for candidate in _CANDIDATES}
    best = max(_CANDIDATES, key=scores.__getitem__)
    return best if scores[best] else " "


def _score(lines: list[str], delimiter: str) -> tuple[float, ...]:
    # A record weighs as many lines as it spans, since a wrong delimiter sees each line as a record.
    widths: Counter[int] = Counter()
    for width, spanned in islice(_record_shapes(lines, delimiter), _SAMPLE_RECORDS):
        widths[width] += spanned
    total = widths.total()
    del widths[1]
    if 3 * widths.total() <= total:
        return ()
    usual_width, agreeing = widths.most_common(1)[0]
    share = widths.total() / total
    # Even records outweigh width, or the separator in a column of tags could beat the table's own.
    return agreeing == total, share > 0.5, min(usual_width, 3), share, agreeing / total


def _record_shapes(lines: list[str], delimiter: str) -> Iterator[tuple[int, int]]:
    """How many cells each record has, and how many lines it spans."""
    filled = (line[: csv.field_size_limit()].replace("\r", "") for line in lines if line.strip())
    sample = (_SPACED_DECIMAL_COMMA.sub(r"\1.\2", line) for line in filled)
    if delimiter == "::":
        yield from ((line.count(delimiter) + 1, 1) for line in sample)
        return
    reader, start = csv.reader(sample, delimiter=delimiter, skipinitialspace=True), 0
    with suppress(csv.Error):  # an unclosed quote, which reading the rows reports by its line
        for cells in reader:
            yield len(cells), reader.line_num - start
            start = reader.line_num


def split_blocks(blocks: Iterator[list[str]], delimiter: str) -> Iterator[pl.DataFrame]:
    """Split blocks of lines into the blocks of a `CellTable`."""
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
    """Keep text from running as a formula when a CSV file is opened in a spreadsheet."""
    return text.str.replace(f"^({_FORMULA})", "'${1}")


def unguard(text: pl.Expr) -> pl.Expr:
    """Remove the apostrophe that `guard` adds."""
    return text.str.replace(f"^'({_FORMULA})", "${1}")
