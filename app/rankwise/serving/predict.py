"""Predicted ratings for pairs of users and items."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypedDict

from rankwise.data.interactions import ABSENT, Type
from rankwise.serving.context import Basis, Context


class Prediction(TypedDict):  # half the cost of a dataclass, ten thousand times over
    """What one user would think of one item."""

    user: str | None
    """Null for a guest."""
    item: str
    title: str | None
    rating: float
    """The model's value, even where the user has rated the item."""
    low: float | None
    """`low` to `high` is an 80% interval, or null where there is too little data to estimate one."""
    high: float | None
    observed: float | None
    """The user's own rating, if there is one."""
    basis: Basis


def predict(
    context: Context, names: Sequence[str | None], users: NDArray[np.int32], items: Sequence[str]
) -> tuple[list[Prediction], list[int]]:
    """A prediction for each of `users` and the item beside it. `names` are those of the context's users.

    Also returns the pairs whose `observed` rating the model may have rounded, for SQL to give exactly.
    """
    context.require_ratings()
    keys = context.item_keys(items)
    rows = context.items.rated_rows_of(keys)
    if context.served and (model := context.served.model.ratings):
        factors, factor_rows = context.user_factors()
        ratings, lows, highs = model.imputer.predict(factors, factor_rows.take(users), rows, context.bounds)
    else:
        ratings, lows, highs = context.items.popularity.means(rows).clip(*context.bounds), None, None
    bases: list[Basis] = ["model"] * len(names)
    for user in np.flatnonzero(~context.are_fitted()).tolist():
        bases[user] = context.basis(user, "mean")
    observed, rounded = _observed(context, users, keys)
    predictions: list[Prediction] = [
        {
            "user": names[user],
            "item": item,
            "title": title,
            "rating": rating,
            "low": low,
            "high": high,
            "observed": own,
            "basis": "mean" if row == ABSENT else bases[user],
        }
        for user, item, title, rating, low, high, own, row in zip(
            users.tolist(),
            items,
            context.items.catalogue.titles_shown(keys),
            ratings.tolist(),
            repeat(None) if lows is None else lows.tolist(),
            repeat(None) if highs is None else highs.tolist(),
            observed,
            rows.tolist(),
            strict=False,
        )
    ]
    return predictions, rounded


def unrated_keys(context: Context, after: int, limit: int) -> list[int]:
    """The keys of the next items after `after` that the context's one user has not rated."""
    items = context.items
    unrated = items.eligible(catalogue_only=context.catalogue_only)
    own = context.history(0)
    unrated[own.items[own.types == Type.RATING]] = False
    keys = np.flatnonzero(items.catalogue.mask(items.positions.keys[unrated]))
    return list(keys[keys > after][:limit].tolist())


def _observed(
    context: Context, users: NDArray[np.int32], keys: NDArray[np.int32]
) -> tuple[list[float | None], list[int]]:
    observed: list[float | None] = [None] * len(keys)
    if len(context.entries):
        observed = list(map(context.observed().get, zip(users.tolist(), keys.tolist(), strict=True)))
    if not context.served:
        return observed, []
    data = context.served.model.data
    held = data.interactions.ratings_at(context.user_rows.take(users), data.items.rows(keys))
    for pair, rating in held:
        observed[pair] = rating
    return observed, [pair for pair, _ in held] if data.rounded else []
