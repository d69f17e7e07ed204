"""Cosine neighbours of a user or an item, in the reduced space."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankwise.data.entries import Entries
from rankwise.data.interactions import ABSENT
from rankwise.models.neighbors.svd import design_values
from rankwise.models.popularity import FULL_LIST, TRUSTED_SUPPORT, affordable_support, default_min_support
from rankwise.schemas import Answer
from rankwise.serving.batches import Pending
from rankwise.serving.catalogue import ItemFilter
from rankwise.serving.context import Context
from rankwise.serving.cursors import shown_keys
from rankwise.serving.ranks import precision_loss
from rankwise.serving.recommend import top_page
from rankwise.serving.scorers import Scorer, Wanted
from rankwise.serving.scorers.nearest import Nearest, other_users
from rankwise.serving.token_counts import STEP


@dataclass(slots=True)
class NeighborQuery:
    """Which neighbours to list."""

    limit: int
    cursor: str | None
    rank: int
    min_support: int | None


class Neighbor(Answer):
    """A user or an item near the one asked about."""

    id: str
    similarity: float
    support: int
    """The neighbour's number of ratings."""
    title: str | None = None


class NeighborList(Answer):
    """A page of neighbours, nearest first, and what their rank costs."""

    neighbors: list[Neighbor]
    rank: int
    precision_loss: float | None
    """The share of cosine comparisons that this rank gets wrong."""
    min_support: int
    model_version: int | None
    next_cursor: str | None


def user_neighbors(context: Context, query: NeighborQuery) -> tuple[NeighborList, list[int]]:
    """The users nearest to the context's one, and their keys. A model holds no names, so ids are blank."""
    served = context.require_model()
    min_support = query.min_support or default_min_support(served.user_support)
    scorer, eligible = Nearest.to_user(context, 0, query.rank), other_users(context, 0, min_support)
    page = top_page(scorer, served.model.data.users, eligible, shown_keys(query.cursor), query.limit)
    columns = zip(page.scores.tolist(), served.user_support[page.positions].tolist(), strict=True)
    found = [Neighbor("", cosine, support) for cosine, support in columns]
    loss = precision_loss(served.model, "users", query.rank)
    return NeighborList(
        found, query.rank, loss, min_support, context.model_version, page.next_cursor
    ), page.keys


def item_neighbors(
    context: Context, position: int, raters: Entries | None, query: NeighborQuery, only: ItemFilter | None
) -> Pending[NeighborList]:
    """The items nearest to the one at `position`. For a cold item, `raters` has its interactions so far."""
    served, items, shown = context.require_model(), context.items, shown_keys(query.cursor)
    support = items.popularity.support
    key = items.positions.keys.item(position)
    eligible = items.eligible([only] if only else (), key, catalogue_only=context.catalogue_only)
    offered = eligible[: len(support)]
    if raters is None:
        vector = _placed_vector(context, position)
        own = support.item(position)
    else:
        vector = _cold_vector(context, position, raters)
        own = 0
    needed = len(shown) + query.limit + 1
    asked = query.min_support or _support_beside(own, support, offered, needed, only)
    min_support = max(asked, _least_support(context))
    offered &= support >= min_support
    eligible[position] = False

    def finish(scorer: Scorer) -> NeighborList:
        page = top_page(scorer, items.positions, eligible, shown, query.limit)
        names, titles = items.catalogue.names, items.catalogue.titles
        columns = zip(page.keys, page.scores.tolist(), support.take(page.positions).tolist(), strict=True)
        found = [Neighbor(names[key], cosine, count, titles[key]) for key, cosine, count in columns]
        loss = precision_loss(served.model, "items", query.rank)
        return NeighborList(found, query.rank, loss, min_support, context.model_version, page.next_cursor)

    return Pending(Nearest(served.search("items", query.rank), vector), Wanted(eligible, needed), finish)


def _least_support(context: Context) -> int:
    """The users that an item needs for the caller to learn anything from them."""
    return STEP if context.public else 1


def _support_beside(
    own: int, support: NDArray[np.int64], offered: NDArray[np.bool_], needed: int, only: ItemFilter | None
) -> int:
    """In a reduced space, a hit lies close to any obscure item whose few raters also saw the hit. So an
    item with `own` ratings asks for twice their root, as far as its page still fills."""
    raised = affordable_support(support, offered, math.isqrt(4 * own), needed)
    if raised > TRUSTED_SUPPORT:
        return raised
    every_candidate = only is not None and only.candidates is not None
    return affordable_support(
        support, offered, TRUSTED_SUPPORT, len(offered) if every_candidate else FULL_LIST
    )


def _placed_vector(context: Context, position: int) -> NDArray[np.float32]:
    """An item's own vector, or as far as it is new, that of its blend."""
    vectors = context.require_model().model.space.item_vectors
    return np.asarray(context.items.vector(position, vectors.__getitem__, rated=True), np.float32)


def _cold_vector(context: Context, position: int, raters: Entries) -> NDArray[np.float32]:
    """From a new item's first ratings if they are enough, else from its content."""
    model = context.require_model().model
    vector = _placed_vector(context, position)
    rows = model.data.users.rows(raters["user"])
    usable = (rows != ABSENT) & (rows < len(model.space.user_vectors)) & context.plausible(raters["value"])
    if np.count_nonzero(usable) < (TRUSTED_SUPPORT if vector.any() else _least_support(context)):
        return vector
    values = design_values(raters["value"][usable].astype(np.float32), events=context.events)
    return model.space.project_item(rows[usable], values)
