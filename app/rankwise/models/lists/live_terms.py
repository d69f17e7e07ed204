"""What the log's tail adds to a user's shortlist: candidates, terms of the affinity, and features."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT
from rankwise.linalg.jit import Box, OutMatrix, OutVector, Vector, inner_kernel, kernel
from rankwise.linalg.topk import top_k
from rankwise.models.lists.affinity import REPEATS
from rankwise.models.lists.features import (
    FIRST_AGE,
    FIRST_COUNT,
    FLASH_COUNT,
    STALENESS,
)
from rankwise.models.lists.profile import NEAR, Profile
from rankwise.models.lists.tail_arrays import (
    FLASH,
    LANE_HALF_LIVES,
    LONG,
    MEDIUM,
    SHORT,
    STEPS_BACK,
    STEPS_ON,
    TailArrays,
)
from rankwise.models.lists.tail_links import links_of
from rankwise.models.lists.trend import AGES
from rankwise.models.popularity import stepped
from rankwise.timestamps import UNDATED

# The links of a user's latest few items count. Each step back halves an item's weight, and the number of its
# users that are read.
LATEST_ITEMS = 5
LATEST_USERS = 192
MIN_LATEST_USERS = 24
LINK_GAIN = 3.0
BACKWARD = 0.5
# A count is measured against its lane's top ten, taken as at least this share of the lane and this many more.
MIN_TOP_SHARE = 0.01
TOP_SHRINKAGE = 2
MAX_LANE_TERM = 5
# A small log's newest rows are too few to show a trend, so its long count adds up to LONG_GAIN. That is
# halved once the medium lane holds THIN_COUNT, and for an item with LONG_TOP_SHARE of its own lane.
LONG_GAIN = 0.5
THIN_COUNT = 300
LONG_TOP_SHARE = 0.02
# A user's own item that the fit never saw has at least this habit.
MIN_HABIT = 0.1
# Whatever their affinity, a shortlist holds so many of the user's own items, of each lane's leaders, and of
# the items linked to the latest one. Each earlier item brings half as many.
FROM_OWN = 20
FROM_LEADERS = (16, 16, 8)
FROM_LINKS = 12
# Rows may come this many times more slowly than they did between the ages of 20% and 3%.
SLOWEST_PACE = 5
_EARLIER_STEP = int(np.argmax(AGES < 0.2))
_RECENT_STEP = int(np.argmax(AGES < 0.03))


class UserLinks(NamedTuple):
    """The live links of a user's latest items. An item may come once for each of those."""

    items: OutVector[np.int32]
    onward: OutVector[np.float32]
    """With `backward`: as in Links, times the weight of the user's item."""
    backward: OutVector[np.float32]
    steps: OutVector[np.int32]
    """How far back the user's item is, from 0. They ascend."""
    latest: OutVector[np.int32]
    """For each step: the index of the item among the Profile's."""


@inner_kernel
def paced_present(box: Box[TailArrays], age_times: Vector[np.int64]) -> int:
    """The time that lists take it to be. It runs no further ahead of the fitted log than the rows since could
    have taken, so a few rows after a long silence do not make every history look old."""
    if not len(age_times):
        return UNDATED
    tail = box.value
    present = tail.present[0]
    anchor = age_times[_RECENT_STEP]
    time_per_share = (anchor - age_times[_EARLIER_STEP]) / (AGES[_EARLIER_STEP] - AGES[_RECENT_STEP])
    share_since = AGES[_RECENT_STEP] + max(present["total"] / max(tail.fitted_total, 1) - 1, 0)
    latest = age_times[-1] if present["time"] == UNDATED else present["time"]
    return int(min(latest, anchor + SLOWEST_PACE * time_per_share * share_since))


@inner_kernel
def user_links(tail: Box[TailArrays], profile: Profile, width: int, step: int) -> UserLinks:
    """The links from a user's latest items to the first `width` positions. `step` is as for `stepped`."""
    recency = profile.weights[NEAR]
    latest = top_k(recency, LATEST_ITEMS)
    latest = latest[recency[latest] > 0]
    most = (2 * LATEST_USERS + LATEST_ITEMS * MIN_LATEST_USERS) * (STEPS_ON + STEPS_BACK)
    items = np.empty(most, np.int32)
    onward = np.empty(most, np.float32)
    backward = np.empty(most, np.float32)
    steps = np.empty(most, np.int32)
    count = 0
    for back, own in enumerate(latest):
        links = links_of(tail, profile.items[own], max(LATEST_USERS >> back, MIN_LATEST_USERS), width, step)
        for link in range(len(links.items)):
            items[count] = links.items[link]
            onward[count] = links.onward[link] / (1 << back)
            backward[count] = links.backward[link] / (1 << back)
            steps[count] = back
            count += 1
    return UserLinks(items[:count], onward[:count], backward[:count], steps[:count], latest)


@kernel
def link_terms(links: UserLinks) -> NDArray[np.float32]:
    """What each link adds to its item's affinity."""
    return np.float32(LINK_GAIN) * (links.onward + np.float32(BACKWARD) * links.backward)


@kernel
def own_terms(profile: Profile, fitted: Vector[np.bool_]) -> NDArray[np.float32]:
    """What each of a user's items adds to its own affinity, if the model has no row that could."""
    terms = np.zeros(len(profile.items), np.float32)
    for at, item in enumerate(profile.items):
        if not fitted[item]:
            terms[at] = REPEATS * max(profile.habits[at], MIN_HABIT)
    return terms


@kernel
def counts_at(box: Box[TailArrays], items: Vector[np.int32], step: int) -> NDArray[np.float32]:
    """Some items' counts (LONG + 1, items), in the lanes for lists."""
    tail = box.value
    levels = tail.levels
    clocks = tail.present[0]["clocks"]
    counts = np.zeros((LONG + 1, len(items)), np.float32)
    for lane in range(LONG + 1):
        for column, item in enumerate(items):
            if item < levels.shape[1]:
                counts[lane, column] = stepped(np.exp2(np.float32(levels[lane, item] - clocks[lane])), step)
    return counts


@kernel
def trend_terms(box: Box[TailArrays], counts: OutMatrix[np.float32], step: int) -> NDArray[np.float32]:
    """What their `counts` add to some items' affinities: about 1 for the top ten. One user alone adds
    nothing."""
    present = box.value.present[0]
    terms = np.zeros(counts.shape[1], np.float32)
    for lane in (SHORT, MEDIUM):
        least_top = MIN_TOP_SHARE * LANE_HALF_LIVES[lane] * present["total"] / np.log(2)
        unit = 2 * (stepped(max(present["tops"][lane], least_top), step) + TOP_SHRINKAGE)
        for column in range(len(terms)):
            terms[column] += min(max(counts[lane, column] - 1, 0) / unit, MAX_LANE_TERM)

    per_half_life = stepped(present["total"], step) / np.log(2)
    gain = LONG_GAIN * THIN_COUNT / (THIN_COUNT + LANE_HALF_LIVES[MEDIUM] * per_half_life)
    long_top = LONG_TOP_SHARE * LANE_HALF_LIVES[LONG] * per_half_life + TOP_SHRINKAGE
    for column in range(len(terms)):
        others = max(counts[LONG, column] - 1, 0)
        terms[column] += gain * others / (others + long_top)
    return terms


@inner_kernel
def live_candidates(
    box: Box[TailArrays], profile: Profile, links: UserLinks, eligible: Vector[np.bool_], step: int
) -> NDArray[np.int32]:
    """The eligible items that the tail speaks for, most personal first. Some come more than once."""
    candidates = [np.int32(0)][:0]
    own = np.flatnonzero(eligible[profile.items])
    if len(own):
        candidates.extend(profile.items[own[top_k(profile.habits[own], FROM_OWN)]])

    terms = link_terms(links)
    for back in range(len(links.latest)):
        offered = np.flatnonzero((links.steps == back) & (terms > 0) & eligible[links.items])
        if len(offered):
            candidates.extend(links.items[offered[top_k(terms[offered], max(FROM_LINKS >> back, 1))]])

    tail = box.value
    for lane, wanted in enumerate(FROM_LEADERS):
        least = tail.present[0]["clocks"][lane] + np.log2(max(step, 1))
        for item in tail.leaders[lane]:
            if not wanted or item == ABSENT or tail.levels[lane, item] <= least:
                break
            if item < len(eligible) and eligible[item]:
                candidates.append(item)
                wanted -= 1
    return np.array(candidates, np.int32)


@inner_kernel
def write_trend_features(
    box: Box[TailArrays],
    items: Vector[np.int32],
    counts: OutMatrix[np.float32],
    step: int,
    out: OutMatrix[np.float32],
) -> None:
    """Write what the ranker reads of some items' `counts` and ages, and of the tail as a whole."""
    tail = box.value
    present = tail.present[0]
    total = max(stepped(present["total"], step), 1.0)
    for column, item in enumerate(items):
        out[FLASH_COUNT, column] = np.log(counts[FLASH, column] + np.float32(0.3))
        for lane in range(SHORT, LONG + 1):
            out[FIRST_COUNT + lane - SHORT, column] = np.log(counts[lane, column] + np.float32(0.3))

        first_total = total
        if counts[LONG, column] or (not step and item < len(tail.items)):
            first_total = min(first_total, tail.first_totals[item])
            if tail.items[item]["first_row"] != ABSENT:
                first_total = min(first_total, tail.links[tail.items[item]["first_row"]]["total"])
        out[FIRST_AGE, column] = np.log(np.float32(1.01 - first_total / total))
    out[STALENESS, : len(items)] = np.log(max(1 - tail.fitted_total / total, 0) + 0.003)
