"""The route of the rank report."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.api.access import ReadKey
from app.api.routing import DATASET, AdmittedRoute
from app.schemas import Id
from app.services import neighbors
from app.services.neighbors import PrecisionQuery
from app.serving.ranks import PrecisionReport

router = APIRouter(prefix=DATASET, tags=["Precision"], route_class=AdmittedRoute)


@router.get("/precision")
async def report_precision(
    call: ReadKey, dataset: Id, query: Annotated[PrecisionQuery, Query()]
) -> PrecisionReport:
    """What each rank costs: how much of the cosine ranking survives the reduction."""
    return await neighbors.report_precision(call, dataset, query)
