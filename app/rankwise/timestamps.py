"""Time as it is stored: whole microseconds since the Unix epoch."""

import time
from datetime import UTC, datetime, timedelta

MILLISECOND = 1000
SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
# Earlier than any date, so that an undated rating loses to a dated one by plain comparison.
UNDATED = -(2**62)
# Later than any date. Ratings that come with a request count up from here.
SENT_AT = 2**62

YEARS_1_TO_9999 = range(-62_135_596_800 * SECOND, 253_402_300_800 * SECOND)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def now() -> int:
    """The time on this machine's clock."""
    return time.time_ns() // 1000


def from_datetime(moment: datetime) -> int:
    """A time with a zone, as it is stored."""
    return (moment - _EPOCH) // _MICROSECOND


def to_datetime(timestamp: int | None) -> datetime | None:
    """A stored time in UTC, or None if there is none."""
    return None if timestamp is None or timestamp == UNDATED else _EPOCH + timestamp * _MICROSECOND
