"""Ratings and events one by one, with integer keys in place of the caller's ids."""

import numpy as np
from numpy.typing import NDArray

UNKNOWN = -1
"""The key of a name that the dataset has never seen."""

Entries = NDArray[np.void]
"""Interactions as they are stored, with keys for the user and the item. An event's `type` is its role, and
its `session` a hash, or 0 for none."""
ENTRY = np.dtype(
    [("user", "i4"), ("item", "i4"), ("value", "f8"), ("time", "i8"), ("type", "u1"), ("session", "i4")],
    align=True,
)


def summed(entries: Entries) -> Entries:
    """One entry for each user and item: the rating, or the sum of the events."""
    if not entries["type"].any():
        return entries
    pairs = entries["user"].astype(np.int64) << 32 | entries["item"]
    _, first, pair = np.unique(pairs, return_index=True, return_inverse=True)
    totals = entries[first]
    totals["value"] = np.bincount(pair, entries["value"])
    return totals
