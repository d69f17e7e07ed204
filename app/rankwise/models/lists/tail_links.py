"""Which items the tail's users took up just after an item, just before it, or along with it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT, Type
from rankwise.linalg.jit import Box, OutVector, inner_kernel, kernel
from rankwise.models.lists.tail_arrays import LANE_HALF_LIVES, MEDIUM, STEPS_BACK, STEPS_ON, Rows, TailArrays
from rankwise.models.popularity import stepped
from rankwise.timestamps import SECOND, UNDATED

# A link's users are taken as a share of the item's, plus this many.
SHRINKAGE = 10
# The lists beside an item draw on its latest RELATED_USERS, and on up to BASKET_REACH rows either side of
# each.
RELATED_USERS = 1000
BASKET_REACH = 50
# Fewer users than this make no two items related.
MIN_USERS = 3

_RETURN = int(Type.RETURN)


class Links(NamedTuple):
    """The items that an item is linked to, and the share of its users who took each after it and before
    it."""

    items: OutVector[np.int32]
    onward: OutVector[np.float32]
    backward: OutVector[np.float32]


@kernel
def links_of(box: Box[TailArrays], item: int, latest_users: int, width: int, step: int) -> Links:
    """An item's links to the first `width` positions, by up to so many of its latest users. The nearer step
    and the newer user count for more. One user alone makes no link. `step` is as for `stepped`."""
    tail = box.value
    links = tail.links
    most = latest_users * (STEPS_ON + STEPS_BACK)
    table_size = 1 << int(np.log2(most) + 2)
    index_of = np.zeros(table_size, np.int16)  # a hash table of 1 + the index of each target
    targets = np.empty(most, np.int32)
    last_voters = np.empty(most, np.int32)
    voters = np.empty(most, np.float32)
    sums = np.empty((2, most), np.float32)
    count = 0

    now = np.float32(tail.present[0]["total"])
    pace = np.float32(1 / max(LANE_HALF_LIVES[MEDIUM] * now, 1))
    users = np.float32(0)
    at = tail.items[item]["last_link"] if item < len(tail.items) else ABSENT
    for _ in range(latest_users):
        if at == ABSENT:
            break
        link = links[at]
        fade = 1 / (1 + max(now - link["total"], np.float32(0)) * pace)
        users += fade
        for place in range(STEPS_ON + STEPS_BACK):
            backward = place >= STEPS_ON
            distance = place - STEPS_ON if backward else place
            target = link["preceding"][distance] if backward else link["following"][distance]
            if target in (ABSENT, item) or target >= width:
                continue
            slot = (target * 0x9E3779B1 >> 12) & (table_size - 1)
            while index_of[slot] and targets[index_of[slot] - 1] != target:
                slot = (slot + 1) & (table_size - 1)
            if not index_of[slot]:
                targets[count] = target
                last_voters[count] = ABSENT
                voters[count] = sums[0, count] = sums[1, count] = 0
                count += 1
                index_of[slot] = count
            index = index_of[slot] - 1
            if last_voters[index] != at:
                last_voters[index] = at
                voters[index] += 1
                sums[int(backward), index] += fade / (distance + 1)
        at = link["earlier"]

    kept = 0
    divisor = stepped(users, step) + SHRINKAGE
    for index in range(count):
        if voters[index] > 1:
            others = 1.0 if step else 1 - 1 / voters[index]
            targets[kept] = targets[index]
            sums[0, kept] = stepped(sums[0, index], step) * others / divisor
            sums[1, kept] = stepped(sums[1, index], step) * others / divisor
            kept += 1
    return Links(targets[:kept], sums[0, :kept], sums[1, :kept])


@inner_kernel
def _share_a_basket(rows: Rows, at: int, other: int) -> bool:
    """Whether two of a user's rows are of one session or, with no session, of one second."""
    if rows[at]["session"] or rows[other]["session"]:
        return bool(rows[at]["session"] == rows[other]["session"])
    return bool(rows[at]["time"] != UNDATED and rows[at]["time"] // SECOND == rows[other]["time"] // SECOND)


@kernel
def met_since_fit(box: Box[TailArrays], item: int, together: bool, width: int) -> NDArray[np.float32]:
    """For each of `width` positions: the users who, since the fit, took it up `together` with an item, or
    else within a few steps after it. It is 0 where they are fewer than MIN_USERS."""
    tail = box.value
    rows = tail.rows
    states = tail.states
    users = np.zeros(width, np.float32)
    if not tail.present[0]["fresh_rows"] or item >= len(tail.items):
        return users

    last_voters = np.full(width, ABSENT, np.int32)
    at = tail.items[item]["last_link"]
    for _ in range(RELATED_USERS):
        if at == ABSENT:
            break
        for onward in (True, False):
            other = at
            for _ in range(BASKET_REACH if together else STEPS_ON * onward):
                other = states[other]["next_of_user"] if onward else states[other]["previous_of_user"]
                if other == ABSENT or not rows[other]["fresh"]:
                    break
                if together and not _share_a_basket(rows, at, other):
                    break
                target = rows[other]["item"]
                in_order = together or rows[other]["time"] > rows[at]["time"]
                if (
                    in_order
                    and rows[other]["type"] != _RETURN
                    and target < width
                    and last_voters[target] != at
                ):
                    last_voters[target] = at
                    users[target] += 1
        at = tail.links[at]["earlier"]
    users[users < MIN_USERS] = 0
    return users
