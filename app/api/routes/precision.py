from typing import Annotated

from fastapi import Query
from pydantic import Field, PositiveInt, field_validator

from app.api import routing
from app.api.context import Reader
from app.api.fields import PathId
from app.limits import MAX_BATCH
from app.serving.ranks import PrecisionReport, precision_report
from app.serving.served import Axis
from app.strict import Schema

router = routing.router("Precision")


class PrecisionQuery(Schema):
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


@router.get("/precision")
def report_precision(
    dataset: PathId, query: Annotated[PrecisionQuery, Query()], reader: Reader
) -> PrecisionReport:
    """What each rank costs: how much of the cosine ranking survives the reduction."""
    with reader.open(dataset) as snapshot:
        return precision_report(snapshot, query.axis, query.ranks, query.target, query.epsilon)
