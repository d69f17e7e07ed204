"""Scorers that are the same for everyone: the popular, trending, top-rated and well-liked items."""

import numpy as np

from rankwise.models.popularity import stepped
from rankwise.serving.context import Context
from rankwise.serving.items import ItemIndex
from rankwise.serving.scorers import Linear


def popular(context: Context) -> Linear:
    """The number of raters."""
    return Linear(context.items.users(rated=True).astype(np.float32))


def trending(context: Context, days: float | None = None) -> Linear:
    """The users who took the item up lately, fading with age, or exactly those of the last `days`."""
    items = context.items
    served = context.served
    width = len(items.positions)
    if days is not None:
        scores = stepped(context.require_model().periods.users_within(days, width), items.step)
    elif served and served.tail.has_dates:
        scores = served.tail.trending(width, items.step)
    else:
        return popular(context)
    if items.step:
        scores = scores * (items.users() > 0)
    return Linear(scores.astype(np.float32))


def top_rated(context: Context) -> Linear:
    """The mean rating, shrunk so that a few votes cannot win."""
    context.require_ratings()
    usual = context.items.popularity
    assured = usual.assured_means()
    return Linear(
        np.append(assured, assured.min(initial=usual.mean))[context.items.rated_rows].astype(np.float32)
    )


def well_liked(items: ItemIndex) -> Linear:
    """For a user of whom nothing is known: how many like the item, discounted by how many do not."""
    likes = items.popularity.likes**2 / np.maximum(items.popularity.support, 1)
    relative = likes / max(likes.max(initial=0), 1)
    return Linear(items.blended(relative.astype(np.float32), rated=True))
