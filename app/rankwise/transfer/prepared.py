"""A file that has been read to its end and checked, whatever it holds."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO, Literal

from rankwise.transfer.files.report import CatalogueReport, ReadReport

Stage = Literal["reading", "staging", "merging"]
Progress = Callable[[Stage, int, int | None], None]
"""Called with the stage, the rows done in it, and the rows in all, which is None while reading."""


def no_progress(stage: Stage, done: int, total: int | None) -> None:
    """Ignore progress."""
    pass


@dataclass(frozen=True)
class Prepared:
    """A checked file, ready to be staged."""

    report: ReadReport | CatalogueReport
    rows: int
    """The usable ones."""
    chunks: Iterator[tuple[int, bytes]]
    """Each is merged in one transaction, and comes with its number of rows."""
    hidden: int = 0
    matched: int = 0
    expired: int = 0
    deleted: int = 0


class Spill:
    """Keeps chunks out of memory, in a temporary file that has no name and so cannot outlive the process."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, data: bytes) -> range:
        """Append the bytes, and say where they are."""
        start = self._file.seek(0, os.SEEK_END)
        return range(start, start + self._file.write(data))

    def read(self, span: range) -> bytes:
        """The bytes that `write` put there."""
        self._file.seek(span.start)
        return self._file.read(len(span))
