"""Routes that predict ratings."""

from typing import Annotated

from fastapi import APIRouter, Query

from rankwise.api import metrics
from rankwise.api.access import ReadKeyOrAnyToken, ReadKeyOrOwnToken
from rankwise.api.fast_route import FastRoute
from rankwise.api.routing import DATASET
from rankwise.schemas import Id
from rankwise.services import predictions
from rankwise.services.predictions import PredictionQuery, PredictionRequest, Predictions

router = APIRouter(prefix=DATASET, tags=["Predictions"], route_class=FastRoute)


@router.get("/users/{user}/predictions")
async def predict_for_user(
    call: ReadKeyOrOwnToken, dataset: Id, user: Id, query: Annotated[PredictionQuery, Query()]
) -> Predictions:
    """Predicted ratings of the items named or, with none named, of all that the user has not rated."""
    answer = await predictions.predict_for_user(call, dataset, user, query)
    metrics.count_predictions(answer)
    return answer


@router.post("/predictions")
async def predict_pairs(call: ReadKeyOrAnyToken, dataset: Id, body: PredictionRequest) -> Predictions:
    """Predicted ratings, in the order asked."""
    answer = await predictions.predict_pairs(call, dataset, body)
    metrics.count_predictions(answer)
    return answer
