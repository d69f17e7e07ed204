"""Scorers that are the same for everyone: the popular, trending, top-rated and well-liked items."""

import numpy as np

from rankwise.serving.context import Context
from rankwise.serving.items import ItemIndex
from rankwise.serving.scorers import Linear


def popular(context: Context) -> Linear:
    """The number of raters."""
    return Linear(context.items.shown_counts(context.items.popularity.support))


def trending(context: Context, days: float | None = None) -> Linear:
    """The users who took the item up lately, fading with age, or exactly those of the last `days`."""
    served = context.served
    if days is not None:
        return Linear(context.items.shown_counts(context.require_model().users_within(days)))
    if served and served.model.chart:
        return Linear(context.items.shown_counts(served.model.chart.scores))
    return popular(context)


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
