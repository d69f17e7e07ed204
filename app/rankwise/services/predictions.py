"""Predicted ratings."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from pydantic import ConfigDict, Field, field_validator, model_validator, with_config
from typing_extensions import TypedDict

from rankwise.limits import MAX_BATCH
from rankwise.loading.context import StoredContext
from rankwise.schemas import Answer, Id, Ids, Schema, few_fields
from rankwise.services import visitors
from rankwise.services.call import Call
from rankwise.services.list_schemas import GuestRatings, as_sent
from rankwise.services.paging import Paged
from rankwise.services.quick import is_small
from rankwise.serving.predict import Prediction, predict, unrated_keys
from rankwise.store import interactions


class PredictionQuery(Paged):
    """The items to predict for a user."""

    item: Ids = Field(default_factory=list, description="Repeat it for several items.")


@with_config(extra="forbid")
class Pair(TypedDict):  # cheaper than a model, ten thousand times over
    """A user and an item."""

    user: Id
    item: Id


class PredictionRequest(Schema):
    """Either `pairs`, or `items` with the `ratings` of a guest."""

    model_config = ConfigDict(json_schema_extra={"examples": [{"pairs": [{"user": "E", "item": "Korean"}]}]})

    pairs: list[Pair] | None = Field(default=None, max_length=MAX_BATCH, fail_fast=True)
    items: Ids | None = None
    ratings: GuestRatings = Field(
        default_factory=list, description="Used for this request alone, and not stored."
    )

    @field_validator("pairs", mode="before")
    @classmethod
    def _few_fields_each(cls, pairs: Any) -> Any:
        for pair in pairs if isinstance(pairs, list) else ():
            if type(pair) is dict and len(pair) > 2:
                few_fields(pair)
        return pairs

    @model_validator(mode="after")
    def _pairs_or_guest(self) -> Self:
        if (self.pairs is None) == (self.items is None) or (self.pairs is not None and self.ratings):
            raise ValueError("send either `pairs`, or `items` with a guest's `ratings`")
        return self


class Predictions(Answer):
    """Predicted ratings, in the order asked."""

    predictions: list[Prediction]
    model_version: int | None
    next_cursor: str | None = None


async def predict_for_user(call: Call, dataset: str, user: str, query: PredictionQuery) -> Predictions:
    """Predicted ratings of the items named or, with none named, of all that the user has not rated."""
    if call.visitor:
        visitors.check_request(call.visitor, items=len(query.item) or query.page_size)
    context, items, next_cursor = await call.context(dataset, [user], live=False), query.item, None
    if not items:
        find = partial(unrated_keys, context, query.after(-1)[0], query.page_size + 1)
        keys, next_cursor = query.page(await call.run(find, quick=is_small(context, 1)), lambda key: [key])
        items = [context.items.catalogue.names[key] for key in keys]
    found = await _predict(call, context, [user], [0] * len(items), items)
    return Predictions(found, context.model_version, next_cursor)


async def predict_pairs(call: Call, dataset: str, body: PredictionRequest) -> Predictions:
    """Predicted ratings, in the order asked."""
    numbers: dict[str | None, int] = {}
    if body.pairs:
        users = [numbers.setdefault(pair["user"], len(numbers)) for pair in body.pairs]
        items = [pair["item"] for pair in body.pairs]
    else:
        items = body.items or []
        users = [numbers.setdefault(None, 0)] * len(items)
    if call.visitor:
        visitors.check_request(call.visitor, numbers, len(items), body.ratings)
    context = await call.context(dataset, list(numbers), as_sent(body.ratings), live=False)
    return Predictions(await _predict(call, context, list(numbers), users, items), context.model_version)


async def _predict(
    call: Call, context: StoredContext, names: Sequence[str | None], numbers: list[int], items: Sequence[str]
) -> list[Prediction]:
    users = np.array(numbers, np.int32)
    found, rounded = await call.run(
        partial(predict, context, names, users, items), quick=is_small(context, len(items))
    )
    if rounded:
        pairs = context.user_keys[users[rounded]], context.item_keys(items[pair] for pair in rounded)
        for at, rating in await call.read(
            lambda c: interactions.ratings_of_pairs(c, context.dataset, *pairs)
        ):
            found[rounded[at]]["observed"] = rating
    return found
