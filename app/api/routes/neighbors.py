from collections.abc import Callable
from typing import Annotated

import numpy as np
from fastapi import Query
from pydantic import Field

from app.api import cursors, routing
from app.api.context import Reader
from app.api.fields import Paged, PathId, Schema
from app.serving.neighbors import Neighbor, NeighborQuery, Neighbors, item_neighbors, user_neighbors
from app.serving.snapshot import Snapshot

router = routing.router("Neighbours")


class NeighborOptions(Paged):
    rank: int | None = Field(default=None, ge=1, description="The default is the dataset's `neighbor_rank`.")
    min_support: int | None = Field(
        default=None,
        ge=1,
        lt=2**31,
        description="Ratings that a neighbour needs. The default is 5, or less where few have as many.",
    )


class NeighborList(Schema):
    neighbors: list[Neighbor]
    rank: int
    precision_loss: float | None
    """The share of cosine comparisons that this rank gets wrong."""
    min_support: int
    model_version: int | None
    next_cursor: str | None


Options = Annotated[NeighborOptions, Query()]


@router.get("/users/{user}/neighbors")
def list_user_neighbors(dataset: PathId, user: PathId, options: Options, reader: Reader) -> NeighborList:
    """The users with the highest cosine to this one, in the reduced space."""
    with reader.open(dataset) as snapshot:
        return _page(snapshot, user_neighbors, user, options)


@router.get("/items/{item}/neighbors")
def list_item_neighbors(dataset: PathId, item: PathId, options: Options, reader: Reader) -> NeighborList:
    """The items with the highest cosine to this one, in the reduced space."""
    with reader.open(dataset) as snapshot:
        return _page(snapshot, item_neighbors, item, options)


def _page(
    snapshot: Snapshot,
    search: Callable[[Snapshot, str, NeighborQuery], Neighbors],
    name: str,
    options: NeighborOptions,
) -> NeighborList:
    shown, limit = cursors.shown(options.cursor), options.limit
    found = search(snapshot, name, NeighborQuery(limit + 1, shown, options.rank, options.min_support))
    return NeighborList(
        neighbors=found.neighbors[:limit],
        rank=found.rank,
        precision_loss=found.precision_loss,
        min_support=found.min_support,
        model_version=snapshot.model_version,
        next_cursor=cursors.having_shown(np.append(shown, found.keys[:limit]))
        if len(found.keys) > limit
        else None,
    )
