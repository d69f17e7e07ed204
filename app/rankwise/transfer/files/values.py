"""Reads numbers and timestamps as people and programs spell them. A time without a zone is in UTC."""

import re
from collections.abc import Callable
from itertools import product

import polars as pl

from rankwise.errors import Invalid

GAPS = ("", "?", "-", "–", "—", "na", "n/a", "#n/a", "null", "none", "\\n")
TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", ""), False),
}
"""The spellings of a flag, in lower case."""

_MARKS = {"point": (".", ","), "comma": (",", ".")}
# Three digits after a lone mark may be decimals or thousands.
_EITHER = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"

_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[T ]?(\d\d)(\d\d)(\d\d)Z?)?$"
_COMPACT_MINUTE = r"^((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d[T ]?[0-2]\d[0-5]\d)Z?$"
_COMPACT_HOUR = r"^(20\d\d(?:0[1-9]|1[0-2])[0-3]\d[T ]?[0-2]\d)Z?$"
# Epoch seconds or milliseconds, as a spreadsheet shows a large number.
_GROUPED_EPOCH = r"^1([\s,.'’]\d{3}){3,4}$"
# Three joined columns, whose whole numbers pandas writes as 2024.0 if one is missing.
_JOINED_FLOATS = r"^(\w+)(?:\.0)? - (\w+)(?:\.0)? - (\d+)(?:\.0)?$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY_AND_MONTH = r"^(\d\d?) ?[-/] ?(\d\d?) ?[-/] ?\d{2,4}\b"
_DOTTED_DAY_AND_MONTH = r"^(\d\d?)\. ?(\d\d?)\. ?\d{2,4}\b"
# As Google Forms writes them. Elsewhere it writes an offset, such as GMT+9.
_ZONES = {
    "EDT": -4,
    "EST|CDT": -5,
    "CST|MDT": -6,
    "MST|PDT": -7,
    "PST": -8,
    "CET": 1,
    "CEST|EET": 2,
    "EEST": 3,
}
# Rewritten in this order, so that few formats are left to try.
_REWRITES = (
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"(?i)(\d)(st|nd|rd|th)\b", "${1}"),
    (rf"(?i)\b{_MONTH}", "${1}"),
    (r"(?i)(\d)t(\d)", "${1} ${2}"),
    *((rf"\s({zone})$", f" {hours:+03}") for zone, hours in _ZONES.items()),
    (r"(?i)\s*(?:utc|gmt)([-+])(\d)(:\d\d)?$", " ${1}0${2}${3}"),
    (r"(?i)\s*(z$|utc|gmt)", ""),
    (r"(:\d\d),(\d)", "${1}.${2}"),
    (r"^(\d\d?)\. ?(\d\d?)\. ?(\d+)", "${1}.${2}.${3}"),
    (r"^(\w+)[-/., ]+(\w+)[-/., ]+(\d+)(?:,| at)?", "${1} ${2} ${3}"),
    (r"^(\w{1,3} \w+) ([0-6]\d)\b", "${1} 20${2}"),
    (r"^(\w{1,3} \w+) ([7-9]\d)\b", "${1} 19${2}"),
    (r"\s+", " "),
    (r"(?i)^(\w+ \w+ \d+ \d\d?)h?( ?[ap]m| ?[-+]\d\d:?(?:\d\d)?)?$", "${1}:00${2}"),
    (r"(?i)(\d)([ap]m)\b", "${1} ${2}"),
)
_NUMERIC_DATES = {"dmy": "%d %m %Y", "mdy": "%m %d %Y"}
_CLOCKS = (" %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
_TIMES = ("", *_CLOCKS, *(f"{clock}%#z" for clock in _CLOCKS))
_ISO = ("%Y-%m-%dT%H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f%#z", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%d")

_SPREADSHEET_DAY_OF_1970 = 25_569
_SPREADSHEET_DAY_OF_2100 = 73_051


def is_gap(cell: str) -> bool:
    """Whether a cell stands for "no value"."""
    return cell.lower() in GAPS


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    return bool(re.fullmatch(r"[-+−]?[.,]?\d[\d.,]*([eE][-+]?\d+)?", cell))


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, and so is not the name of a column."""
    return is_number(cell) or looks_dated(cell)


def has_digit(cell: str) -> bool:
    """Whether a cell has a digit, as most ids do and few names of columns."""
    return any(map(str.isdigit, cell))


def mostly(test: Callable[[str], bool], cells: list[str]) -> bool:
    """Whether most of the cells that hold a value pass the test."""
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


def looks_dated(cell: str) -> bool:
    """Whether a cell is a date, or an epoch time between 1979 and 2033, in seconds to nanoseconds."""
    if len(cell) < len("1/2/3"):  # as are most ratings, of which a wide table has very many
        return False
    return bool(
        re.match(r"(1\d|[3-9])\d{8}(\d{3}){0,3}([.,]\d+)?$|\d{1,4}([-/.]) ?\d\d?\4 ?\d{1,4}(T|\b)", cell)
        or re.match(rf"(?i)(\w{{3,9}},? )?(\d\d?\w*[- ]{_MONTH}|{_MONTH} \d\d?\w*),?[- ]\d{{2,4}}\b", cell)
        or re.match(_GROUPED_EPOCH, cell)
        or any(re.match(compact, cell) for compact in (_COMPACT, _COMPACT_MINUTE, _COMPACT_HOUR))
    )


class TimestampReader:
    """Reads a column block by block, and remembers the order of day and month that the file has shown."""

    def __init__(self, date_order: str | None, *, past: bool = False) -> None:
        self._date_order = date_order
        # As epoch seconds, 2024120602 is in 2034. Only among times in the past is it surely an hour.
        self._past = past
        self._dotted_seen: set[str] = set()
        self._seen: set[str] = set()
        self._counts_days: bool | None = None

    def read(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        """Epoch microseconds, null where a cell is not a timestamp."""
        text = cells.str.strip_chars()
        if text.str.contains(r"^(19|20)\d{6}").any():
            if self._past:
                text = text.str.replace(_COMPACT_HOUR, "${1}00")
            text = text.str.replace(_COMPACT_MINUTE, "${1}00")
            text = text.str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}").str.strip_suffix(" ::")
        found = self._read_numbers(text)
        found = _fill(found, text, text.str.contains(r"^\d{4}-"), _ISO)
        if not (found.is_null() & text.is_not_null()).any():
            return found
        if (grouped := text.str.contains(_GROUPED_EPOCH)).any():
            found = found.fill_null(self._read_numbers(text.str.replace_all(r"\D", "").set(~grouped, None)))
        text = text.str.replace(_JOINED_FLOATS, "${1} - ${2} - ${3}")
        dotted, year_first = text.str.contains(r"^\d\d?\."), text.str.contains(r"^\d{4}\D")
        order = self._settle_order(text, lines)
        dotted_order = self._settle_dotted_order(text)
        for pattern, replacement in _REWRITES:
            text = text.str.replace_all(pattern, replacement)
        for rows, dates in (
            (year_first, ["%Y %m %d", "%Y %b %d"]),
            (dotted, [_NUMERIC_DATES[dotted_order]]),
            (~year_first & ~dotted, [_NUMERIC_DATES[order]]),
            (~year_first, ["%d %b %Y", "%b %d %Y"]),
        ):
            rows &= text.str.contains(r"^(\d{4} \w+ \d\d?|\w+ \w+ \d{4})( |$)")
            found = _fill(found, text, rows, tuple(map("".join, product(dates, _TIMES))))
        return found

    def _read_numbers(self, text: pl.Series) -> pl.Series:
        """Epoch seconds to nanoseconds, told apart by size, or the day counts of a spreadsheet."""
        numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        if self._counts_days is None and numbers.count():
            self._counts_days = numbers.is_between(_SPREADSHEET_DAY_OF_1970, _SPREADSHEET_DAY_OF_2100).all()
        number = pl.lit(numbers)
        if self._counts_days:
            number = ((number - _SPREADSHEET_DAY_OF_1970) * 86_400).round(3)
        size = number.abs()
        unit = pl.when(size < 1e11).then(1e6).when(size < 1e14).then(1e3).when(size < 1e17).then(1.0)
        micros = (number * unit.otherwise(1e-3)).round().cast(pl.Int64, strict=False)
        return pl.select(micros).to_series()

    def _settle_order(self, text: pl.Series, lines: pl.Series) -> str:
        if self._date_order:
            return self._date_order
        shown, doubtful = _orders_shown(text, _DAY_AND_MONTH)
        self._seen |= shown
        if len(self._seen) > 1:
            cause = "Some dates have the day first and some the month"
        elif not self._seen and len(doubtful):
            cause = (
                f"On line {lines[doubtful[0]]}, {text[doubtful[0]]!r} could have the day or the month first"
            )
        else:
            return min(self._seen, default="dmy")
        raise Invalid("ambiguous_date", f"{cause}. Set `date_order` to dmy or mdy.")

    def _settle_dotted_order(self, text: pl.Series) -> str:
        """Dates with dots have the day first, unless the file shows otherwise."""
        if self._date_order:
            return self._date_order
        self._dotted_seen |= _orders_shown(text, _DOTTED_DAY_AND_MONTH)[0]
        if self._dotted_seen == {"mdy"}:
            detail = "Some dates with dots have the month first. Set `date_order` to dmy or mdy."
            raise Invalid("ambiguous_date", detail)
        return "dmy"


def _orders_shown(text: pl.Series, pattern: str) -> tuple[set[str], pl.Series]:
    """The orders of day and month that some date must have, and the rows that could have either."""
    first, second = (text.str.extract(pattern, at).cast(pl.Int8, strict=False) for at in (1, 2))
    shown = set()
    if (first.is_between(13, 31) & (second <= 12)).any():
        shown.add("dmy")
    if (second.is_between(13, 31) & (first <= 12)).any():
        shown.add("mdy")
    return shown, ((first != second) & (first <= 12) & (second <= 12)).arg_true()


def _fill(found: pl.Series, text: pl.Series, rows: pl.Series, formats: tuple[str, ...]) -> pl.Series:
    """Fills the nulls of `found` among `rows` from the first format that reads them."""
    for format in formats:
        left = (rows & found.is_null()).arg_true()
        if left.is_empty():
            break
        times = text.gather(left).str.to_datetime(format, time_unit="us", time_zone="UTC", strict=False)
        found = found.scatter(left, times.dt.epoch("us"))
    return found
