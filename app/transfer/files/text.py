"""Bytes to text, in blocks of whole lines."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import chardet

from app.errors import Invalid, TooLarge

BLOCK_CHARACTERS = 2**21
MAX_LINE_CHARACTERS = 2**24

_SAMPLE_BYTES = 2**20
# Among all code pages, a few accented ids are too little to go by.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(_SAMPLE_BYTES)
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
