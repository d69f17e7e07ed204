"""The route of the rank report."""

from typing import Annotated

from fastapi import APIRouter, Query

from rankwise.api.access import ReadKey
from rankwise.api.routing import DATASET, AdmittedRoute
from rankwise.schemas import Id
from rankwise.services import neighbors
from rankwise.services.neighbor_options import PrecisionQuery
from rankwise.serving.ranks import PrecisionReport

router = APIRouter(prefix=DATASET, tags=["Precision"], route_class=AdmittedRoute)


@router.get("/precision")
async def report_precision(
    call: ReadKey, dataset: Id, query: Annotated[PrecisionQuery, Query()]
) -> PrecisionReport:
    """What each rank costs: how much of the cosine ranking survives the reduction."""
    return await neighbors.report_precision(call, dataset, query)
