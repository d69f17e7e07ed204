"""What the reader made of a file, so that a person can check it."""

from dataclasses import dataclass
from typing import Literal

Format = Literal["csv", "jsonl", "parquet", "xlsx"]


@dataclass(frozen=True)
class RowError:
    """`line` counts from 1: a line of text, or a row of a sheet or of a Parquet file."""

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
    layout: Literal["long", "wide"]
    user_column: str
    item_column: str | None
    rating_column: str | None
    timestamp_column: str | None


@dataclass(frozen=True)
class CatalogueReadAs(FileReadAs):
    columns: dict[str, list[str]]
    """The columns that each field of an item was read from."""


@dataclass(frozen=True)
class ValueCount:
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
class ReadReport:
    rejected: int
    skipped: int
    errors: list[RowError]
    read_as: ReadAs
    values: Spread


@dataclass(frozen=True)
class CatalogueReport:
    rejected: int
    errors: list[RowError]
    read_as: CatalogueReadAs


def nothing_usable(first: RowError) -> str:
    return (
        f"No row is usable. On line {first.line}, {first.reason}. "
        "If the columns were misread, name them with the `*_column` options."
    )
