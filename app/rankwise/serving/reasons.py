"""Says why each item is on a list, in terms that are fit to show to its user."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import is_taken
from rankwise.schemas import Answer
from rankwise.serving.context import Context
from rankwise.serving.items import Positions
from rankwise.serving.scorers import Scorer

ReasonKind = Literal["history", "viewed", "trending", "content"]

REASONS_NAMED = 5
# The user's items led to an entry if they gave this share of its affinity.
MIN_PERSONAL_SHARE = 0.4
# One of them is named if it gave this share of the most that any did, and that share of the affinity.
MIN_SHARE_OF_LARGEST = 0.15
MIN_SHARE_OF_AFFINITY = 0.01
# With fewer users than this, an item that stands for a blend is no trend.
MIN_TRENDING_USERS = 3
_EXPLAINED_PER_PASS = 100


class Reason(Answer):
    """One of the user's own items, and its part in a listed item's affinity."""

    item: str
    title: str | None
    share: float
    rating: float | None
    """The user's rating of it, if any, or their events' summed weight. For a group, the members' mean."""


class Explanation(NamedTuple):
    """Why one item is listed."""

    reason: ReasonKind
    affinity: float
    because: list[Reason]


def explain(
    context: Context, users: Sequence[int], scorer: Scorer, positions: Positions
) -> list[Explanation]:
    """An explanation for each item. Hidden items are never named."""
    items = context.items
    catalogue = items.catalogue
    available = catalogue.available()
    own_ratings = _own_ratings(context, users)
    viewed = _only_viewed(context, users)
    from_content = items.content_shares > 0.5
    barely_taken = items.users() < MIN_TRENDING_USERS

    explanations = []
    for start in range(0, len(positions), _EXPLAINED_PER_PASS):
        targets = positions[start : start + _EXPLAINED_PER_PASS]
        affinities, sources, all_shares = scorer.attribute(targets)
        keys = items.positions.keys[sources]
        for target, affinity, shares in zip(targets.tolist(), affinities.tolist(), all_shares, strict=True):
            personal = shares.sum() > 0 and shares.sum() >= MIN_PERSONAL_SHARE * affinity
            reason: ReasonKind = "history" if personal else "trending"
            if viewed[target]:
                reason = "viewed"
            elif from_content[target] and (personal or barely_taken[target]):
                reason = "content"

            of_others = shares * (sources != target)
            least = max(
                MIN_SHARE_OF_LARGEST * of_others.max(initial=0), MIN_SHARE_OF_AFFINITY * abs(affinity)
            )
            because = [
                Reason(catalogue.names[key], catalogue.titles[key], share, own_ratings.get(key))
                for key, share in _largest(keys, of_others * available[keys], least)
                if personal and reason != "viewed"
            ]
            explanations.append(Explanation(reason, affinity, because))
    return explanations


def _largest(keys: NDArray[np.int32], shares: NDArray[np.floating], least: float) -> list[tuple[int, float]]:
    """The keys and shares of the few largest that are above `least`."""
    order = np.argsort(-shares, kind="stable")[:REASONS_NAMED]
    order = order[shares[order] > least]
    return list(zip(keys[order].tolist(), shares[order].tolist(), strict=True))


def _only_viewed(context: Context, users: Sequence[int]) -> NDArray[np.bool_]:
    """By position: whether any of the users has viewed the item or put it in their cart, and none has taken
    it."""
    viewed = np.zeros(len(context.items.positions), bool)
    histories = [context.history(user) for user in users]
    for history in histories:
        viewed[history.items] = True
    for history in histories:
        viewed[history.items[is_taken(history.types)]] = False
    return viewed


def _own_ratings(context: Context, users: Sequence[int]) -> dict[int, float]:
    """The mean of the users' ratings, by item key, in the few digits that the model keeps."""
    totals = [context.feedback(user, with_cold=True).totals() for user in users]
    items = np.concatenate([own_items for own_items, _ in totals])
    values = np.concatenate([own_values for _, own_values in totals])
    positions, of_entry = np.unique(items, return_inverse=True)
    means = (np.bincount(of_entry, values) / np.bincount(of_entry)).astype(np.float32)
    keys = context.items.positions.keys[positions].tolist()
    return {key: float(str(mean)) for key, mean in zip(keys, means, strict=True)}
