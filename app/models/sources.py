"""A user's items as the sources of a list: how much each counts, under each of several weightings."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import History, Type
from app.data.timeline import steps_back
from app.linalg.jit import OutMatrix, OutVector, Vector, kernel, unchecked
from app.linalg.mapped import pieces
from app.linalg.sparse import SparseRows, Table
from app.models.trend import AGES, Trend, age_step
from app.models.worth import Worth, by_type
from app.timestamps import SENT_AT, UNDATED

# The weightings: all items alike; by centred rating; the last visit; the latest few and the latest many
# items; and those sent with the request.
ALL, CENTRED, LAST, NEAR, FAR, SENT = range(6)
WEIGHTINGS = SENT + 1
# The steps back over which a weight falls to 1 / e. After FADED times as many, it is taken as 0.
NEAR_STEPS, FAR_STEPS, FADED = 3, 15, 3.5
# What is known of one of the user's own items, in a log with an order.
OWN, COUNT, VISIT_SHARE, HABIT, LATELY, ELAPSED, CYCLE, AMOUNT, VIEWED, IN_CART = range(10)
REPEAT_FEATURES = IN_CART + 1
# The ranker reads log(1 + x) of these. That is taken only for the few items that reach a shortlist.
AS_LOGARITHMS = COUNT, HABIT, ELAPSED, CYCLE, VIEWED
# A habit falls to 1 / e over this many visits, and is forgotten after the second number.
HABIT_VISITS, FORGOTTEN_VISITS = 4, 64
MAX_GAP = float(np.exp(6))
USER_FEATURES = 6
# Signals of items that have little in common add up more slowly than their number.
GROWTH = 0.75
MAX_HATED = 64
LIMIT = 3.0
SAMPLE = 100_000
_RATING, _PURCHASE, _VIEW, _CART, _DISLIKE, _ = map(int, Type)


class Normalizer(NamedTuple):
    """What puts ratings, or event weights, of any unit on one scale. Events are first taken to log(1 +
    weight / `event_unit`). For ratings `event_unit` is 0."""

    event_unit: float
    spread: float
    hated_below: float
    usual_gap: float = 1.0
    """The median time between a user's visits."""
    worth: Worth = Worth()


class Sources(NamedTuple):
    """One user's distinct items (n,), but for the `hated` ones, which are no source of anything."""

    items: OutVector[np.int32]
    weights: OutMatrix[np.float32]
    """(WEIGHTINGS, n). Each row is divided by its total to the power GROWTH."""
    habits: OutVector[np.float32]
    """(n,): how much each item is a habit of the user's, from 0 to 1."""
    repeats: OutMatrix[np.float32]
    """(REPEAT_FEATURES, n)."""
    user: OutVector[np.float32]
    """(USER_FEATURES,)."""
    hated: OutVector[np.int32]


def fit_normalizer(ratings: Table, *, events: bool) -> Normalizer:
    """The normaliser for a sample of these ratings."""
    values, event_unit = ratings.sample(SAMPLE).astype(np.float64), 0.0
    if events:
        positive = values[values > 0]
        event_unit = float(positive.min()) if len(positive) else 1.0
        values = np.log1p(np.maximum(values, 0) / event_unit)
    spread = float(values.std()) if len(values) and np.ptp(values) else 1.0
    if events or not len(values):
        return Normalizer(event_unit, spread, 0.0)
    mean = ratings.mean()
    deviation = (ratings.sum(_squared_departures, mean) / ratings.size) ** 0.5
    return Normalizer(0.0, spread, float(np.float32(mean - deviation)))


def _squared_departures(ratings: SparseRows, mean: float) -> float:
    return sum(float(np.sum((piece - np.float64(mean)) ** 2)) for piece in pieces(ratings.values))


@kernel
def centred_rating(ratings: Vector[np.float32], event_unit: float, spread: float) -> NDArray[np.float32]:
    """How far each of one user's ratings stands above their own mean: in spreads, within ±LIMIT."""
    levels, mean = np.zeros(len(ratings)), 0.0
    for position, rating in enumerate(ratings):
        levels[position] = np.log1p(max(rating, 0.0) / event_unit) if event_unit else rating
        mean += levels[position] / len(ratings)
    out = np.zeros(len(ratings), np.float32)
    for position, level in enumerate(levels):
        out[position] = min(max((level - mean) / spread, -LIMIT), LIMIT)
    return out


@kernel
def _relative(gap: float, usual: float) -> float:
    return float(min(max(gap / usual, 1 / MAX_GAP), MAX_GAP))


@kernel
def _user_features(
    times: Vector[np.int64], distinct: int, usual_gap: float, trend: Trend
) -> NDArray[np.float32]:
    """The length of the history, its share of repeats, the sizes of the cart and of the last visit, the age
    of that visit, and the pause before it."""
    features = np.zeros(USER_FEATURES, np.float32)
    features[0], features[1] = np.log1p(distinct), 1 - max(distinct, 1) / max(len(times), 1)
    if len(trend.times) and len(times):
        last, earlier, sent, latest = times.max(), UNDATED, 0, 0
        for moment in times:
            earlier = max(earlier, moment if moment < last else UNDATED)
            sent, latest = sent + (moment >= SENT_AT), latest + (moment == last)
        features[2], features[3] = np.log1p(sent), np.log1p(latest)
        features[4] = np.log(AGES[age_step(trend.times, last)] + 0.002)
        features[5] = np.log(_relative(last - earlier, usual_gap)) if earlier != UNDATED and not sent else 0
    return features


@kernel
def _part_hated(history: History, hated_below: float) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """The entries of the items that are not hated, and the latest MAX_HATED items that are."""
    items, values, times, types = history
    fine, hated = np.empty(len(items), np.int64), np.empty(len(items), np.int64)
    kept = count = first = 0
    hates = False
    for entry, item in enumerate(items):
        hates |= types[entry] == _DISLIKE or (types[entry] == _RATING and values[entry] < hated_below)
        fine[kept], kept = entry, kept + 1
        if entry + 1 == len(items) or items[entry + 1] != item:
            if hates:
                hated[count], count, kept = entry, count + 1, first
            first, hates = kept, False
    hated = hated[:count]
    if count > MAX_HATED:
        hated = hated[np.argsort(times[hated])[-MAX_HATED:]]
    return fine[:kept], items[hated]


@kernel
def _write_recency(
    source_of: Vector[np.int32],
    times: Vector[np.int64],
    types: Vector[np.uint8],
    worths: Vector[np.float32],
    now: int,
    usual_gap: float,
    weights: OutMatrix[np.float32],
    repeats: OutMatrix[np.float32],
) -> None:
    """Fill in the weightings and the features that need an order. `source_of` is each entry's column."""
    steps, visits = steps_back(times, worths)
    visit_count, first = visits.max() + 2, UNDATED
    for entry, source in enumerate(source_of):
        step, worth, moment = steps[entry], worths[entry], min(times[entry], now)
        if not repeats[OWN, source]:
            repeats[OWN, source], first = 1, UNDATED
        repeats[VIEWED, source] += types[entry] == _VIEW
        if types[entry] != _VIEW:
            repeats[IN_CART, source] = types[entry] == _CART
        if types[entry] <= _PURCHASE:
            repeats[COUNT, source] += 1
            repeats[VISIT_SHARE, source] += 1 / visit_count
        if moment == UNDATED:
            continue
        if visits[entry] < FORGOTTEN_VISITS:
            repeats[HABIT, source] += worth * np.exp(-visits[entry] / HABIT_VISITS)
        weights[LAST, source] = max(weights[LAST, source], worth * (step == 0))
        weights[SENT, source] = times[entry] >= SENT_AT
        for weighting, scale in ((NEAR, NEAR_STEPS), (FAR, FAR_STEPS)):
            if step < FADED * scale:
                weights[weighting, source] = max(weights[weighting, source], worth * np.exp(-step / scale))
        repeats[LATELY, source] = weights[NEAR, source]
        if types[entry] <= _PURCHASE:
            first = moment if first == UNDATED else first
            repeats[ELAPSED, source] = _relative(now - moment + usual_gap / 10, usual_gap) - 1
            cycle = (moment - first + usual_gap) / repeats[COUNT, source]
            repeats[CYCLE, source] = _relative(cycle, usual_gap) - 1


@kernel
def _divide(values: OutVector[np.float32], divisor: np.float32) -> None:
    """As a loop, since numba's `/=` does not vectorise."""
    for position in range(len(values)):
        values[position] /= divisor


@kernel
def _weigh(history: History, normalizer: Normalizer, trend: Trend) -> Sources:
    fine, hated = _part_hated(history, normalizer.hated_below)
    entries, times, types = history.items[fine], history.times[fine], history.types[fine]
    worths, source_of, size = by_type(normalizer.worth)[types], np.empty(len(fine), np.int32), 0
    for entry, item in enumerate(entries):
        size += entry == 0 or item != entries[entry - 1]
        source_of[entry] = size - 1
    items, totals, valued = np.zeros(size, np.int32), np.zeros(size, np.float32), np.zeros(size, np.bool_)
    weights, repeats = np.zeros((WEIGHTINGS, size), np.float32), np.zeros((REPEAT_FEATURES, size), np.float32)
    # A few items in a cart must not drown in a long history.
    sent = int(np.count_nonzero(times >= SENT_AT))
    boost, now = max(np.sqrt((size - sent) / max(sent, 1)), 1), UNDATED
    for entry, source in enumerate(source_of):
        items[source], now = entries[entry], max(now, times[entry] if times[entry] < SENT_AT else UNDATED)
        weights[ALL, source] = max(weights[ALL, source], boost if times[entry] >= SENT_AT else worths[entry])
        if types[entry] == _RATING or (types[entry] == _PURCHASE and normalizer.event_unit):
            totals[source] += history.values[fine[entry]]
            valued[source] = True
    centred = centred_rating(totals[valued], normalizer.event_unit, normalizer.spread)
    for position, column in enumerate(np.flatnonzero(valued)):
        weights[CENTRED, column] = centred[position]

    habits = totals
    if len(trend.times) and size:
        now = max(now, trend.times[-1])
        _write_recency(source_of, times, types, worths, now, normalizer.usual_gap, weights, repeats)
        for at in range(size):
            repeats[AMOUNT, at], habits[at] = weights[CENTRED, at], np.log1p(repeats[HABIT, at])
    if size and habits.max() > 0:
        _divide(habits, habits.max())
    for weighting in range(WEIGHTINGS - 1, -1, -1):
        total = weights[ALL if weighting == CENTRED else weighting].sum()
        _divide(weights[weighting], np.float32(max(total, 1) ** GROWTH))
    return Sources(
        items, weights, habits, repeats, _user_features(times, size, normalizer.usual_gap, trend), hated
    )


weigh = unchecked(_weigh)
"""The Sources of a History, whose items must be rows of the model."""
