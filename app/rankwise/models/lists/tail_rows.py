"""Makes the rows of the log's tail, and keeps them in one order wherever they come from."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import end_of, is_bought_or_rated
from rankwise.data.interactions import ABSENT, NO_HISTORY, InteractionLog, Interactions, Type, visit_times
from rankwise.data.timeline import between, dated_count, time_of_newest
from rankwise.linalg.jit import Vector, also_in_kernels, inner_kernel, kernel
from rankwise.models.lists.tail_arrays import ROW, Rows
from rankwise.timestamps import SENT_AT, UNDATED

# The tail starts with about this many of the fitted rows, so that a new model knows as much of the last
# minutes as the one that it replaces.
RECENT_ROWS = 50_000
# A program may have sent one user and item a million times. A new row is compared with the latest of those.
REPEATS_READ = 1000

_RATING, _, _, _CART, _DISLIKE, _RETURN = map(int, Type)


@dataclass(frozen=True)
class Recent:
    """The newest of a fitted log's entries: all those from `start` on."""

    start: int
    users: NDArray[np.int32]
    items: NDArray[np.int32]
    values: NDArray[np.float32]
    times: NDArray[np.int64]
    types: NDArray[np.uint8]
    sessions: NDArray[np.int32]

    @staticmethod
    def since(log: InteractionLog, start: int) -> "Recent":
        """A log's entries from `start` on."""
        part = between(log, start, SENT_AT).whole()
        return Recent(
            start,
            part.entry_users(),
            part.items,
            part.values,
            part.all_times(),
            part.all_types(),
            part.all_sessions(),
        )

    def rows(self) -> Rows:
        """The same as rows of the tail, in order."""
        return in_order(new_rows(self.users, self.items, self.values, self.times, self.types, self.sessions))


def start_of_recent(log: InteractionLog) -> int:
    """The time from which a log has about RECENT_ROWS entries, and never many more."""
    start = time_of_newest(log, RECENT_ROWS)
    crowded = dated_count(between(log, start, SENT_AT)) > 2 * RECENT_ROWS
    return start + 1 if crowded else start


def new_rows(
    users: NDArray[np.int32],
    items: NDArray[np.int32],
    values: NDArray[np.floating],
    times: NDArray[np.int64],
    types: NDArray[np.uint8],
    sessions: NDArray[np.int32],
) -> Rows:
    """Rows with no flag set. Dislikes are left out, since nothing counts them."""
    rows = np.zeros(len(users), ROW)
    rows["user"] = users
    rows["item"] = items
    rows["value"] = values
    rows["time"] = visit_times(np.ascontiguousarray(times))
    rows["type"] = types
    rows["session"] = sessions
    if types.max(initial=0) >= _DISLIKE:
        rows = rows[types != _DISLIKE]
        _date_returns_last(rows)
    return rows


def in_order(rows: Rows) -> Rows:
    """Some rows in the tail's order."""
    if len(rows) < 2:
        return rows
    ties = _tie(rows["user"].astype(np.int64), rows["item"].astype(np.int64), rows["type"])
    return rows.take(np.lexsort((rows["value"], ties, rows["time"])))


def compare_with_fit(rows: Rows, log: Interactions, *, events: bool) -> None:
    """Fill in what the fitted `log` has of each row."""
    times = NO_HISTORY.times if log.times is None else log.times
    types = NO_HISTORY.types if log.types is None else log.types
    _compare_with_fit(rows, log.starts, log.items, times, types, _CART if events else _RATING)


@kernel
def _date_returns_last(rows: Rows) -> None:
    """A return that is dated by its day alone may cancel any purchase of that day."""
    for at in range(len(rows)):
        time = rows[at]["time"]
        if rows[at]["type"] == _RETURN and time != UNDATED and end_of(time) > time:
            rows[at]["time"] = end_of(time) - 1


@also_in_kernels
def _tie(user: Any, item: Any, kind: Any) -> Any:
    """What orders the rows of one timestamp. A visit is shuffled, or items with neighbouring names would seem
    to follow each other."""
    shuffled = (item + 1) * (2 * user + 1) % 0x7FFFFFFF * 0x5BD1E995 & 0xFFFFFFF8
    return user << 32 | shuffled | kind


@kernel
def _compare_with_fit(
    rows: Rows,
    starts: Vector[np.int64],
    items: Vector[np.int32],
    times: Vector[np.int64],
    types: Vector[np.uint8],
    last_feedback: int,
) -> None:
    """With no `times` every entry is undated, and with no `types` a rating. Types up to `last_feedback` make
    a user one of an item's."""
    for at in range(len(rows)):
        row = rows[at]
        row["fresh"] = True
        row["adds_user"] = row["type"] <= last_feedback
        row["bought_at"] = row["seen_at"] = UNDATED
        user = row["user"]
        row["by_stranger"] = user >= len(starts) - 1
        if row["by_stranger"]:
            continue
        stop = starts[user + 1]
        first = starts[user] + np.searchsorted(items[starts[user] : stop], row["item"])
        last = starts[user] + np.searchsorted(items[starts[user] : stop], row["item"], side="right") - 1
        for entry in range(last, max(first, last - REPEATS_READ) - 1, -1):
            time = times[entry] if len(times) else UNDATED
            kind = types[entry] if len(types) else _RATING
            row["fresh"] &= time != row["time"] or kind != row["type"]
            row["adds_user"] &= kind > last_feedback
            if is_bought_or_rated(kind):
                row["bought_at"] = max(row["bought_at"], time)
            if kind <= _CART:
                row["seen_at"] = max(row["seen_at"], time)


@inner_kernel
def _compare(first: Rows, at: int, second: Rows, other: int) -> int:
    """−1, 0 or 1, as a row comes before, with or after another."""
    one = first[at]
    two = second[other]
    if one["time"] != two["time"]:
        return -1 if one["time"] < two["time"] else 1
    tie = _tie(np.int64(one["user"]), np.int64(one["item"]), one["type"])
    other_tie = _tie(np.int64(two["user"]), np.int64(two["item"]), two["type"])
    if tie != other_tie:
        return -1 if tie < other_tie else 1
    return int(one["value"] > two["value"]) - int(one["value"] < two["value"])


@kernel
def merge_rows(old: Rows, kept: Vector[np.bool_], new: Rows, out: Rows) -> tuple[int, int]:
    """Write the `kept` ones of the `old` rows and the `new` rows to `out`, in order. A row that is there
    already is passed over, since a write may be read twice. Returns how many of the first rows are as in
    `old`, and how many there are in all."""
    at_old = 0
    at_new = 0
    count = 0
    unchanged = ABSENT
    while at_old < len(old) or at_new < len(new):
        if at_old < len(old) and not kept[at_old]:
            at_old += 1
            continue
        if at_new == len(new) or (at_old < len(old) and _compare(old, at_old, new, at_new) <= 0):
            out[count] = old[at_old]
            at_old += 1
        else:
            out[count] = new[at_new]
            at_new += 1
        if count and _compare(out, count, out, count - 1) == 0:
            continue
        if unchanged == ABSENT and (count == len(old) or _compare(out, count, old, count) != 0):
            unchanged = count
        count += 1
    return count if unchanged == ABSENT else unchanged, count
