"""A user's profile: their history boiled down to how much each item counts, under several weightings."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import is_bought_or_rated, is_hated
from rankwise.data.interactions import Type
from rankwise.data.timeline import steps_back, time_order
from rankwise.linalg.jit import OutMatrix, OutVector, Vector, inner_kernel
from rankwise.models.lists.normalizer import Normalizer, centred_rating
from rankwise.models.lists.trend import AGES, age_step
from rankwise.models.lists.type_weights import by_type
from rankwise.timestamps import SENT_AT, UNDATED

# The weightings: all items alike; by centred rating; the last visit; the latest few and the latest many
# items; and those sent with the request.
ALL, CENTRED, LAST, NEAR, FAR, SENT = range(6)
WEIGHTINGS = SENT + 1
# The steps back over which a weight falls to 1 / e. After FADED times as many, it is taken as 0.
NEAR_STEPS = 3
FAR_STEPS = 15
FADED = 3.5
# Signals of items that have little in common add up more slowly than their number.
GROWTH = 0.75

# What is known of one of the user's own items, in a log with an order.
OWN, COUNT, VISIT_SHARE, HABIT, LATELY, ELAPSED, CYCLE, AMOUNT, VIEWED, IN_CART = range(10)
UNSEEN_FOR, ENTRIES_SINCE = range(10, 12)
REPEAT_FEATURES = ENTRIES_SINCE + 1
# The ranker reads log(1 + x) of these. That is taken only for the few items that reach a shortlist.
AS_LOGARITHMS = COUNT, HABIT, ELAPSED, CYCLE, VIEWED, UNSEEN_FOR, ENTRIES_SINCE
# A habit falls to 1 / e over HABIT_VISITS, and is forgotten after FORGOTTEN_VISITS.
HABIT_VISITS = 4
FORGOTTEN_VISITS = 64
# A pause counts as at most this many times longer or shorter than the usual one.
MAX_GAP = float(np.exp(6))
MAX_ABSENCE = float(np.exp(12))

# What is known of the user as a whole.
LENGTH, REPEAT_SHARE, CART_SIZE, VISIT_SIZE, VISIT_AGE, PAUSE, AWAY_FOR = range(7)
USER_FEATURES = AWAY_FOR + 1

MAX_HATED = 64
_RATING, _PURCHASE, _VIEW, _CART, _, _ = map(int, Type)


class Profile(NamedTuple):
    """What a list needs to know of one user."""

    items: OutVector[np.int32]
    """(n,): their distinct items in ascending order, but for the hated ones."""
    weights: OutMatrix[np.float32]
    """(WEIGHTINGS, n). Each row is divided by its total to the power GROWTH."""
    habits: OutVector[np.float32]
    """(n,): how much each item is a habit of the user's, from 0 to 1."""
    repeats: OutMatrix[np.float32]
    """(REPEAT_FEATURES, n)."""
    user: OutVector[np.float32]
    """(USER_FEATURES,)."""
    hated: OutVector[np.int32]
    """The latest MAX_HATED items that they hate."""


@inner_kernel
def _part_hated(
    items: Vector[np.int32],
    values: Vector[np.float32],
    times: Vector[np.int64],
    types: Vector[np.uint8],
    hated_below: float,
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """The entries of the items that are not hated, and the latest MAX_HATED items that are."""
    kept = np.empty(len(items), np.int64)
    kept_count = 0
    hated = np.empty(len(items), np.int64)
    hated_count = 0
    kept_before_item = 0
    hates_item = False
    for entry, item in enumerate(items):
        hates_item |= is_hated(values[entry], types[entry], hated_below)
        kept[kept_count] = entry
        kept_count += 1
        if entry + 1 < len(items) and items[entry + 1] == item:
            continue
        if hates_item:
            hated[hated_count] = entry
            hated_count += 1
            kept_count = kept_before_item
        kept_before_item = kept_count
        hates_item = False

    hated = hated[:hated_count]
    if hated_count > MAX_HATED:
        hated = hated[time_order(times[hated])[-MAX_HATED:]]
    return kept[:kept_count], items[hated]


@inner_kernel
def _relative(gap: float, usual: float) -> float:
    return float(min(max(gap / usual, 1 / MAX_GAP), MAX_GAP))


@inner_kernel
def _user_features(
    times: Vector[np.int64], item_count: int, usual_gap: float, age_times: Vector[np.int64], now: int
) -> NDArray[np.float32]:
    features = np.zeros(USER_FEATURES, np.float32)
    features[LENGTH] = np.log1p(item_count)
    features[REPEAT_SHARE] = 1 - max(item_count, 1) / max(len(times), 1)
    if not (len(age_times) and len(times)):
        return features

    last = times.max()
    second_last = UNDATED
    sent_count = 0
    last_count = 0
    for moment in times:
        second_last = max(second_last, moment if moment < last else UNDATED)
        sent_count += moment >= SENT_AT
        last_count += moment == last
    features[CART_SIZE] = np.log1p(sent_count)
    features[VISIT_SIZE] = np.log1p(last_count)
    features[VISIT_AGE] = np.log(AGES[age_step(age_times, last)] + 0.002)
    if last != UNDATED:
        features[AWAY_FOR] = np.log1p(min(max(now - last, 0) / usual_gap, MAX_ABSENCE))
    if second_last != UNDATED and not sent_count:
        features[PAUSE] = np.log(_relative(last - second_last, usual_gap))
    return features


@inner_kernel
def _write_recency(
    columns: Vector[np.int32],
    times: Vector[np.int64],
    types: Vector[np.uint8],
    entry_weights: Vector[np.float32],
    now: int,
    usual_gap: float,
    weights: OutMatrix[np.float32],
    repeats: OutMatrix[np.float32],
) -> None:
    """Fill in the weightings and the features that need an order. `columns` has each entry's item's."""
    steps, visits = steps_back(times, entry_weights)
    visit_count = visits.max() + 2
    first_taken = UNDATED
    for entry, column in enumerate(columns):
        taken = is_bought_or_rated(types[entry])
        if not repeats[OWN, column]:
            repeats[OWN, column] = 1
            first_taken = UNDATED
        if types[entry] == _VIEW:
            repeats[VIEWED, column] += 1
        else:
            repeats[IN_CART, column] = types[entry] == _CART
        if taken:
            repeats[COUNT, column] += 1
            repeats[VISIT_SHARE, column] += 1 / visit_count
        if times[entry] == UNDATED:
            continue

        step = steps[entry]
        weight = entry_weights[entry]
        if visits[entry] < FORGOTTEN_VISITS:
            repeats[HABIT, column] += weight * np.exp(-visits[entry] / HABIT_VISITS)
        weights[LAST, column] = max(weights[LAST, column], weight * (step == 0))
        weights[SENT, column] = times[entry] >= SENT_AT
        for weighting, scale in ((NEAR, NEAR_STEPS), (FAR, FAR_STEPS)):
            if step < FADED * scale:
                weights[weighting, column] = max(weights[weighting, column], weight * np.exp(-step / scale))
        repeats[LATELY, column] = weights[NEAR, column]
        repeats[UNSEEN_FOR, column] = min(max(now - times[entry], 0) / usual_gap, MAX_ABSENCE)
        repeats[ENTRIES_SINCE, column] = step

        if taken:
            moment = min(times[entry], now)
            if first_taken == UNDATED:
                first_taken = moment
            cycle = (moment - first_taken + usual_gap) / repeats[COUNT, column]
            repeats[ELAPSED, column] = _relative(now - moment + usual_gap / 10, usual_gap) - 1
            repeats[CYCLE, column] = _relative(cycle, usual_gap) - 1


@inner_kernel
def _divide(values: OutVector[np.float32], divisor: np.float32) -> None:
    """As a loop, since numba's `/=` does not vectorise."""
    for position in range(len(values)):
        values[position] /= divisor


@inner_kernel
def _distinct(items: Vector[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The distinct ones of some ascending items, and each item's index among those."""
    distinct = np.empty(len(items), np.int32)
    columns = np.empty(len(items), np.int32)
    count = 0
    for entry, item in enumerate(items):
        count += entry == 0 or item != items[entry - 1]
        distinct[count - 1] = item
        columns[entry] = count - 1
    return distinct[:count], columns


@inner_kernel
def profile_of(
    all_items: Vector[np.int32],
    all_values: Vector[np.float32],
    all_times: Vector[np.int64],
    all_types: Vector[np.uint8],
    normalizer: Normalizer,
    age_times: Vector[np.int64],
    present: int,
) -> Profile:
    """The profile of the user with this History, at the time `present` or that of their own latest entry.
    `age_times` are the Trend's, and empty if the log has no order."""
    kept, hated = _part_hated(all_items, all_values, all_times, all_types, normalizer.hated_below)
    items, columns = _distinct(all_items[kept])
    times = all_times[kept]
    types = all_types[kept]
    entry_weights = by_type(normalizer.type_weights)[types]

    # A few items in a cart must not drown in a long history.
    sent_count = int(np.count_nonzero(times >= SENT_AT))
    cart_weight = max(np.sqrt((len(items) - sent_count) / max(sent_count, 1)), 1)
    weights = np.zeros((WEIGHTINGS, len(items)), np.float32)
    totals = np.zeros(len(items), np.float32)
    has_total = np.zeros(len(items), np.bool_)
    now = present
    for entry, column in enumerate(columns):
        if times[entry] >= SENT_AT:
            weights[ALL, column] = cart_weight
        else:
            weights[ALL, column] = max(weights[ALL, column], entry_weights[entry])
            now = max(now, times[entry])
        if types[entry] == _RATING or (types[entry] == _PURCHASE and normalizer.event_unit):
            totals[column] += all_values[kept[entry]]
            has_total[column] = True
    centred = centred_rating(totals[has_total], normalizer.event_unit, normalizer.spread)
    for position, column in enumerate(np.flatnonzero(has_total)):
        weights[CENTRED, column] = centred[position]

    repeats = np.zeros((REPEAT_FEATURES, len(items)), np.float32)
    habits = totals
    if len(age_times) and len(items):
        _write_recency(columns, times, types, entry_weights, now, normalizer.usual_gap, weights, repeats)
        for column in range(len(items)):
            repeats[AMOUNT, column] = weights[CENTRED, column]
            habits[column] = np.log1p(repeats[HABIT, column])
    if len(items) and habits.max() > 0:
        _divide(habits, habits.max())

    # Backwards, since the centred weights are divided by the total of ALL.
    for weighting in range(WEIGHTINGS - 1, -1, -1):
        total = weights[ALL if weighting == CENTRED else weighting].sum()
        _divide(weights[weighting], np.float32(max(total, 1) ** GROWTH))
    user = _user_features(times, len(items), normalizer.usual_gap, age_times, now)
    return Profile(items, weights, habits, repeats, user, hated)
