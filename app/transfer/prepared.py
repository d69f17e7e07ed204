"""A file that has been read to its end and checked, whatever it holds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from app.transfer.files.report import CatalogueReport, ReadReport

Stage = Literal["reading", "staging", "merging"]
Progress = Callable[[Stage, int, int | None], None]
"""Called with the stage, the rows done in it, and the rows in all, which is None while reading."""


def no_progress(stage: Stage, done: int, total: int | None) -> None:
    pass


@dataclass(frozen=True)
class Prepared:
    report: ReadReport | CatalogueReport
    rows: int
    """The usable ones."""
    chunks: Iterator[tuple[int, bytes]]
    """Each is merged in one transaction, and comes with its number of rows."""
    hidden: int = 0
