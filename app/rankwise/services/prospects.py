"""The users to tell about an item: those who are likeliest to take it, and have not."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import is_taken
from rankwise.linalg.topk import top_k
from rankwise.loading.context import StoredContext
from rankwise.schemas import Answer
from rankwise.services.call import Call
from rankwise.services.paging import Paged
from rankwise.serving.cursors import cursor_after, shown_keys
from rankwise.serving.prospects import user_scores
from rankwise.store import interactions, keys, schema, users
from rankwise.store.database import Database


class Prospect(Answer):
    """A user who may take an item."""

    user: str
    score: float


class ProspectList(Answer):
    """A page of users, the likeliest first."""

    users: list[Prospect]
    model_version: int | None
    next_cursor: str | None


async def list_item_users(call: Call, dataset: str, item: str, query: Paged) -> ProspectList:
    """The users who are likeliest to take an item, of those who have not."""
    shown = shown_keys(query.cursor)
    context = await call.context(dataset)
    item_key = context.item_keys([item]).item()
    if item_key == keys.UNKNOWN:
        raise keys.never_seen(schema.items, item)
    return await call.run(partial(_page, call.database, context, item_key, shown, query.page_size))


def _page(
    database: Database, context: StoredContext, item_key: int, shown: list[int], limit: int
) -> ProspectList:
    """Only SQL knows for sure who may be listed, so the best users are checked there until the page is
    full."""
    position = context.items.positions.rows_by_key.item(item_key)
    scores = user_scores(context.require_model(), context.items, position, context.dataset.next_user_key)
    scores[[key for key in shown if key < len(scores)]] = -np.inf

    found: list[tuple[int, Prospect]] = []
    count = limit + 1
    while len(found) <= limit:
        best = top_k(scores, count)
        if not len(best):
            break
        names = _names_to_list(database, context, item_key, best)
        found += [(key, Prospect(name, scores.item(key))) for key, name in names.items()]
        scores[best] = -np.inf
        count *= 2

    page = dict(found[:limit])
    cursor = cursor_after([*shown, *page]) if len(found) > limit else None
    return ProspectList(list(page.values()), context.model_version, cursor)


def _names_to_list(
    database: Database, context: StoredContext, item_key: int, user_keys: NDArray[np.int32]
) -> dict[int, str]:
    """The names of some users, in order, but for guests, those erased or excluded, and those who have taken
    the item since the fit."""
    dataset = context.dataset
    since = interactions.read(database, dataset, np.sort(user_keys), context.require_model().revision)
    on_item = since[since["item"] == item_key]
    takers = set(on_item["user"][is_taken(on_item["type"].copy())].tolist())
    with database.read() as connection:
        names = users.names_of(connection, dataset, user_keys)
    return {
        key: name for key, name in zip(user_keys.tolist(), names, strict=True) if name and key not in takers
    }
