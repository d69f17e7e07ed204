"""Ratings as people spell them."""

import re
from collections.abc import Callable

import polars as pl

from app.errors import Invalid

GAPS = ("", "?", "-", "–", "—", "na", "n/a", "#n/a", "null", "none", "\\n")

_MARKS = {"point": (".", ","), "comma": (",", ".")}
# Three digits after a lone mark may be decimals or thousands.
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"


def is_gap(cell: str) -> bool:
    return cell.lower() in GAPS


def is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?", cell))


def mostly(test: Callable[[str], bool], cells: list[str]) -> bool:
    filled = [cell for cell in cells if not is_gap(cell)]
    return 2 * sum(map(test, filled)) > len(filled)


class NumberReader:
    """Reads a column block by block, and remembers which decimal marks the file has shown."""

    def __init__(self, decimal: str | None, delimiter: str | None) -> None:
        self._decimal = decimal
        # Semicolons come from the locales that write 1.234 for a thousand and more.
        self._point_is_usual = delimiter != ";"
        self._seen: set[str] = set()

    def read(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        """Float64, null where a cell is not a number."""
        distinct = cells.unique().drop_nulls()
        text = distinct.str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
        readings = {decimal: _read(text, decimal) for decimal in _MARKS}
        if self._decimal:
            return cells.replace_strict(distinct, readings[self._decimal], default=None)
        point, comma = readings["point"], readings["comma"]
        self._seen |= {"point"} if (point.is_not_null() & comma.is_null()).any() else set()
        self._seen |= {"comma"} if (comma.is_not_null() & point.is_null()).any() else set()
        doubtful = distinct.filter(text.str.contains(_EITHER))
        if self._seen == {"comma"}:
            point, comma = comma, point
            doubtful = doubtful.filter(doubtful.str.contains(".", literal=True))
        elif "comma" not in self._seen and (self._seen or self._point_is_usual):
            doubtful = doubtful.filter(doubtful.str.contains(",", literal=True))
        if len(doubtful):
            at = cells.is_in(doubtful.implode()).arg_true()[0]
            raise Invalid(
                "ambiguous_number",
                f"On line {lines[at]}, {cells[at]!r} could have decimals or thousands. "
                "Set `decimal` to point or comma.",
            )
        return cells.replace_strict(distinct, point.fill_null(comma), default=None)


def _read(text: pl.Series, decimal: str) -> pl.Series:
    mark, group = _MARKS[decimal]
    separator = rf"[{group} '’]"
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{mark}]\d*)?$")
    plain = text.str.replace_all(separator, "").zip_with(grouped, text)
    number = plain.str.replace(mark, ".", literal=True).cast(pl.Float64, strict=False)
    return number.set(plain.str.contains(group, literal=True), None)
