"""Which of a user's ratings of an item counts: the one with the later timestamp, then the later arrival."""

import numpy as np
from numpy.typing import NDArray

ROW = np.dtype([("user_key", "i4"), ("item_key", "i4"), ("timestamp", "i8"), ("rating", "f8")])


def rating_rows(
    user_keys: NDArray[np.int32],
    item_keys: NDArray[np.int32],
    timestamps: NDArray[np.int64],
    ratings: NDArray[np.float64],
) -> NDArray[np.void]:
    """These columns as an array of ROW."""
    rows = np.empty(len(ratings), ROW)
    rows["user_key"] = user_keys
    rows["item_key"] = item_keys
    rows["timestamp"] = timestamps
    rows["rating"] = ratings
    return rows


def last_of_each(
    rows: NDArray[np.void], stamped: NDArray[np.bool_]
) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
    """The winner among each pair's rows, in key order, and whether it had a stamped row among them.

    `rows` are in order of arrival. One that is `stamped` with the server's time beats all that came before.
    """
    pairs = rows["user_key"].astype(np.int64) << 32 | rows["item_key"]
    order = np.argsort(pairs)
    if np.diff(pairs[order]).all():  # No pair repeats, as is usual, so the slower sort is not needed.
        return order, stamped[order]
    arrival = np.argsort(pairs, kind="stable")
    order = arrival[np.lexsort((rows["timestamp"][arrival], np.cumsum(stamped[arrival]), pairs[arrival]))]
    winners = order.compress(np.append(np.diff(pairs[order]) != 0, True))
    return winners, np.isin(pairs[winners], pairs[stamped])
