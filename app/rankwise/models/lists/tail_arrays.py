"""The arrays in which the log's tail is counted, and the two steps that change them: push and pop.

The tail's rows lie in time order. Each row keeps what it overwrote, so the last can be popped without a
trace. A late or deleted row is dealt with by popping back to its place and pushing the others again. The
counts thus depend on which rows there are, and not on the order in which a process came to know of them.

Time is told by the log itself. A *total* is the summed weight of all rows so far, and a count fades as the
total grows. So there is no unit of time to choose, and a quiet night ages nothing.
"""

from typing import Annotated, Any, NamedTuple

import numpy as np

from rankwise.data.events import is_bought_or_rated
from rankwise.data.interactions import ABSENT, Type
from rankwise.linalg.jit import Box, Matrix, OutMatrix, OutVector, Vector, inner_kernel, kernel
from rankwise.models.lists.trend import HALF_LIVES

# Each item's users are counted in two ways: for personal lists, and for `/trending`.
FOR_LISTS, FOR_CHART = range(2)
WAYS = FOR_CHART + 1
# Each way is followed under several half-lives. Each of these is a *lane*.
FLASH, SHORT, MEDIUM, LONG, CHART_FLASH, CHART_MEDIUM, CHART_LONG = range(7)
LANES = CHART_LONG + 1
WAY_OF_LANE = np.array([FOR_LISTS] * 4 + [FOR_CHART] * 3)
# As a share of the log. A flash also halves every FLASH_ROWS, so that it follows minutes on the largest site.
LANE_HALF_LIVES = np.array([0.002, *HALF_LIVES, 0.002, *HALF_LIVES[1:]])
FLASH_ROWS = 1000

# A user who has had more than BURST of about the last BURST_SPAN rows counts for less on each.
BURST = 30
BURST_SPAN = 1500
# The *run* of a user or an item is its rows with few others between: it fades over RUN_SPAN of those. Past
# RUN_SHARE of the log, or MIN_RUN rows, a run soon stops ageing the counts.
RUN_SPAN = 20
RUN_SHARE = 0.001
MIN_RUN = 3
# A best-seller has runs by chance, so an item's count for this much of a user's.
ITEM_RUN_WEIGHT = 0.25
# An item is linked to so many of its user's next items, and of their previous ones.
STEPS_ON = 3
STEPS_BACK = 2

ROW = np.dtype(
    [
        ("time", "i8"),
        ("bought_at", "i8"),  # when, in the fitted log, the user last bought or rated the item; or UNDATED
        ("seen_at", "i8"),  # the same, with views and carts
        ("user", "i4"),
        ("item", "i4"),  # a position
        ("value", "f4"),
        ("session", "i4"),
        ("type", "u1"),
        ("fresh", "?"),  # whether the fit has not seen this row
        ("by_stranger", "?"),  # whether the fit has not seen its user
        ("adds_user", "?"),  # whether it makes its user one of the item's, which the fit did not count
    ],
    align=True,
)
STATE = np.dtype(
    [
        ("levels_before", "f8", LANES),
        ("totals", "f8", WAYS),  # with this row
        ("totals_at_visit", "f8", WAYS),  # without any row of its timestamp, so that those are equally old
        ("burst", "f4"),
        ("user_run", "f4"),
        ("item_run", "f4"),
        ("previous_in_bucket", "i4"),
        ("previous_of_user", "i4"),
        ("next_of_user", "i4"),
        ("later_link", "i4"),
        ("replaced_link", "i4"),
        # The rest describe the row's user and item together, after it.
        ("counted_row", "i4", WAYS),  # the one row by which they count
        ("counted_weight", "f4", WAYS),
        ("link_row", "i4"),  # their one row in the item's chain of links
        ("held", "f4"),  # the quantity bought and not returned
        ("is_new_user", "?"),  # whether they are among the item's `new_users`
    ],
    align=True,
)
# A list reads hundreds of these, so they are kept apart and small.
LINK = np.dtype(
    [("earlier", "i4"), ("following", "i4", STEPS_ON), ("preceding", "i4", STEPS_BACK), ("total", "f4")],
    align=True,
)
ITEM = np.dtype([("last_link", "i4"), ("first_row", "i4"), ("new_users", "i4")])
PRESENT = np.dtype(
    [
        ("size", "i8"),  # the number of rows pushed
        ("fresh_rows", "i8"),
        ("time", "i8"),  # one that several users have reached
        ("total", "f8"),
        ("clocks", "f8", LANES),
        ("tops", "f8", LANES),  # the mean count of each lane's first ten items
    ],
    align=True,
)

Rows = Annotated[np.ndarray[Any, np.dtype[np.void]], ROW]
States = Annotated[np.ndarray[Any, np.dtype[np.void]], STATE]
Links = Annotated[np.ndarray[Any, np.dtype[np.void]], LINK]
Items = Annotated[np.ndarray[Any, np.dtype[np.void]], ITEM]
Present = Annotated[np.ndarray[Any, np.dtype[np.void]], PRESENT]

_RETURN = int(Type.RETURN)
_PURCHASE = int(Type.PURCHASE)
_VIEW = int(Type.VIEW)


class TailArrays(NamedTuple):
    """The tail, in the form that kernels take. Arrays have room to spare.

    Lists read them without a lock while rows are pushed or popped. Every index in them is in range at all
    times, so the worst that a list can see is the counts of a moment earlier.
    """

    rows: Rows
    states: States
    links: Links
    last_in_bucket: OutVector[np.int32]
    """A hash table of users and items. Its length is a power of 2."""
    last_of_user: OutVector[np.int32]
    items: Items
    levels: OutMatrix[np.float64]
    """(LANES, items): log₂ of the count, plus the lane's clock. It stays as it is while the count fades."""
    first_totals: OutVector[np.float32]
    """By item: the total when it was first taken up before the tail, or else infinity."""
    leaders: OutMatrix[np.int32]
    """For each of the first lanes: the items with the highest counts, in order, and then ABSENT."""
    present: Present
    """One record."""
    type_weights: Matrix[np.float32]
    """(WAYS, types)."""
    totals_before: Vector[np.float64]
    """(WAYS,): those of the log before the tail."""
    fitted_total: float
    """The total when the fit was made."""
    start: int
    """A row from before this time is too old to be a trend."""
    skips_lone_views: bool
    """Whether a stranger's first row counts for nothing if it is a view, as in the fit."""


@kernel
def boxed(tail: TailArrays) -> Box[TailArrays]:
    """The arrays as other kernels take them."""
    return Box(tail)


@kernel
def clock(lane: int, total: float) -> float:
    """The half-lives that have passed in a lane when its total is reached."""
    passed = np.log(max(total, 1.0)) / LANE_HALF_LIVES[lane]
    return float(passed + total / FLASH_ROWS if lane in (FLASH, CHART_FLASH) else passed)


@inner_kernel
def _bucket(user: int, item: int, bucket_count: int) -> int:
    return (user * 0x9E3779B1 + item * 0x85EBCA6B >> 7) & (bucket_count - 1)


@inner_kernel
def row_of_pair(rows: Rows, states: States, at: int, user: int, item: int) -> int:
    """The last row of a user and item, in a bucket from the row `at` back, or ABSENT."""
    while at != ABSENT and (rows[at]["user"] != user or rows[at]["item"] != item):
        at = states[at]["previous_in_bucket"]
    return at


@inner_kernel
def last_row_of(rows: Rows, states: States, last_in_bucket: Vector[np.int32], user: int, item: int) -> int:
    """The last row of a user and item, or ABSENT."""
    return row_of_pair(rows, states, last_in_bucket[_bucket(user, item, len(last_in_bucket))], user, item)


@inner_kernel
def is_first_view(rows: Rows, states: States, at: int) -> bool:
    """Whether a row is a view, and the first that is known of its user."""
    is_first = rows[at]["by_stranger"] and states[at]["previous_of_user"] == ABSENT
    return bool(is_first and rows[at]["type"] == _VIEW)


@inner_kernel
def _follow_pair(rows: Rows, states: States, at: int, earlier: int, counts: bool) -> None:
    """Carry on from a pair's `earlier` row what the user holds of the item, and whether they are new to
    it."""
    row = rows[at]
    state = states[at]
    known = earlier != ABSENT
    for way in range(WAYS):
        state["counted_row"][way] = states[earlier]["counted_row"][way] if known else ABSENT
        state["counted_weight"][way] = states[earlier]["counted_weight"][way] if known else 0
    state["link_row"] = states[earlier]["link_row"] if known else ABSENT
    state["held"] = states[earlier]["held"] if known else 0
    state["is_new_user"] = (counts and row["adds_user"]) or (known and states[earlier]["is_new_user"])
    if row["type"] == _PURCHASE:
        state["held"] += row["value"]
    elif row["type"] == _RETURN and state["held"]:
        left = state["held"] - row["value"]
        state["held"] = left if left > 1e-6 * state["held"] else 0
        state["is_new_user"] &= state["held"] > 0


@inner_kernel
def _follow_pace(states: States, at: int, last_of_user: int, last_of_item: int) -> None:
    """Carry on a row's burst and runs from the last rows of its user and of its item."""
    state = states[at]
    state["burst"] = 1
    state["user_run"] = 1
    state["item_run"] = 1
    if last_of_user != ABSENT:
        state["burst"] += states[last_of_user]["burst"] * np.exp((last_of_user - at) / BURST_SPAN)
        state["user_run"] += states[last_of_user]["user_run"] * np.exp((last_of_user + 1 - at) / RUN_SPAN)
    if last_of_item != ABSENT:
        state["item_run"] += states[last_of_item]["item_run"] * np.exp((last_of_item + 1 - at) / RUN_SPAN)


@inner_kernel
def _count(
    rows: Rows,
    states: States,
    levels: OutMatrix[np.float64],
    type_weights: Vector[np.float32],
    way: int,
    at: int,
    weight: float,
) -> None:
    """Count a row with this `weight` in the lanes of one way. A user counts once for an item, by their best
    and latest row, and no longer once they have returned it."""
    row = rows[at]
    state = states[at]
    counted = state["counted_row"][way]
    if row["type"] == _RETURN:
        if counted == ABSENT or state["held"] or not is_bought_or_rated(rows[counted]["type"]):
            return
    elif not weight or (
        counted != ABSENT and type_weights[row["type"]] < type_weights[rows[counted]["type"]]
    ):
        return

    for lane in range(LANES):
        if WAY_OF_LANE[lane] == way:
            now = clock(lane, state["totals_at_visit"][way])
            count = np.exp2(levels[lane, row["item"]] - now)
            if counted != ABSENT:
                then = clock(lane, states[counted]["totals_at_visit"][way])
                left = count - state["counted_weight"][way] * np.exp2(then - now)
                count = left if left > 1e-6 * count else 0
            levels[lane, row["item"]] = np.log2(count + weight) + now
    state["counted_row"][way] = at if weight else ABSENT
    state["counted_weight"][way] = weight


@inner_kernel
def _join_path(rows: Rows, states: States, links: Links, at: int) -> None:
    """Tie a row to its user's last few. A return is a step on which there is no item."""
    item = ABSENT if rows[at]["type"] == _RETURN else rows[at]["item"]
    links[at]["following"][:] = ABSENT
    links[at]["preceding"][:] = ABSENT
    states[at]["next_of_user"] = ABSENT
    earlier = states[at]["previous_of_user"]
    if earlier != ABSENT:
        states[earlier]["next_of_user"] = at
    for step in range(STEPS_ON):
        if earlier == ABSENT:
            break
        links[earlier]["following"][step] = item
        if step < STEPS_BACK and rows[earlier]["type"] != _RETURN:
            links[at]["preceding"][step] = rows[earlier]["item"]
        earlier = states[earlier]["previous_of_user"]


@inner_kernel
def _leave_path(states: States, links: Links, at: int) -> None:
    earlier = states[at]["previous_of_user"]
    if earlier != ABSENT:
        states[earlier]["next_of_user"] = ABSENT
    for step in range(STEPS_ON):
        if earlier == ABSENT:
            break
        links[earlier]["following"][step] = ABSENT
        earlier = states[earlier]["previous_of_user"]


@inner_kernel
def _chain(states: States, links: Links, items: Items, item: int, earlier: int, later: int) -> None:
    """Make two rows neighbours in an item's chain of links. ABSENT stands for either end of it."""
    if later == ABSENT:
        items[item]["last_link"] = earlier
    else:
        links[later]["earlier"] = earlier
    if earlier != ABSENT:
        states[earlier]["later_link"] = later


@inner_kernel
def _link(states: States, links: Links, items: Items, item: int, at: int) -> None:
    """Put a row at the head of its item's chain, and take its user's earlier one out. That one remembers its
    neighbours, so that `_unlink` can put it back."""
    replaced = states[at]["link_row"]
    if replaced != ABSENT:
        _chain(states, links, items, item, links[replaced]["earlier"], states[replaced]["later_link"])
    states[at]["replaced_link"] = replaced
    states[at]["link_row"] = at
    _chain(states, links, items, item, items[item]["last_link"], at)
    _chain(states, links, items, item, at, ABSENT)


@inner_kernel
def _unlink(states: States, links: Links, items: Items, item: int, at: int) -> None:
    _chain(states, links, items, item, links[at]["earlier"], ABSENT)
    replaced = states[at]["replaced_link"]
    if replaced != ABSENT:
        _chain(states, links, items, item, links[replaced]["earlier"], replaced)
        _chain(states, links, items, item, replaced, states[replaced]["later_link"])


@kernel
def push_until(box: Box[TailArrays], size: int) -> None:
    """Count the rows that have been written after those pushed so far, until there are `size`."""
    tail = box.value
    rows = tail.rows
    states = tail.states
    items = tail.items
    present = tail.present[0]
    for at in range(present["size"], size):
        row = rows[at]
        state = states[at]
        item = row["item"]
        previous = tail.last_of_user[row["user"]]
        state["previous_of_user"] = previous
        counts = not (tail.skips_lone_views and is_first_view(rows, states, at))

        bucket = _bucket(row["user"], item, len(tail.last_in_bucket))
        earlier = row_of_pair(rows, states, tail.last_in_bucket[bucket], row["user"], item)
        state["previous_in_bucket"] = tail.last_in_bucket[bucket]
        tail.last_in_bucket[bucket] = at
        _follow_pair(rows, states, at, earlier, counts)
        was_new_user = earlier != ABSENT and states[earlier]["is_new_user"]
        items[item]["new_users"] += int(state["is_new_user"]) - int(was_new_user)

        tail.last_of_user[row["user"]] = at
        _follow_pace(states, at, previous, items[item]["last_link"])
        run = max(state["user_run"], ITEM_RUN_WEIGHT * state["item_run"])

        for lane in range(LANES):
            state["levels_before"][lane] = tail.levels[lane, item]
        damping = min(BURST / state["burst"], 1.0) * (counts and row["time"] >= tail.start)
        same_visit = at > 0 and rows[at - 1]["time"] == row["time"]
        for way in range(WAYS):
            total = states[at - 1]["totals"][way] if at else tail.totals_before[way]
            weight = float(np.float32(tail.type_weights[way, row["type"]] * damping))
            ageing = min(max(RUN_SHARE * total, MIN_RUN) / run, 1.0) ** 2
            state["totals"][way] = total + weight * ageing
            state["totals_at_visit"][way] = states[at - 1]["totals_at_visit"][way] if same_visit else total
            _count(rows, states, tail.levels, tail.type_weights[way], way, at, weight)

        _join_path(rows, states, tail.links, at)
        tail.links[at]["total"] = state["totals_at_visit"][FOR_LISTS]
        if counts and row["type"] != _RETURN:
            _link(states, tail.links, items, item, at)
        if counts and items[item]["first_row"] == ABSENT:
            items[item]["first_row"] = at
        present["fresh_rows"] += row["fresh"]
        present["size"] = at + 1


@kernel
def pop_until(box: Box[TailArrays], size: int) -> None:
    """Undo the counting of the last rows, until there are `size`."""
    tail = box.value
    rows = tail.rows
    states = tail.states
    items = tail.items
    present = tail.present[0]
    for at in range(present["size"] - 1, size - 1, -1):
        row = rows[at]
        state = states[at]
        item = row["item"]
        present["size"] = at
        present["fresh_rows"] -= row["fresh"]
        if items[item]["first_row"] == at:
            items[item]["first_row"] = ABSENT
        if state["link_row"] == at:
            _unlink(states, tail.links, items, item, at)
        _leave_path(states, tail.links, at)

        for lane in range(LANES):
            tail.levels[lane, item] = state["levels_before"][lane]
        tail.last_of_user[row["user"]] = state["previous_of_user"]

        tail.last_in_bucket[_bucket(row["user"], item, len(tail.last_in_bucket))] = state[
            "previous_in_bucket"
        ]
        earlier = row_of_pair(rows, states, state["previous_in_bucket"], row["user"], item)
        was_new_user = earlier != ABSENT and states[earlier]["is_new_user"]
        items[item]["new_users"] -= int(state["is_new_user"]) - int(was_new_user)


@kernel
def rehash(rows: Rows, states: States, last_in_bucket: OutVector[np.int32]) -> None:
    """Enter some pushed rows in a new, empty hash table."""
    for at in range(len(rows)):
        bucket = _bucket(rows[at]["user"], rows[at]["item"], len(last_in_bucket))
        states[at]["previous_in_bucket"] = last_in_bucket[bucket]
        last_in_bucket[bucket] = at
