"""Scores every user for one item: how much they have lately taken up, and how close that is to the item."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import is_hated
from rankwise.data.interactions import NO_HISTORY, Interactions, Type
from rankwise.linalg.jit import OutVector, Vector, kernel
from rankwise.linalg.shards import entry_shards, map_shards
from rankwise.models.lists.model import ListModel
from rankwise.models.lists.tail_arrays import Rows
from rankwise.models.lists.trend import AGES, age_step
from rankwise.models.lists.type_weights import by_type
from rankwise.timestamps import UNDATED

# The age at which one of a user's items counts half.
HALF_LIFE = 0.4
# What any item counts for, beside a closeness that averages 1.
ACTIVITY = 0.5
# Viewing the item itself, or having it in the cart, counts this many times its closeness to itself.
OWN_GAIN = 10
# Weights are kept as whole numbers up to this, to take one byte for each entry of the log.
LEVELS = 255

_FADES = (LEVELS * 0.5 ** (AGES / HALF_LIFE)).astype(np.float32)
_VIEW = int(Type.VIEW)
_CART = int(Type.CART)


class Prospects:
    """For item j, user u scores Σ_i w_ui (ACTIVITY + c_ij² / mean c_j²) over their distinct items i.

    c is the cosine of the two items' audiences, or 0 if that is negative. w is the worth of the user's best
    entry on i, faded by the age of their first, and is 0 for an item that they hate.
    """

    def __init__(self, lists: ListModel, log: Interactions) -> None:
        """`log` is the whole fitted one. This reads all of it."""
        self._lists = lists
        self._log = log
        self._types = NO_HISTORY.types if log.types is None else log.types
        self._worths = by_type(lists.normalizer.type_weights)
        self._weights = np.zeros(len(log.items), np.uint8)

        times = log.times if log.times is not None and lists.trend.ordered else NO_HISTORY.times
        columns = log.starts, log.items, log.values, times, self._types
        rules = self._worths, lists.normalizer.hated_below, lists.trend.times
        map_shards(partial(_weigh, *columns, *rules, self._weights), entry_shards(log.starts))

    def gains(self, cosines: NDArray[np.float32], position: int) -> NDArray[np.float32]:
        """By position: what having an item adds to a user's score, given its cosine to the item at
        `position`."""
        support = self._lists.support
        closeness = np.maximum(cosines, 0) ** 2
        closeness[position] = OWN_GAIN
        others = support * (np.arange(len(support)) != position)
        mean = closeness[: len(support)] @ others / max(others.sum(), 1)
        return np.asarray(ACTIVITY + closeness / (mean or 1), np.float32)

    def fitted_scores(self, gains: NDArray[np.float32], position: int) -> NDArray[np.float32]:
        """The score of each of the model's users, or −∞ for one who has taken the item or has no entries."""
        log = self._log
        if len(gains) < log.width:
            raise ValueError("expected a gain for each item")
        scores = np.empty(log.height, np.float32)
        task = partial(_score, log.starts, log.items, self._types, self._weights, gains, position, scores)
        map_shards(task, entry_shards(log.starts))
        return scores

    def fresh_scores(
        self, gains: NDArray[np.float32], rows: Rows
    ) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
        """The users of the tail's `rows` who have taken up more items since the fit, and what that adds."""
        rows = rows[rows["fresh"] & (rows["seen_at"] == UNDATED) & (rows["item"] < len(gains))]
        hated = is_hated(rows["value"], rows["type"], self._lists.normalizer.hated_below)
        added = self._worths[rows["type"]] * gains[rows["item"]] * ~hated

        pairs, pair_of_row = np.unique(
            rows["user"].astype(np.int64) << 32 | rows["item"], return_inverse=True
        )
        by_pair = np.zeros(len(pairs), np.float32)
        np.maximum.at(by_pair, pair_of_row, added)
        users, user_of_pair = np.unique(pairs >> 32, return_inverse=True)
        return users.astype(np.int32), np.bincount(user_of_pair, by_pair).astype(np.float64)


@kernel
def _weigh(
    starts: Vector[np.int64],
    items: Vector[np.int32],
    values: Vector[np.float32],
    times: Vector[np.int64],
    types: Vector[np.uint8],
    worths: Vector[np.float32],
    hated_below: float,
    age_times: Vector[np.int64],
    weights: OutVector[np.uint8],
    first: int,
    stop: int,
) -> None:
    """Write w at each user's first entry on an item. With no `times` nothing fades, and with no `types` every
    entry is a rating."""
    for user in range(first, stop):
        entry = starts[user]
        while entry < starts[user + 1]:
            earliest = entry
            worth = np.float32(0)
            hated = False
            while entry < starts[user + 1] and items[entry] == items[earliest]:
                kind = types[entry] if len(types) else np.uint8(0)
                worth = max(worth, worths[kind])
                hated |= is_hated(values[entry], kind, hated_below)
                entry += 1
            fade = _FADES[age_step(age_times, times[earliest])] if len(times) else _FADES[-1]
            weights[earliest] = 0 if hated else round(min(worth, 1) * fade)


@kernel
def _score(
    starts: Vector[np.int64],
    items: Vector[np.int32],
    types: Vector[np.uint8],
    weights: Vector[np.uint8],
    gains: Vector[np.float32],
    target: int,
    scores: OutVector[np.float32],
    first: int,
    stop: int,
) -> None:
    for user in range(first, stop):
        total = np.float32(0)
        ruled_out = starts[user] == starts[user + 1]
        for entry in range(np.uint64(starts[user]), np.uint64(starts[user + 1])):
            total += np.float32(weights[entry]) * gains[np.uint32(items[entry])]
            if items[entry] == target:
                ruled_out |= not len(types) or not _VIEW <= types[entry] <= _CART
        scores[user] = -np.inf if ruled_out else total / LEVELS
