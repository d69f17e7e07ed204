"""Lowers the items that go against what a user has said, though people like them do go on to take those.

These are fixed rules. A ranker would learn that people rate what is like a hated film, or whatever is
trending.
"""

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import OutVector, Vector, inner_kernel, kernel
from rankwise.models.lists.affinity import Affinity, HistoryItems, Query, affinities_at, query_of
from rankwise.models.lists.audiences import Audiences, cosines_at, directions_of
from rankwise.models.lists.profile import ALL, GROWTH, NEAR, WEIGHTINGS

# The log score falls by PENALTY for each unit of cosine to a hated item, beyond LIKE_HATED and beyond the
# cosine to any other item of the user's.
LIKE_HATED = 0.5
PENALTY = 4.0
# Where over MIN_HATED_SHARE of a user's items are hated, the log score also falls by up to LED_TO_PENALTY for
# each factor e by which those lead to an item more than the others do. FAINT is an affinity that says little.
MIN_HATED_SHARE = 0.3
LED_TO_PENALTY = 2.0
FAINT = 0.4
# Ratings that are sent with a request state a taste. The log score falls by OFF_TASTE_PENALTY for each factor
# e by which the trend multiplies an item's own affinity to them.
OFF_TASTE_PENALTY = 1.5
NO_AFFINITY = 0.05


@kernel
def penalties_at(
    audiences: Audiences, hated: Vector[np.int32], others: Vector[np.int32], rows: Vector[np.int32]
) -> NDArray[np.float32]:
    """What the log scores of some `rows` lose, for a user who has the rows `hated` and `others`."""
    nearest_hated = np.zeros(len(rows), np.float32)
    directions = directions_of(audiences, hated)
    for item in range(len(hated)):
        cosines = cosines_at(audiences, directions[item], rows)
        for at in range(len(rows)):
            nearest_hated[at] = max(nearest_hated[at], cosines[at])

    penalties = np.zeros(len(rows), np.float32)
    for at in range(len(rows)):
        if nearest_hated[at] > LIKE_HATED:
            allowed = np.float32(LIKE_HATED)
            for cosine in cosines_at(audiences, directions_of(audiences, rows[at : at + 1])[0], others):
                allowed = max(allowed, cosine)
            penalties[at] = PENALTY * max(nearest_hated[at] - allowed, 0)
    return penalties


@inner_kernel
def led_to_penalties(
    affinity: Affinity,
    hated: OutVector[np.int32],
    other_count: int,
    rows: Vector[np.int32],
    personal: Vector[np.float32],
) -> NDArray[np.float32]:
    """What some `rows` lose because the `hated` ones lead to them. `personal` is their affinity to the user's
    `other_count` other items."""
    strength = (len(hated) / (len(hated) + other_count) - MIN_HATED_SHARE) / (1 - MIN_HATED_SHARE)
    penalties = np.zeros(len(rows), np.float32)
    if strength <= 0:
        return penalties
    weights = np.zeros((WEIGHTINGS, len(hated)), np.float32)
    weights[ALL] = weights[NEAR] = len(hated) ** -GROWTH
    vector, scale, linked, _, leading = query_of(
        affinity, HistoryItems(hated, weights, np.zeros(len(hated), np.float32), hated)
    )
    for at, led_to in enumerate(affinities_at(affinity, Query(vector, scale, linked, 0.0, leading), rows)):
        ratio = (max(led_to, 0) + FAINT) / (max(personal[at], 0) + FAINT)
        penalties[at] = LED_TO_PENALTY * strength * max(np.log(ratio), 0)
    return penalties


@inner_kernel
def off_taste_penalties(affinities: Vector[np.float32], personal: Vector[np.float32]) -> NDArray[np.float32]:
    """What some items lose, of whose `affinities` only the `personal` part comes from the ratings that were
    sent."""
    penalties = np.zeros(len(affinities), np.float32)
    for at in range(len(affinities)):
        ratio = (max(affinities[at], 0) + NO_AFFINITY) / (max(personal[at], 0) + NO_AFFINITY)
        penalties[at] = OFF_TASTE_PENALTY * max(np.log(ratio), 0)
    return penalties
