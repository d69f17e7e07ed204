from typing import Annotated

from fastapi import Query
from pydantic import Field

from app.api import cursors, routing
from app.api.context import Reader
from app.api.fields import Id, Paged, PathId, Schema
from app.limits import MAX_BATCH
from app.serving.predictions import Prediction, predict, unrated_items

router = routing.router("Predictions")


class PredictionQuery(Paged):
    item: list[Id] = Field(default=[], max_length=MAX_BATCH, description="Repeat it for several items.")


class Pair(Schema):
    user: Id = Field(examples=["E"])
    item: Id = Field(examples=["Korean"])


class Pairs(Schema):
    pairs: list[Pair] = Field(max_length=MAX_BATCH, fail_fast=True)


class Predictions(Schema):
    predictions: list[Prediction]
    model_version: int | None
    next_cursor: str | None = None


@router.get("/users/{user}/predictions")
def predict_for_user(
    dataset: PathId, user: PathId, query: Annotated[PredictionQuery, Query()], reader: Reader
) -> Predictions:
    """Imputed ratings of the items named or, with none named, of all that the user has not rated."""
    with reader.open(dataset) as snapshot:
        items, next_cursor = query.item, None
        if not items:
            (after,) = cursors.position(query.cursor, 1) or [-1]
            keys = unrated_items(snapshot, user, after, query.limit + 1)
            items = [snapshot.catalogue.names[key] for key in keys[: query.limit]]
            next_cursor = cursors.after(keys[-2]) if len(keys) > query.limit else None
        found = predict(snapshot, [user] * len(items), items)
    return Predictions(predictions=found, model_version=snapshot.model_version, next_cursor=next_cursor)


@router.post("/predictions")
def predict_pairs(dataset: PathId, body: Pairs, reader: Reader) -> Predictions:
    """Imputed ratings, in the order asked."""
    with reader.open(dataset) as snapshot:
        found = predict(snapshot, [pair.user for pair in body.pairs], [pair.item for pair in body.pairs])
    return Predictions(predictions=found, model_version=snapshot.model_version)
