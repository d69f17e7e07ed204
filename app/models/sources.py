"""A user's items as the sources of a list: how much each counts, under each of several weightings."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import History
from app.data.timeline import steps_back
from app.linalg.jit import OutMatrix, OutVector, Vector, kernel, unchecked
from app.linalg.sparse import SparseRows
from app.models.trend import AGES, Trend, age_step
from app.timestamps import SENT_AT, UNDATED

# The weightings: all items alike; by centred rating; the last visit; the latest few and the latest many
# items; and those sent with the request.
ALL, CENTRED, LAST, NEAR, FAR, SENT = range(6)
WEIGHTINGS = SENT + 1
# The steps back over which a weight falls to 1 / e. After FADED times as many, it is taken as 0.
NEAR_STEPS, FAR_STEPS, FADED = 3, 15, 3.5
# What is known of a repeat: that it is one, how often it came, in how many of the visits, and how lately.
REPEAT_FEATURES = 5
HABIT_VISITS = 4
USER_FEATURES = 6
# Signals of items that have little in common add up more slowly than their number.
GROWTH = 0.75
MAX_HATED = 64
LIMIT = 3.0
SAMPLE = 100_000


class Normalizer(NamedTuple):
    """What puts ratings, or event weights, of any unit on one scale. Events are first taken to log(1 +
    weight / `event_unit`). For ratings `event_unit` is 0."""

    event_unit: float
    spread: float
    hated_below: float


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


def fit_normalizer(ratings: SparseRows, *, events: bool) -> Normalizer:
    """The normaliser for a sample of these ratings."""
    values, event_unit = ratings.values[:: len(ratings.values) // SAMPLE + 1].astype(np.float64), 0.0
    if events:
        positive = values[values > 0]
        event_unit = float(positive.min()) if len(positive) else 1.0
        values = np.log1p(np.maximum(values, 0) / event_unit)
    spread = float(values.std()) if len(values) and np.ptp(values) else 1.0
    if events or not len(values):
        return Normalizer(event_unit, spread, 0.0)
    all_ratings = ratings.values
    deviation = float(all_ratings.std(dtype=np.float64))
    return Normalizer(0.0, spread, float(np.float32(all_ratings.mean(dtype=np.float64) - deviation)))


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
def _user_features(
    times: Vector[np.int64], steps: Vector[np.int32], distinct: int, trend: Trend
) -> NDArray[np.float32]:
    """The length of the history, its share of repeats, the sizes of the cart and of the last visit, the age
    of that visit, and the pause before it."""
    features = np.zeros(USER_FEATURES, np.float32)
    features[0], features[1] = np.log1p(distinct), 1 - max(distinct, 1) / max(len(times), 1)
    if len(trend.times) and len(times):
        last, earlier = times.max(), times[steps > 0]
        features[2], features[3] = np.log1p(np.sum(times >= SENT_AT)), np.log1p(len(times) - len(earlier))
        features[4] = np.log(AGES[age_step(trend.times, last)] + 0.002)
        if len(earlier) and earlier.max() != UNDATED and last < SENT_AT:
            features[5] = min(max(np.log((last - earlier.max()) / trend.usual_gap), -6), 6)
    return features


@kernel
def _weigh(history: History, normalizer: Normalizer, trend: Trend) -> Sources:
    fine = history.values >= normalizer.hated_below
    hated = np.flatnonzero(~fine)
    if len(hated) > MAX_HATED:
        hated = hated[np.argsort(history.times[hated], kind="mergesort")[-MAX_HATED:]]
    entries, values, times = history.items[fine], history.values[fine], history.times[fine]
    ordered = len(trend.times) > 0
    steps = visits = np.zeros(len(times), np.int32)
    if ordered:
        steps, visits = steps_back(times)

    size = min(len(entries), 1) + int(np.count_nonzero(np.diff(entries)))
    items, totals, habits = np.zeros(size, np.int32), np.zeros(size, np.float32), np.zeros(size, np.float32)
    weights, repeats = np.zeros((WEIGHTINGS, size), np.float32), np.zeros((REPEAT_FEATURES, size), np.float32)
    source, counts = -1, repeats[1]
    for entry, item in enumerate(entries):  # An item's latest entry comes last, and sets its weights.
        source += entry == 0 or item != entries[entry - 1]
        items[source], weights[SENT, source] = item, times[entry] >= SENT_AT
        totals[source] += values[entry]
        counts[source] += 1
        if ordered and times[entry] != UNDATED:
            step = steps[entry]
            habits[source] += np.exp(np.float32(-visits[entry] / HABIT_VISITS))
            weights[LAST, source] = step == 0
            weights[NEAR, source] = np.exp(-step / NEAR_STEPS) if step < FADED * NEAR_STEPS else 0
            weights[FAR, source] = np.exp(-step / FAR_STEPS) if step < FADED * FAR_STEPS else 0
    if ordered and size:
        repeats[0], repeats[2], repeats[3] = 1, counts / (visits.max() + 2), np.log1p(habits)
        repeats[4] = weights[NEAR]
    repeats[1] = np.log(counts) if ordered else np.zeros(size, np.float32)
    if size:
        habits = habits if habits.max() > 0 else np.abs(totals)
        habits /= max(habits.max(), np.float32(1e-30))

    # A few items in a cart must not drown in a long history.
    sent = weights[SENT].sum()
    weights[ALL] = 1 + weights[SENT] * max(np.sqrt((size - sent) / max(sent, 1)) - 1, 0)
    weights[CENTRED] = centred_rating(totals, normalizer.event_unit, normalizer.spread)
    weights[SENT] *= ordered
    sums = weights.sum(axis=1)
    sums[CENTRED] = sums[ALL]
    for weighting in range(WEIGHTINGS):
        weights[weighting] /= np.float32(max(sums[weighting], 1) ** GROWTH)
    user = _user_features(times, steps, size, trend)
    return Sources(items, weights, habits, repeats, user, history.items[hated])


weigh = unchecked(_weigh)
"""The Sources of a History, whose items must be rows of the model."""
