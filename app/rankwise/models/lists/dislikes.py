"""Lowers the items that are like those that a user hates.

This is a fixed rule. A ranker would learn that people go on to rate what is like a hated item.
"""

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.jit import Vector, kernel
from rankwise.models.lists.audiences import Audiences, cosines_at, directions_of

# The log score falls by PENALTY for each unit of cosine to a hated item, beyond LIKE_HATED and beyond the
# cosine to any other item of the user's.
LIKE_HATED = 0.5
PENALTY = 4.0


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
