"""Counts each item's users over exactly the last so many days, in the fitted log and in its tail."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.caches import drop_oldest
from rankwise.data.events import positive
from rankwise.data.interactions import ABSENT, Interactions, Type
from rankwise.data.timeline import between
from rankwise.linalg.jit import Box, OutVector, kernel
from rankwise.models.lists.charts import AHEAD_GAP, buyers_suffice, only_bought_or_rated
from rankwise.models.lists.tail import Tail
from rankwise.models.lists.tail_arrays import TailArrays, is_first_view, last_row_of, row_of_pair
from rankwise.timestamps import DAY, SENT_AT, UNDATED

COUNTS_KEPT = 8
_PURCHASE = int(Type.PURCHASE)
_CART = int(Type.CART)


class _SinceDay(NamedTuple):
    """The fitted log from the start of some day on."""

    users: NDArray[np.int64]
    """By item."""
    items_of_day: NDArray[np.int32]
    """With `times_of_day`: an entry for each user of an item who last had it on that very day."""
    times_of_day: NDArray[np.int64]


class Periods:
    """The counts of one model. Counting the fitted log reads all of it, which is done once for each day on
    which a period starts."""

    def __init__(self, log: Interactions, tail: Tail) -> None:
        """`log` is the whole fitted one, with its returns."""
        self._log = log
        self._tail = tail
        self._since_days: dict[tuple[int, bool], _SinceDay] = {}
        self._counts: dict[tuple[float, int, int], NDArray[np.int64]] = {}

    def users_within(self, days: float, width: int) -> NDArray[np.int64]:
        """For each of `width` positions: those who bought or rated it in the last `days` or, if too few
        bought anything, all its users in that time. Lone views that the fit would pass over count only if
        there is nothing else."""
        key = days, width, self._tail.version
        counts = self._counts.get(key)
        if counts is None:
            start = max(self._end() - int(days * DAY), UNDATED + DAY) + 1
            buyers = self._users_since(start, width, buyers_only=True)
            users = self._users_since(start, width, buyers_only=False)
            counts = buyers if buyers_suffice(buyers, users) else users
            if not counts.any():
                counts = self._users_since(start, width, buyers_only=False, with_lone_views=True)
            self._counts[key] = counts
            drop_oldest(self._counts, COUNTS_KEPT)
        return counts

    def _end(self) -> int:
        """The newest time, unless that is one or two users' and far ahead of everyone else's."""
        times = self._tail.rows["time"]
        agreed = max(self._tail.chart.clock, int(self._tail.present["time"]))
        limit = agreed + AHEAD_GAP if agreed != UNDATED else SENT_AT
        within = int(times.searchsorted(limit))
        return max(agreed, int(times[within - 1])) if within else agreed

    def _users_since(
        self, start: int, width: int, *, buyers_only: bool, with_lone_views: bool = False
    ) -> NDArray[np.int64]:
        key = start // DAY * DAY, buyers_only
        since_day = self._since_days.get(key)
        if since_day is None:
            since_day = self._since_days[key] = _count_since_day(self._log, *key)
            drop_oldest(self._since_days, 2 * COUNTS_KEPT)

        users = np.zeros(width, np.int64)
        users[: self._log.width] = since_day.users
        users -= np.bincount(since_day.items_of_day[since_day.times_of_day < start], minlength=width)
        _add_fresh_users(self._tail.box, start, buyers_only, with_lone_views, users)
        return users


def _count_since_day(log: Interactions, day: int, buyers_only: bool) -> _SinceDay:
    users = np.zeros(log.width, np.int64)
    items_of_day = []
    times_of_day = []
    for block in log.blocks():
        counted = positive(between(block, day, SENT_AT))
        if buyers_only:
            counted = only_bought_or_rated(counted)
        latest = counted.last_of_pairs()
        items = counted.items[latest]
        times = counted.all_times()[latest]
        users += np.bincount(items, minlength=log.width)
        items_of_day.append(items[times < day + DAY])
        times_of_day.append(times[times < day + DAY])
    return _SinceDay(users, np.concatenate(items_of_day), np.concatenate(times_of_day))


@kernel
def _add_fresh_users(
    box: Box[TailArrays], start: int, buyers_only: bool, with_lone_views: bool, users: OutVector[np.int64]
) -> None:
    """Count each user of an item from `start` on whom the fitted log does not have in that time."""
    tail = box.value
    rows = tail.rows
    states = tail.states
    last_type = _PURCHASE if buyers_only else _CART
    for at in range(tail.present[0]["size"] - 1, -1, -1):
        row = rows[at]
        if row["time"] < start:
            break
        fitted_at = row["bought_at"] if buyers_only else row["seen_at"]
        if not row["fresh"] or row["type"] > last_type or fitted_at >= start or row["item"] >= len(users):
            continue
        is_lone_view = is_first_view(rows, states, at) and states[at]["next_of_user"] == ABSENT
        if is_lone_view and tail.skips_lone_views and not with_lone_views:
            continue

        # Only the pair's first such row in the period counts.
        earlier = at
        while earlier == at or (earlier != ABSENT and rows[earlier]["type"] > last_type):
            earlier = row_of_pair(
                rows, states, states[earlier]["previous_in_bucket"], row["user"], row["item"]
            )
        if earlier != ABSENT and rows[earlier]["time"] >= start:
            continue
        last = last_row_of(rows, states, tail.last_in_bucket, row["user"], row["item"])
        returned = row["type"] == _PURCHASE and last != ABSENT and not states[last]["held"]
        users[row["item"]] += not returned
