"""Joins a column of times of day to a column of dates."""

import re

import polars as pl

from rankwise.errors import Invalid
from rankwise.timestamps import SECOND
from rankwise.transfer.files.columns import best_matches, suits
from rankwise.transfer.files.header import Head
from rankwise.transfer.files.paths import JOINER
from rankwise.transfer.files.values import GAPS, TimestampReader, mostly

# Few, since a wide table may have thousands of columns.
_ROWS_JUDGED = 30
_DAY = 86_400 * SECOND
# A workbook gives a time with no date on the day before its calendar starts.
_NO_DATE = r"^1899-12-3[01] "
_CLOCK = re.compile(
    rf"(?i)({_NO_DATE})?([01]?\d|2[0-3])(:[0-5]\d(:[0-5]\d([.,]\d+)?)?|(?= ?[ap]m))"
    r" ?([ap]m)? ?([a-z]{1,4})?([-+][\d:]+)?"
)
_HOUR = r"[01]?\d|2[0-3]"
_COMPACT_CLOCK = r"^([01]\d|2[0-3])([0-5]\d)([0-5]\d)$"
# As 930, 0930 or 09.30. These could be other numbers, so they are read only where the caller says so.
_SHORT_CLOCK = r"^([01]?\d|2[0-3])\.?([0-5]\d)$"
_JOINED_CLOCK = rf"^(\d+)(?:\.0)?{JOINER}(\d+)(?:\.0)?$"
_TIME_NAME = "(local|event|order)?(time|hour)(ofday)?"
_DURATION = ".*(duration|length|elapsed|runtime|spent|played|watched|watchtime|playtime|zone|offset).*"


def clock_columns(head: Head) -> list[int]:
    """The columns that hold times of day, or whole hours under that name."""
    return [at for at in range(len(head.names)) if _holds_clock(head, at)]


def find_time_column(head: Head, dates: int, taken: list[int]) -> int | None:
    """The column with the times of day that the column of `dates` lacks. Refuses the file if in doubt."""
    clocks = [at for at in clock_columns(head) if at not in taken]
    if not mostly(_lacks_time, head.column(dates)):
        return None
    if not clocks:
        _refuse_short_clock(head, dates, taken)
        return None
    beside = [at for at in clocks if abs(at - dates) == 1]
    called_so = [at for at in clocks if suits(_TIME_NAME, head.names[at])]
    for likely in (called_so, beside):
        if len(likely) == 1:
            _refuse_unread_minutes(head, likely[0], taken)
            return likely[0]
    raise _unread_times(head, clocks, dates)


def _refuse_short_clock(head: Head, dates: int, taken: list[int]) -> None:
    for at in best_matches((_TIME_NAME,), head.names):
        if at not in taken and mostly(lambda cell: bool(re.match(_SHORT_CLOCK, cell)), head.column(at)):
            raise _unread_times(head, [at], dates)


def _refuse_unread_minutes(head: Head, hours: int, taken: list[int]) -> None:
    minutes = [at for at in best_matches(("(event|order)?min(ute)?",), head.names) if at not in taken]
    if minutes and mostly(str.isdecimal, head.column(hours)):
        raise Invalid(
            "ambiguous_columns",
            f"The minutes in column {head.label(minutes[0])!r} would be left unread. Set `time_column` to "
            f"`{head.label(hours)},{head.label(minutes[0])}`, or to `{head.label(hours)}` for whole hours.",
        )


def _unread_times(head: Head, clocks: list[int], dates: int) -> Invalid:
    labels = " or ".join(repr(head.label(at)) for at in clocks[:5])
    return Invalid(
        "ambiguous_columns",
        f"The times of day in column {labels} would be left unread. Set `time_column` to the column that "
        f"goes with the dates in {head.label(dates)!r}, or to 0 if none does.",
    )


def add_times(micros: pl.Series, cells: pl.Series, lines: pl.Series) -> pl.Series:
    """Move each date on by its time of day. Null where the time is unreadable."""
    clock = cells.str.replace(_NO_DATE, "").str.replace(_COMPACT_CLOCK, "${1}:${2}:${3}")
    clock = clock.str.replace(_SHORT_CLOCK, "${1}:${2}")
    clock = clock.str.replace(_JOINED_CLOCK, "${1}:${2}").str.replace_all(JOINER, ":", literal=True)
    clock = clock.set(clock.str.to_lowercase().is_in(GAPS), "00:00")
    since_midnight = TimestampReader(None).read("1970-01-01 " + clock, lines)
    return (micros + since_midnight).zip_with(micros % _DAY == 0, micros)


def _holds_clock(head: Head, at: int) -> bool:
    cells = [row[at] for row in head.sample[:_ROWS_JUDGED] if at < len(row) and row[at]]
    name = head.names[at]
    if mostly(lambda cell: bool(_CLOCK.fullmatch(cell)), cells):
        return not suits(_DURATION, name)
    # Bare digits are times only under such a name.
    if not re.search("(?i)time|hour", name):
        return False
    digits = _HOUR if suits("(event|order)?hour(ofday)?", name) else _COMPACT_CLOCK
    return suits(_TIME_NAME, name) and mostly(lambda cell: bool(re.fullmatch(digits, cell)), cells)


def _lacks_time(cell: str) -> bool:
    is_epoch = re.fullmatch(r"\d{9,}(\.\d+)?", cell)
    return not is_epoch and ":" not in re.sub(r"[ T]00:00(:00(\.0+)?)?Z?$", "", cell)
