"""Opening a file as a table, by its content: an upload has no name to go by."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

from app.errors import Invalid, TooLarge
from app.limits import MAX_FILE_BYTES
from app.transfer.files.delimited import split_blocks
from app.transfer.files.delimiter import find_delimiter
from app.transfer.files.jsonl import decode_blocks, find_keys
from app.transfer.files.options import FileOptions
from app.transfer.files.parquet import read_parquet
from app.transfer.files.table import Table
from app.transfer.files.text import open_text, read_blocks
from app.transfer.files.xlsx import read_xlsx

_GZIP, _PARQUET, _ZIP = b"\x1f\x8b", b"PAR1", b"PK\x03\x04"
_MAX_EXPANSION = 100
_ANY_GZIP_MAY_HOLD = 2**26


@contextmanager
def open_table(path: Path, options: FileOptions, *, note_absent: bool = False) -> Iterator[Table]:
    """With `note_absent`, rows of JSON Lines list in `absent` the columns whose keys they leave out."""
    with ExitStack() as stack:
        if _starts_with(path, _GZIP):
            path = _gunzip(path, Path(stack.enter_context(TemporaryDirectory())) / "unpacked")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise TooLarge("file_too_large", f"The file holds over {MAX_FILE_BYTES:,} bytes. Split it.")
        if _starts_with(path, _PARQUET):
            yield read_parquet(path)
        elif _starts_with(path, _ZIP):
            yield read_xlsx(path, options.sheet)
        else:
            text = stack.enter_context(open_text(path, options.encoding))
            yield _read_text(text, options.delimiter, note_absent=note_absent)


def _starts_with(path: Path, magic: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(len(magic)) == magic


def _gunzip(packed: Path, unpacked: Path) -> Path:
    """Stops as soon as it is past the size limit, or has grown more than a table plausibly would."""
    try:
        with packed.open("rb") as raw, gzip.open(raw) as source, unpacked.open("wb") as target:
            while target.tell() <= MAX_FILE_BYTES and (chunk := source.read(2**20)):
                target.write(chunk)
                if target.tell() > max(_ANY_GZIP_MAY_HOLD, _MAX_EXPANSION * raw.tell()):
                    detail = (
                        f"The gzip file unpacks to over {_MAX_EXPANSION} times its size. Send it unpacked."
                    )
                    raise TooLarge("file_too_large", detail)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise Invalid("damaged_file", "The gzip file is cut off or damaged. Send it again.") from error
    return unpacked


def _read_text(text: TextIO, delimiter: str | None, *, note_absent: bool) -> Table:
    blocks = read_blocks(text)
    first = next(blocks, [""])
    blocks = chain([first], blocks)
    opening = "".join(line for line in first[:100] if not line.startswith(("#", "//")))
    if delimiter is None and re.match(r'\s*\[\s*[{\[]\s*"', opening):
        raise Invalid("unknown_format", "The file is a JSON array. Send JSON Lines: one object on each line.")
    if delimiter is None and re.match(r'\s*\{\s*"', opening):
        names = find_keys(blocks)
        text.seek(0)
        rows = decode_blocks(read_blocks(text), names, note_absent=note_absent)
        return Table("jsonl", rows, names, text.encoding.lower())
    delimiter = delimiter or find_delimiter(first)
    return Table("csv", split_blocks(blocks, delimiter), encoding=text.encoding.lower(), delimiter=delimiter)
