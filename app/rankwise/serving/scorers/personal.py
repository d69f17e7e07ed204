"""The scorers that `rank_by` chooses among, and the predicted ratings that a list shows."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT, Index, Type
from rankwise.serving.context import Context
from rankwise.serving.items import Positions
from rankwise.serving.scorers import Attribution, Candidates, Scorer, charts
from rankwise.serving.scorers.nearest import similar_items, similar_users
from rankwise.serving.scorers.relevance import relevance

RankBy = Literal["relevance", "rating", "similar_users", "similar_items", "trending"]


class Rating:
    """The predicted rating. In a group, a member's own rating comes first."""

    def __init__(self, context: Context, user: int, *, own_first: bool = False) -> None:
        context.require_ratings()
        self._context, self._user, self._own_first = context, user, own_first
        self.basis, lowest = context.basis(user, "mean"), context.bounds[0]
        self.least_score = min(lowest if np.isfinite(lowest) else context.items.popularity.lowest, 0.0)

    def candidates(self, eligible: NDArray[np.bool_], count: int) -> Candidates:
        """Every eligible item."""
        positions = np.flatnonzero(eligible).astype(np.int32)
        return Candidates(
            positions, shown_ratings(self._context, self._user, positions, own_first=self._own_first)
        )

    def attribute(self, positions: Positions) -> Attribution:
        """The shares of the affinity, since a rating is no sum over the user's items."""
        return relevance(self._context, self._user).attribute(positions)


def shown_ratings(
    context: Context, user: int, positions: Positions, *, own_first: bool
) -> NDArray[np.float64]:
    """A user's predicted ratings, clipped as answers are, or with `own_first` their own where they gave
    one."""
    lowest, highest = context.bounds
    ratings = np.minimum(np.maximum(context.moments(user, positions)[0], lowest), highest)
    if own_first:
        entries = context.entries
        own = entries[(entries["user"] == user) & (entries["type"] == Type.RATING)]
        at = Index.of(context.items.positions.keys[positions]).rows(own["item"])
        ratings[at[at != ABSENT]] = own["value"][at != ABSENT]
    return ratings


PERSONAL: dict[RankBy, Callable[[Context, int], Scorer]] = {
    "relevance": relevance,
    "rating": Rating,
    "similar_users": similar_users,
    "similar_items": similar_items,
    "trending": lambda context, _user: charts.trending(context),
}
