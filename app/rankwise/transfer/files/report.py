"""Reports what the reader made of a file, so that a person can check it."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import polars as pl

from rankwise.errors import Invalid
from rankwise.event_types import EventRole

Format = Literal["csv", "json", "jsonl", "parquet", "xlsx"]

_SHOWN = 12
_MAX_DISTINCT = 10_000


@dataclass(frozen=True)
class RowError:
    """`line` counts from 1: a line of text, a member of a JSON array, or a row of a sheet or Parquet file."""

    line: int
    reason: str


@dataclass(frozen=True)
class FileReadAs:
    """Columns go by their names, or by 1-based position where they have none."""

    format: Format
    encoding: str | None
    delimiter: str | None
    sheet: str | None
    header: bool


@dataclass(frozen=True)
class ReadAs(FileReadAs):
    """How a ratings file was read."""

    layout: Literal["long", "wide"]
    user_column: str | None
    item_column: str | None
    rating_column: str | None
    timestamp_column: str | None
    type_column: str | None = None
    session_column: str | None = None
    id_column: str | None = None
    time_column: str | None = None
    price_column: str | None = None


@dataclass(frozen=True)
class CatalogueReadAs(FileReadAs):
    """How a catalogue was read."""

    columns: dict[str, list[str]]
    """The columns that each field of an item was read from."""


@dataclass(frozen=True)
class ValueCount:
    """How often one rating occurs."""

    value: float
    count: int


@dataclass(frozen=True)
class Spread:
    """The good ratings. A code for "not rated" stands out in `most_common` or at an extreme."""

    count: int
    min: float
    max: float
    mean: float
    most_common: list[ValueCount]


@dataclass(frozen=True)
class TypeCount:
    """How many usable rows have one type of event, or none."""

    type: str | None
    role: EventRole
    rows: int


@dataclass(frozen=True)
class ReadReport:
    """What became of a ratings file's rows."""

    rejected: int
    skipped: int
    errors: list[RowError]
    read_as: ReadAs
    values: Spread
    types: list[TypeCount]
    """Empty for a file of ratings."""
    guests: int
    unread: list[str]
    """The columns that nothing was taken from."""


@dataclass(frozen=True)
class CatalogueReport:
    """What became of a catalogue's rows."""

    rejected: int
    errors: list[RowError]
    read_as: CatalogueReadAs
    skipped: int
    unread: list[str]


def mostly_bad(good: int, bad: int, example: RowError, advice: str) -> Invalid:
    """The refusal of a reading under which most rows, or all, are bad."""
    summary = f"Most rows are bad ({bad:,} of {good + bad:,})" if good else "No row is usable"
    detail = f"{summary}. On line {example.line}, {example.reason}. {advice}."
    return Invalid("bad_rows" if good else "no_usable_rows", detail)


class SpreadTally:
    """Gathers the spread of the ratings, block by block."""

    def __init__(self) -> None:
        self.count = 0
        self._sum = 0.0
        self._min, self._max = math.inf, -math.inf
        # Given up for ratings on a continuous scale, where it would grow with the file.
        self._counts: Counter[float] | None = Counter()

    def add(self, ratings: pl.Series) -> None:
        """Count some more ratings."""
        values = ratings.to_numpy()
        self.count += len(values)
        self._sum += float(values.sum())
        self._min, self._max = float(values.min(initial=self._min)), float(values.max(initial=self._max))
        if self._counts is not None:
            self._counts.update(dict(ratings.value_counts().iter_rows()))
            if len(self._counts) > _MAX_DISTINCT:
                self._counts = None

    def spread(self) -> Spread:
        """The figures so far."""
        ranked = sorted((self._counts or {}).items(), key=lambda pair: (-pair[1], pair[0]))
        most_common = [ValueCount(*pair) for pair in ranked[:_SHOWN]]
        return Spread(self.count, self._min, self._max, self._sum / self.count, most_common)
