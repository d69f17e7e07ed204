"""Counts of users as a browser token may see them.

Anyone can get a token, ask for a list, and ask again after someone's order. Exact counts would spell that
order out, so a token sees them only in whole steps. An item below the first step looks as if nobody had it.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rankwise.models.popularity import Popularity, stepped

STEP = 5


def in_steps(counts: NDArray[Any]) -> NDArray[Any]:
    """Counts of users, rounded down to whole steps."""
    shown: NDArray[Any] = stepped(counts, STEP)
    return shown


def popularity_in_steps(popularity: Popularity) -> Popularity:
    """The popularity of the items, with every count in whole steps."""
    support = in_steps(popularity.support)
    means = np.where(support > 0, popularity.shrunk_means, popularity.mean)
    return replace(popularity, support=support, likes=in_steps(popularity.likes), shrunk_means=means)
