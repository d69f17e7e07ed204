"""A request rate for each browser token, kept in this process."""

import time
from collections import OrderedDict

from app.errors import TooFrequent

BURST_SECONDS = 10
TOKENS_REMEMBERED = 100_000


class Throttle:
    """Each request books the next free 1/rate of a second. Not thread-safe: for the event loop only."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        self._booked_until: OrderedDict[str, float] = OrderedDict()

    def check(self, token: str) -> None:
        """Needs no database, so a flood is refused before it costs a query."""
        if self._booked_until.get(token, 0) > time.monotonic() + BURST_SECONDS:
            raise TooFrequent(
                "too_many_requests", f"A token may make {self._per_second:g} requests a second."
            )

    def book(self, token: str) -> None:
        self.check(token)
        self._booked_until[token] = (
            max(self._booked_until.pop(token, 0), time.monotonic()) + 1 / self._per_second
        )
        if len(self._booked_until) > TOKENS_REMEMBERED:
            self._booked_until.popitem(last=False)
