"""The options of a list of neighbours, and of the rank report."""

from typing import Any

from pydantic import Field, PositiveInt, field_validator

from rankwise.limits import MAX_BATCH
from rankwise.models.neighbors.svd import Axis
from rankwise.schemas import Schema
from rankwise.services.list_options import Filtered
from rankwise.services.paging import Paged
from rankwise.serving.context import Context
from rankwise.serving.neighbors import NeighborQuery
from rankwise.serving.ranks import neighbor_rank


class NeighborOptions(Paged):
    """The options of a list of neighbours."""

    rank: int | None = Field(default=None, ge=1, description="The default is the dataset's `neighbor_rank`.")
    min_support: int | None = Field(
        default=None,
        ge=1,
        lt=2**31,
        description="Ratings that a neighbour needs. By default 5, or fewer if that leaves under ten "
        "candidates. For an item with n ratings it rises to 2√n, as far as the page can be filled.",
    )

    def for_model(self, context: Context, axis: Axis) -> NeighborQuery:
        """The query, at a rank that the context's model keeps. Raises Invalid."""
        rank = neighbor_rank(context.require_model().model, context.settings, axis, self.rank)
        return NeighborQuery(self.page_size, self.cursor, rank, self.min_support)


class ItemNeighborOptions(NeighborOptions, Filtered):
    """The options of a list of an item's neighbours."""


class PrecisionQuery(Schema):
    """What a rank report should cover."""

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
    def _split_commas(cls, values: list[Any]) -> list[Any]:
        return [
            rank for value in values for rank in (value.split(",") if isinstance(value, str) else [value])
        ]
