"""Picks the items that a page's `because` rows are about."""

import numpy as np

from rankwise.data.events import is_taken
from rankwise.data.interactions import Type
from rankwise.models.popularity import liked
from rankwise.serving.context import Context
from rankwise.serving.items import Positions


def recent_likes(context: Context, user: int) -> Positions:
    """The items that a user bought and kept or rated well, latest first, and then those that they only viewed
    or put in their cart. Among those of one visit, the best rated lead, and then those with most users."""
    items = context.items
    whole = context.history(user)
    history = context.net_history(user)

    rated = history.types == Type.RATING
    rated_well = rated & liked(history.values, items.popularity.like_threshold)
    is_like = rated_well | (history.types == Type.PURCHASE)
    only_viewed = ~np.isin(history.items, whole.items[is_taken(whole.types)])

    offered = items.eligible(catalogue_only=context.catalogue_only)
    offered[context.hated(user)] = False
    offered[history.items[rated & ~rated_well]] = False

    support = items.padded(items.support)[history.items]
    order = np.lexsort((support, history.values * rated, history.times, is_like))[::-1]
    order = order[((is_like | only_viewed) & offered[history.items])[order]]
    _, firsts = np.unique(history.items[order], return_index=True)
    latest_first: Positions = history.items[order[np.sort(firsts)]]
    return latest_first
