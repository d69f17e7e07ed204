"""Cosine neighbours, and the report on what their rank costs."""

from dataclasses import replace
from functools import partial

import numpy as np

from rankwise.data.interactions import ABSENT
from rankwise.services import visitors
from rankwise.services.call import Call
from rankwise.services.neighbor_options import ItemNeighborOptions, NeighborOptions, PrecisionQuery
from rankwise.services.quick import is_small
from rankwise.serving.neighbors import NeighborList, item_neighbors, user_neighbors
from rankwise.serving.ranks import PrecisionReport, precision_report
from rankwise.store import interactions, keys, schema, users


async def list_user_neighbors(call: Call, dataset: str, user: str, query: NeighborOptions) -> NeighborList:
    """The users with the highest cosine to this one, in the reduced space."""
    context = await call.context(dataset, [user], with_removed=True, live=False)
    asked = query.for_model(context, "users")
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
    served = context.require_model()
    asked = query.for_model(context, "items")
    if (key := context.item_keys([item]).item()) == keys.UNKNOWN:
        raise keys.never_seen(schema.items, item)
    position, raters = context.items.positions.rows_by_key.item(key), None
    if context.items.rated_rows.item(position) == ABSENT:
        raters = await call.read(
            lambda c: interactions.of_item_since(c, context.dataset, key, served.revision)
        )
    if query.filter:
        await call.run(partial(query.check, context.items.catalogue.attributes, has_source=True))
    pending = partial(item_neighbors, context, position, raters, asked, query.item_filter)
    if ("items", asked.rank) in served.searches and not query.filter and is_small(context, query.work):
        return await call.runtime.scoring.submit(pending())
    return await call.run(lambda: pending().make())


async def report_precision(call: Call, dataset: str, query: PrecisionQuery) -> PrecisionReport:
    """What each rank costs: how much of the cosine ranking survives the reduction."""
    context = await call.context(dataset, live=False)
    report = partial(precision_report, context.require_model(), context.settings)
    return await call.run(partial(report, query.axis, query.ranks, query.target, query.epsilon))
