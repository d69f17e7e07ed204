"""Scorers by cosine in the reduced space: neighbours, and the lists that rest on them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import numpy as np
import scipy
from numpy.typing import NDArray

from rankwise.data.interactions import ABSENT
from rankwise.linalg.quantized import WORK_PER_ROW
from rankwise.linalg.svd import reciprocals
from rankwise.models.neighbors.svd import CosineSearch, design_values
from rankwise.models.popularity import default_min_support, liked, trust
from rankwise.serving.catalogue import NO_KEYS
from rankwise.serving.context import Basis, Context
from rankwise.serving.items import Positions
from rankwise.serving.ranks import neighbor_rank
from rankwise.serving.scorers import (
    Attribution,
    BatchScorer,
    Candidates,
    Linear,
    Scored,
    Scores,
    Search,
    Wanted,
)
from rankwise.serving.scorers.charts import well_liked

NEIGHBORS_ASKED = 50


class Nearest(BatchScorer):
    """The cosine to a vector, among users or among items, by exact search. A zero vector is nobody's
    neighbour."""

    basis: Basis = "model"
    least_score = -1.0
    searched: CosineSearch

    def __init__(self, search: CosineSearch, vector: NDArray[np.float32]) -> None:
        self.searched = search
        self.vector = vector

    @classmethod
    def to_user(cls, context: Context, user: int, rank: int | None) -> "Nearest":
        """The search for the users like one of the context's, whose positions are the model's rows."""
        served, (items, values) = context.require_model(), context.feedback(user).totals()
        design = design_values(values, events=context.events)
        search = served.search("users", neighbor_rank(served.model, context.settings, "users", rank))
        return cls(search, served.model.space.project_user(items, design))

    @classmethod
    def search_for(cls, scorers: Sequence[Self], wanted: Sequence[Wanted]) -> Search:
        """The search for each vector's nearest."""
        return _NearestSearch(scorers, wanted)

    def attribute(self, positions: Positions) -> Attribution:
        """None: a cosine is not personal."""
        return Attribution(np.zeros(len(positions)), NO_KEYS, np.zeros((len(positions), 0)))


class _NearestSearch:
    """Finds the nearest of several vectors in one space."""

    def __init__(self, scorers: Sequence[Nearest], wanted: Sequence[Wanted]) -> None:
        search = scorers[0].searched
        width = len(search.vectors)
        self.work = WORK_PER_ROW * width * len(scorers)
        self._scorers = scorers
        vectors = np.array([each.vector for each in scorers])
        eligible = np.array([each.eligible[:width] for each in wanted])
        self._nearest = partial(search.nearest, vectors, eligible, max(each.at_least for each in wanted))

    def run(self) -> None:
        self._rows, self._cosines = self._nearest()

    def scorers(self) -> list[Scored]:
        lengths = (self._cosines > -np.inf).sum(axis=1).tolist()
        return [
            Scored(scorer, Candidates(self._rows[at, :length], self._cosines[at, :length]))
            for at, (scorer, length) in enumerate(zip(self._scorers, lengths, strict=True))
        ]


def other_users(context: Context, user: int, min_support: int) -> NDArray[np.bool_]:
    """Which of the model's users may be a neighbour of one of the context's."""
    served = context.require_model()
    eligible = served.user_support >= min_support
    passed = served.model.data.users.rows(np.append(context.removed_users, context.user_keys[user]))
    eligible[passed[(passed != ABSENT) & (passed < len(eligible))]] = False
    return eligible


def similar_items(context: Context, user: int) -> Linear:
    """The mean cosine to the items that the user liked, discounted where few have rated the item."""
    items, values = context.feedback(user, with_cold=True).totals()
    sources = items[
        liked(values, context.items.popularity.like_threshold) & context.items.are_placed(items, rated=True)
    ]
    if not len(sources):
        return well_liked(context.items)
    model = context.require_model().model
    vectors = model.space.item_vectors[:, : neighbor_rank(model, context.settings, "items", None)]
    units = reciprocals(np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64)))
    weights = units * trust(context.items.popularity.support)
    directions = context.items.vectors(sources, lambda rows: vectors[rows] * units[rows, None], rated=True)
    queries = (directions / len(sources)).astype(np.float32)
    scores = (weights * (vectors @ queries.sum(axis=0))).astype(np.float32)
    return _personal(
        context, user, scores, sources, lambda rows: weights[rows, None] * (vectors[rows] @ queries.T)
    )


def similar_users(context: Context, user: int) -> Linear:
    """The share of the nearest users who liked the item, each weighted by their cosine."""
    items, values = context.feedback(user).totals()
    if not len(items):
        return well_liked(context.items)
    served = context.require_model()
    model, nearest = served.model, Nearest.to_user(context, user, None)
    eligible = other_users(context, user, default_min_support(served.user_support))
    rows, cosines = nearest.candidates(eligible, NEIGHBORS_ASKED)
    if not len(rows := rows[cosines > 0]):
        return well_liked(context.items)
    # A cosine is linear in the user's own row, which gives each of their items its exact part in it.
    rank, design = nearest.searched.rank, design_values(values, events=context.events)
    others = model.space.user_vectors[rows, :rank].astype(np.float64)
    own = model.space.item_vectors[items, :rank] * reciprocals(model.space.values[:rank])
    parts = (others / np.linalg.norm(others, axis=1, keepdims=True)) @ (own.T * design)
    parts /= parts.sum()
    theirs = served.table(rows)
    likes = liked(theirs.values, model.popularity.like_threshold) & context.plausible(theirs.values)
    likers, columns = theirs.entry_rows()[likes], theirs.columns[likes]
    votes = scipy.sparse.csr_array(
        (np.ones(len(columns)), (columns, likers)), shape=(theirs.width, len(rows))
    )
    scores = (votes @ parts.sum(axis=1)).astype(np.float32)
    return _personal(context, user, scores, items, lambda targets: votes[targets] @ parts)


def _personal(
    context: Context,
    user: int,
    by_row: NDArray[np.float32],
    sources: Positions,
    shares: Callable[[NDArray[np.int32]], Scores],
) -> Linear:
    """Scores and shares of the model's items, extended to the cold ones."""
    items = context.items
    scores = items.blended(by_row, rated=True)
    return Linear(
        scores, context.basis(user, "fold_in"), sources, partial(items.vectors, of_rows=shares, rated=True)
    )
