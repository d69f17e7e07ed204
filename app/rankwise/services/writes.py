"""The way of every request that writes or deletes ratings and events. A browser token's limits are applied
here, so that no route has to remember them."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

from rankwise.errors import NotFound
from rankwise.services import tokens, visitors
from rankwise.services.call import Call, Visitor
from rankwise.store import datasets
from rankwise.store.database import Connection
from rankwise.store.datasets import Dataset
from rankwise.store.token_rules import TokenRules
from rankwise.store.writes import EventBatch, WriteBatch, Written

Deletion = Callable[[Connection, Dataset, str, str, TokenRules | None], None]
"""Deletes from a locked dataset what a user has under an id, as far as a token may."""


async def write(call: Call, dataset: str, batch: WriteBatch) -> Written:
    """Store one request's ratings or events."""
    if call.visitor:
        context = await call.context(dataset, live=False)
        await call.run(partial(visitors.check_write, call.visitor, context, batch))
        batch.token = _rules_of(call.visitor)
    if any(batch.recommendation_ids) and not isinstance(batch, EventBatch):
        with suppress(NotFound):
            served = (await call.context(dataset, live=False)).served
            if served:
                batch.hated_below = served.model.lists.normalizer.hated_below
    return await call.runtime.write(dataset, batch)


def delete(call: Call, dataset: str, user: str, id: str, deletion: Deletion) -> None:
    """Delete some of a user's ratings or events. `id` is that of an item or an event, as `deletion` needs."""
    token = None
    if call.visitor:
        visitors.check_request(call.visitor, [user])
        token = _rules_of(call.visitor)
    with call.database.write() as connection:
        locked = datasets.get(connection, dataset, lock=True)
        if token:
            token.check_valid(connection, locked)
        deletion(connection, locked, user, id, token)


def _rules_of(visitor: Visitor) -> TokenRules:
    return TokenRules(visitor.roles, partial(tokens.check_still_valid, visitor=visitor))
