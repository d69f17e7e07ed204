"""Cosine neighbours, and the report on what their rank costs."""

from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field, PositiveInt, field_validator

from rankwise.data.interactions import ABSENT
from rankwise.limits import MAX_BATCH
from rankwise.models.neighbors.svd import Axis
from rankwise.schemas import Schema
from rankwise.services import visitors
from rankwise.services.call import Call
from rankwise.services.list_options import Filtered
from rankwise.services.paging import Paged
from rankwise.services.quick import is_small
from rankwise.serving.context import Context
from rankwise.serving.neighbors import NeighborList, NeighborQuery, item_neighbors, user_neighbors
from rankwise.serving.ranks import PrecisionReport, neighbor_rank, precision_report
from rankwise.store import interactions, keys, schema, users


class NeighborOptions(Paged):
    """The options of a list of neighbours."""

    rank: int | None = Field(default=None, ge=1, description="The default is the dataset's `neighbor_rank`.")
    min_support: int | None = Field(
        default=None,
        ge=1,
        lt=2**31,
        description="Ratings that a neighbour needs: 5, or more beside a hit and fewer in a small table.",
    )


class ItemNeighborOptions(NeighborOptions, Filtered):
    """The options of a list of an item's neighbours."""


class PrecisionQuery(Schema):
    """What a rank report should cover."""

    axis: Axis = "users"
    ranks: list[PositiveInt] = Field(
        default=[], max_length=MAX_BATCH, description="Such as `2,16,500`. The default is 1 to `max_rank`."
    )
    target: float | None = Field(default=None, gt=0, le=1, description="The default is `target_precision`.")
    epsilon: float | None = Field(
        default=None,
        ge=1e-6,
        lt=1,
        description="Also give the Johnson–Lindenstrauss dimension for this error.",
    )

    @field_validator("ranks", mode="before")
    @classmethod
    def _split_commas(cls, values: list[str]) -> list[str]:
        return [rank for value in values for rank in value.split(",")]


async def list_user_neighbors(call: Call, dataset: str, user: str, query: NeighborOptions) -> NeighborList:
    """The users with the highest cosine to this one, in the reduced space."""
    context = await call.context(dataset, [user], with_removed=True, live=False)
    asked = _query(context, "users", query)
    if context.user_keys[0] == keys.UNKNOWN:
        raise keys.never_seen(schema.users, user)
    answer, found = await call.run(partial(user_neighbors, context, asked))
    names = await call.read(lambda c: users.names_of(c, context.dataset, np.array(found, np.int32)))
    answer.neighbors = [
        replace(each, id=name) for each, name in zip(answer.neighbors, names, strict=True) if name
    ]
    return answer


async def list_item_neighbors(
    call: Call, dataset: str, item: str, query: ItemNeighborOptions
) -> NeighborList:
    """The items with the highest cosine to this one, in the reduced space."""
    if call.visitor:
        visitors.check_request(call.visitor, items=query.page_size)
        query.refuse_private()
    context = await call.context(dataset, live=False)
    served, asked = context.require_model(), _query(context, "items", query)
    if (key := context.item_keys([item]).item()) == keys.UNKNOWN:
        raise keys.never_seen(schema.items, item)
    position, raters = context.items.positions.rows_by_key.item(key), None
    if context.items.rated_rows.item(position) == ABSENT:
        raters = await call.read(
            lambda c: interactions.of_item_since(c, context.dataset, key, served.revision)
        )
    if query.filter:
        await call.run(partial(query.check, context.items.catalogue.attributes, has_source=True))
    quick = ("items", asked.rank) in served.searches and not query.filter and is_small(context, query.work)
    return await call.run(
        partial(item_neighbors, context, position, raters, asked, query.item_filter), quick=quick
    )


async def report_precision(call: Call, dataset: str, query: PrecisionQuery) -> PrecisionReport:
    """What each rank costs: how much of the cosine ranking survives the reduction."""
    context = await call.context(dataset, live=False)
    served, target = context.require_model(), query.target or context.settings.target_precision
    return await call.run(partial(precision_report, served, query.axis, query.ranks, target, query.epsilon))


def _query(context: Context, axis: Axis, options: NeighborOptions) -> NeighborQuery:
    rank = neighbor_rank(context.require_model().model, context.settings, axis, options.rank)
    return NeighborQuery(options.page_size, options.cursor, rank, options.min_support)
