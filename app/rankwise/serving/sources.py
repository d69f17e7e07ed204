"""Picks the items that a page's `because` rows are about."""

import numpy as np

from rankwise.data.events import is_taken
from rankwise.data.interactions import Type
from rankwise.models.popularity import liked
from rankwise.serving.context import Context


def recent_likes(context: Context, user: int) -> list[int]:
    """The positions of the items that a user bought and kept or rated well, latest first, and then those that
    they only viewed or put in their cart. Among those of one visit, the best rated lead, and then those with
    most users."""
    items = context.items
    whole = context.history(user)
    history = context.net_history(user)

    rated = history.types == Type.RATING
    rated_well = rated & liked(history.values, items.popularity.like_threshold)
    is_like = rated_well | (history.types == Type.PURCHASE)
    taken = np.zeros(len(items.rows), bool)
    taken[whole.items[is_taken(whole.types)]] = True

    offered = items.eligible(catalogue_only=context.catalogue_only)
    offered[context.hated(user)] = False
    offered[history.items[rated & ~rated_well]] = False

    usable = np.flatnonzero((is_like | ~taken.take(history.items)) & offered.take(history.items))
    positions = history.items.take(usable)
    support = items.padded(items.support).take(positions)
    stars = (history.values * rated).take(usable)
    order = np.lexsort((support, stars, history.times.take(usable), is_like.take(usable)))
    return list(dict.fromkeys(positions.take(order[::-1]).tolist()))
