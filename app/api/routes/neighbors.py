from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from pydantic import Field

from app.api import cursors, routing
from app.api.access import visitors
from app.api.context import Reader, Who
from app.api.fields import Paged, PathId
from app.api.list_options import Filtered
from app.serving.neighbors import Neighbor, NeighborQuery, Neighbors, item_neighbors, user_neighbors
from app.serving.snapshot import Snapshot
from app.strict import Answer

router = routing.router("Neighbours")


class NeighborOptions(Paged):
    rank: int | None = Field(default=None, ge=1, description="The default is the dataset's `neighbor_rank`.")
    min_support: int | None = Field(
        default=None,
        ge=1,
        lt=2**31,
        description="Ratings that a neighbour needs: 5, or more beside a hit and fewer in a small table.",
    )


@dataclass
class NeighborList(Answer):
    neighbors: list[Neighbor]
    rank: int
    precision_loss: float | None
    """The share of cosine comparisons that this rank gets wrong."""
    min_support: int
    model_version: int | None
    next_cursor: str | None


class ItemNeighborOptions(NeighborOptions, Filtered):
    pass


@router.get("/users/{user}/neighbors")
def list_user_neighbors(
    dataset: PathId, user: PathId, options: Annotated[NeighborOptions, Query()], reader: Reader
) -> NeighborList:
    """The users with the highest cosine to this one, in the reduced space."""
    with reader.open(dataset) as snapshot:
        query = _query(options)
        return _page(snapshot, query, user_neighbors(snapshot, user, query))


@router.get("/items/{item}/neighbors")
def list_item_neighbors(
    dataset: PathId,
    item: PathId,
    options: Annotated[ItemNeighborOptions, Query()],
    reader: Reader,
    caller: Who,
) -> NeighborList:
    """The items with the highest cosine to this one, in the reduced space."""
    visitors.check_size(caller, options.page_size)
    with reader.open(dataset) as snapshot:
        query, snapshot = _query(options), visitors.seen_by(caller, snapshot)
        return _page(snapshot, query, item_neighbors(snapshot, item, query, options.item_filter))


def _query(options: NeighborOptions) -> NeighborQuery:
    """Asks for one more than a page, to learn whether there is another."""
    return NeighborQuery(
        options.page_size + 1, cursors.shown(options.cursor), options.rank, options.min_support
    )


def _page(snapshot: Snapshot, query: NeighborQuery, found: Neighbors) -> NeighborList:
    size = query.limit - 1
    return NeighborList(
        neighbors=found.neighbors[:size],
        rank=found.rank,
        precision_loss=found.precision_loss,
        min_support=found.min_support,
        model_version=snapshot.model_version,
        next_cursor=cursors.having_shown(query.shown, found.keys[:size]) if len(found.keys) > size else None,
    )
