"""Bytes to text, in blocks of whole lines."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import chardet

from app.errors import Invalid, TooLarge

BLOCK_CHARACTERS = 2**21
MAX_LINE_CHARACTERS = 2**24

_SAMPLE_BYTES = 2**20
# One single-byte code page only: a few accented ids are too little to tell it from another, even Cyrillic.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp932", "cp949", "gb18030")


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
