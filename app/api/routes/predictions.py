from dataclasses import dataclass
from typing import Annotated, Any, Self

from fastapi import Query
from pydantic import ConfigDict, Field, field_validator, model_validator, with_config
from typing_extensions import TypedDict

from app.api import cursors, routing
from app.api.access import visitors
from app.api.context import Reader, Who
from app.api.fields import Id, Ids, Paged, PathId
from app.api.list_options import GuestRatings, as_sent
from app.api.metrics import count_answers
from app.limits import MAX_BATCH
from app.serving.predictions import Prediction, predict, unrated_items
from app.strict import Answer, Schema, few_fields

router = routing.router("Predictions")


class PredictionQuery(Paged):
    item: Ids = Field(default_factory=list, description="Repeat it for several items.")


@with_config(extra="forbid")
class Pair(TypedDict):  # cheaper than a model, ten thousand times over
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


@dataclass
class Predictions(Answer):
    predictions: list[Prediction]
    model_version: int | None
    next_cursor: str | None = None


@router.get("/users/{user}/predictions")
def predict_for_user(
    dataset: PathId, user: PathId, query: Annotated[PredictionQuery, Query()], reader: Reader, caller: Who
) -> Predictions:
    """Imputed ratings of the items named or, with none named, of all that the user has not rated."""
    visitors.check_size(caller, len(query.item) or query.page_size)
    with reader.open(dataset) as snapshot:
        snapshot = visitors.seen_by(caller, snapshot)
        items, next_cursor = query.item, None
        if not items:
            (after,) = cursors.position(query.cursor, 1) or [-1]
            keys = unrated_items(snapshot, user, after, query.page_size + 1)
            items = [snapshot.catalogue.names[key] for key in keys[: query.page_size]]
            next_cursor = cursors.after(keys[-2]) if len(keys) > query.page_size else None
        found = predict(snapshot, [user] * len(items), items)
    count_answers([prediction["basis"] for prediction in found])
    return Predictions(predictions=found, model_version=snapshot.model_version, next_cursor=next_cursor)


@router.post("/predictions")
def predict_pairs(dataset: PathId, body: PredictionRequest, reader: Reader, caller: Who) -> Predictions:
    """Imputed ratings, in the order asked."""
    visitors.check_users(caller, (pair["user"] for pair in body.pairs or ()))
    visitors.check_size(caller, len(body.pairs or body.items or ()), body.ratings)
    with reader.open(dataset) as snapshot:
        snapshot = visitors.seen_by(caller, snapshot)
        if body.items is not None:
            found = predict(snapshot, [None] * len(body.items), body.items, as_sent(body.ratings))
        else:
            pairs = body.pairs or []
            found = predict(snapshot, [pair["user"] for pair in pairs], [pair["item"] for pair in pairs])
    count_answers([prediction["basis"] for prediction in found])
    return Predictions(predictions=found, model_version=snapshot.model_version)
