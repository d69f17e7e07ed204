"""The log's tail: its newest rows, fitted or not, and the live counts that lists read from them.

It is kept in memory and stored nowhere. Whoever holds one hands it the rows that have been written since.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT, Type
from rankwise.linalg.jit import Box, Vector, inner_kernel, kernel, read_only
from rankwise.linalg.topk import top_k
from rankwise.models.lists.charts import LONG_SHARE, MEAN_FADE, WITNESSES, Chart
from rankwise.models.lists.model import ListModel
from rankwise.models.lists.tail_arrays import (
    CHART_FLASH,
    CHART_MEDIUM,
    FOR_CHART,
    FOR_LISTS,
    ITEM,
    LANE_HALF_LIVES,
    LANES,
    LINK,
    LONG,
    MEDIUM,
    PRESENT,
    ROW,
    SHORT,
    STATE,
    WAY_OF_LANE,
    Rows,
    TailArrays,
    boxed,
    clock,
    last_row_of,
    pop_until,
    push_until,
    rehash,
    row_of_pair,
)
from rankwise.models.lists.tail_rows import merge_rows
from rankwise.models.lists.trend import AGES, MEAN_FADES
from rankwise.models.lists.type_weights import by_type
from rankwise.models.popularity import stepped
from rankwise.timestamps import UNDATED

# Lists draw on this many of the leading items of each of the first lanes.
LEADERS = 128
LEADING_LANES = MEDIUM + 1
TOP = 10
# In the mean of the top ten, none counts for more than so many times the middle one.
MAX_OVER_MEDIAN = 5
# The present is a time that WITNESSES users have reached, among the last so many rows.
WITNESS_ROWS = 4096
GROWTH = 1.3
# On the trending list, the users of the last few minutes count this many times more.
FLASH_GAIN = 3
# Pushing this many rows again takes about a millisecond.
QUICK_ROWS = 3000

NO_USERS = np.empty(0, np.int32)
_RATING = int(Type.RATING)


class Tail:
    """Counts that start from a model's trend and chart, and go on through its recent rows and all later ones.

    A user is numbered by their row in the model, and a newer one by any higher number. One thread at a time
    may change a tail, while any number read it.
    """

    def __init__(self, lists: ListModel, chart: Chart | None) -> None:
        self.chart = chart or Chart.of_undated(lists.support)
        self.version = 0
        """Counts the changes, for caches."""
        self._lists = lists
        self._trending: dict[int, tuple[int, NDArray[np.float64]]] = {}
        """By step: the version at which `trending` was last worked out, and the result."""
        self.clear()

    def clear(self) -> None:
        """Forget all that the fit did not see."""
        self._hold(_before_any_row(self._lists, self.chart))
        _take_stock(self.box, 0)
        if self._lists.recent:
            self.update(self._lists.recent.rows())
        self._hold(self.arrays._replace(fitted_total=float(self.present["total"])))
        self.version += 1

    @property
    def present(self) -> np.void:
        """The record of how things stand now."""
        record: np.void = self.arrays.present[0]
        return record

    @property
    def rows(self) -> Rows:
        """The rows, in order."""
        return self.arrays.rows[: self.present["size"]]

    @property
    def has_dates(self) -> bool:
        """Whether any row, fitted or not, has a time."""
        rows = self.rows
        return self.chart.clock != UNDATED or (len(rows) > 0 and rows[-1]["time"] != UNDATED)

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return sum(field.nbytes for field in self.arrays if isinstance(field, np.ndarray))

    def is_quick_to_add(self, rows: Rows) -> bool:
        """Whether a few rows, in order, would be taken in without redoing or copying many others."""
        size = int(self.present["size"])
        if size <= QUICK_ROWS or not len(rows):
            return True
        late = rows[0]["time"] <= self.arrays.rows[size - QUICK_ROWS]["time"]
        overwrites = _outdated(self.box, rows, NO_USERS)
        return (
            not late
            and min(overwrites, default=size) > size - QUICK_ROWS
            and self._has_room(size + len(rows), *_highest_numbers(rows))
        )

    def update(self, rows: Rows, replaced_users: NDArray[np.int32] = NO_USERS) -> None:
        """Take in some rows, which are in order. They are all that is left of the `replaced_users`."""
        old = self.rows
        dropped = _outdated(self.box, rows, replaced_users)
        first = min(dropped, default=len(old))
        if len(rows):
            first = min(first, int(old["time"].searchsorted(rows[0]["time"])))
        kept = np.ones(len(old) - first, bool)
        if dropped:
            kept[np.array(dropped) - first] = False
        merged = np.empty(len(kept) + len(rows), ROW)
        unchanged, count = merge_rows(old[first:], kept, rows, merged)

        size = first + count
        first_changed = first + unchanged
        if first_changed == size == len(old):
            return
        self._make_room(size, *_highest_numbers(rows))
        pop_until(self.box, first_changed)
        self.arrays.rows[first_changed:size] = merged[unchanged:count]
        push_until(self.box, size)
        _take_stock(self.box, 0 if dropped else first_changed)
        self.version += 1

    def new_users(self, width: int) -> NDArray[np.int32]:
        """For each of `width` positions: the item's users whom the fit did not count."""
        return _fitted_to(self.arrays.items["new_users"], width)

    def trending(self, width: int, step: int = 0) -> NDArray[np.float64]:
        """For each of `width` positions: its score on the trending list. `step` is as for `stepped`."""
        version = self.version
        kept = self._trending.get(step)
        if not kept or kept[0] != version:
            kept = self._trending[step] = version, read_only(self._trending_scores(step))
        return _fitted_to(kept[1], width)

    def _trending_scores(self, step: int) -> NDArray[np.float64]:
        arrays = self.arrays
        counts = np.exp2(arrays.levels[CHART_FLASH:] - arrays.present[0]["clocks"][CHART_FLASH:, None])
        # Rounding would take a count of exactly 5 a whole step down.
        flash, medium, long = stepped(counts + 1e-6, step) if step else counts
        # One user alone is no burst.
        burst = np.maximum(flash - max(step, 1), 0)
        return np.asarray(FLASH_GAIN * burst + medium + LONG_SHARE * long)

    def _hold(self, arrays: TailArrays) -> None:
        self.arrays = arrays
        self.box = boxed(arrays)

    def _has_room(self, size: int, last_user: int, last_item: int) -> bool:
        arrays = self.arrays
        return (
            size <= len(arrays.rows)
            and last_user < len(arrays.last_of_user)
            and last_item < len(arrays.items)
        )

    def _make_room(self, size: int, last_user: int, last_item: int) -> None:
        """Every array is copied, so that a list that is reading the old ones finds them all as they were."""
        if self._has_room(size, last_user, last_item):
            return
        old = self.arrays
        row_room = _room(len(old.rows), size)
        item_room = _room(len(old.items), last_item + 1)
        new = old._replace(
            rows=_grown(old.rows, row_room, 0),
            states=_grown(old.states, row_room, 0),
            links=_grown(old.links, row_room, 0),
            last_in_bucket=np.full(2 ** row_room.bit_length(), ABSENT, np.int32),
            last_of_user=_grown(old.last_of_user, _room(len(old.last_of_user), last_user + 1), ABSENT),
            items=_grown(old.items, item_room, (ABSENT, ABSENT, 0)),
            levels=_grown(old.levels, item_room, -np.inf),
            first_totals=_grown(old.first_totals, item_room, np.inf),
            leaders=old.leaders.copy(),
            present=old.present.copy(),
        )
        rehash(self.rows, new.states, new.last_in_bucket)
        self._hold(new)


def _before_any_row(lists: ListModel, chart: Chart) -> TailArrays:
    """The counts as the fit left them, from the rows before its recent ones."""
    trend = lists.trend
    width = len(lists.support)
    counts = np.zeros((LANES, width))
    first_totals = np.zeros(width, np.float32)
    total = float(lists.support.sum())
    start = UNDATED + 1
    if trend.ordered:
        counts[SHORT : LONG + 1] = trend.counts
        total = float(counts[LONG].sum() / MEAN_FADES[-1])
        seen = (trend.first_ages > 0) | (counts[LONG] > 0)
        first_totals[:] = np.where(seen, (1 - trend.first_ages) * total, np.inf)
        start = max(int(trend.times[np.argmax(LANE_HALF_LIVES[LONG] > AGES)]), start)
    if lists.recent:
        start = min(start, lists.recent.start)
    counts[CHART_MEDIUM, : len(chart.scores)] = chart.scores
    totals = np.array([total, counts[CHART_MEDIUM].sum() / MEAN_FADE])

    clocks = np.array([clock(lane, totals[WAY_OF_LANE[lane]]) for lane in range(LANES)])
    with np.errstate(divide="ignore"):
        levels = np.log2(counts) + clocks[:, None]
    type_weights = np.empty((len(totals), len(Type)), np.float32)
    type_weights[FOR_LISTS] = by_type(lists.normalizer.type_weights)
    type_weights[FOR_CHART] = chart.type_weights()
    return TailArrays(
        rows=np.empty(0, ROW),
        states=np.empty(0, STATE),
        links=np.empty(0, LINK),
        last_in_bucket=np.full(1, ABSENT, np.int32),
        last_of_user=np.empty(0, np.int32),
        items=_grown(np.empty(0, ITEM), width, (ABSENT, ABSENT, 0)),
        levels=levels,
        first_totals=first_totals,
        leaders=np.full((LEADING_LANES, LEADERS), ABSENT, np.int32),
        present=np.zeros(1, PRESENT),
        type_weights=read_only(type_weights),
        totals_before=read_only(totals),
        fitted_total=0.0,
        start=start,
        skips_lone_views=bool(lists.skips_lone_views),
    )


def _room(length: int, needed: int) -> int:
    return length if needed <= length else int(GROWTH * needed) + 64


def _grown(array: NDArray[Any], length: int, fill: object) -> NDArray[Any]:
    """A copy whose last axis has this `length`."""
    grown = np.zeros((*array.shape[:-1], length), array.dtype)
    grown[..., : array.shape[-1]] = array
    if fill:
        grown[..., array.shape[-1] :] = fill
    return grown


def _fitted_to(values: NDArray[Any], width: int) -> NDArray[Any]:
    return values[:width] if width <= len(values) else _grown(values, width, 0)


@kernel
def _highest_numbers(rows: Rows) -> tuple[int, int]:
    """Those of any user and any item."""
    user = 0
    item = 0
    for at in range(len(rows)):
        if rows[at]["user"] < 0 or rows[at]["item"] < 0:
            raise IndexError("no such user or item")
        user = max(user, rows[at]["user"])
        item = max(item, rows[at]["item"])
    return user, item


@kernel
def _outdated(box: Box[TailArrays], rows: Rows, replaced_users: Vector[np.int32]) -> list[int]:
    """The tail's rows of the `replaced_users`, and its fresh ratings that one of the new `rows`
    overwrites."""
    tail = box.value
    outdated = [0][:0]
    for user in replaced_users:
        at = tail.last_of_user[user] if user < len(tail.last_of_user) else ABSENT
        while at != ABSENT:
            outdated.append(at)
            at = tail.states[at]["previous_of_user"]
    for new in range(len(rows)):
        if rows[new]["type"] != _RATING:
            continue
        user = rows[new]["user"]
        item = rows[new]["item"]
        at = last_row_of(tail.rows, tail.states, tail.last_in_bucket, user, item)
        while at != ABSENT:
            if tail.rows[at]["type"] == _RATING and tail.rows[at]["fresh"]:
                outdated.append(at)
            at = row_of_pair(tail.rows, tail.states, tail.states[at]["previous_in_bucket"], user, item)
    return outdated


@inner_kernel
def _witnessed_time(rows: Rows) -> int:
    """The latest time that WITNESSES users have reached, so that no one user's date is everyone's."""
    users = [np.int32(0)][:0]
    for at in range(len(rows) - 1, max(len(rows) - WITNESS_ROWS, 0) - 1, -1):
        if rows[at]["user"] not in users:
            users.append(rows[at]["user"])
        if len(users) == WITNESSES:
            return int(rows[at]["time"])
    return UNDATED


@inner_kernel
def _mean_of_top(log_counts: Vector[np.float32]) -> float:
    """The mean of up to TOP counts, given in descending order, which one runaway item cannot raise much."""
    most = MAX_OVER_MEDIAN * np.exp2(log_counts[len(log_counts) // 2]) if len(log_counts) else 0.0
    total = 0.0
    for log_count in log_counts:
        total += min(np.exp2(log_count), most)
    return total / TOP


@kernel
def _take_stock(box: Box[TailArrays], first_changed: int) -> None:
    """Bring `present` and `leaders` up to date. If `first_changed` is above 0, then only the items of the
    rows from there on can have passed a leader."""
    tail = box.value
    present = tail.present[0]
    size = present["size"]
    for lane in range(LANES):
        way = WAY_OF_LANE[lane]
        total = tail.states[size - 1]["totals_at_visit"][way] if size else tail.totals_before[way]
        present["clocks"][lane] = clock(lane, total)
        if way == FOR_LISTS:
            present["total"] = total
    present["time"] = _witnessed_time(tail.rows[:size])

    for lane in range(LEADING_LANES):
        leaders = tail.leaders[lane]
        if first_changed and size - first_changed < len(tail.items) // 8:
            rivals = np.unique(np.concatenate((leaders, tail.rows[first_changed:size]["item"])))
            rivals = rivals[rivals != ABSENT]
        else:
            rivals = np.arange(len(tail.items), dtype=np.int32)
        log_counts = (tail.levels[lane][rivals] - present["clocks"][lane]).astype(np.float32)
        best = top_k(log_counts, LEADERS)
        for place in range(len(leaders)):
            leaders[place] = rivals[best[place]] if place < len(best) else ABSENT
        present["tops"][lane] = _mean_of_top(log_counts[best[:TOP]])
