"""Routes that find the users or items most like one."""

from typing import Annotated

from fastapi import APIRouter, Query

from rankwise.api.access import ReadKey, ReadKeyOrAnyToken
from rankwise.api.fast_route import FastRoute
from rankwise.api.routing import DATASET
from rankwise.schemas import Id
from rankwise.services import neighbors
from rankwise.services.neighbor_options import ItemNeighborOptions, NeighborOptions
from rankwise.serving.neighbors import NeighborList

router = APIRouter(prefix=DATASET, tags=["Neighbours"], route_class=FastRoute)


@router.get("/users/{user}/neighbors")
async def list_user_neighbors(
    call: ReadKey, dataset: Id, user: Id, query: Annotated[NeighborOptions, Query()]
) -> NeighborList:
    """The users with the highest cosine to this one, in the reduced space."""
    return await neighbors.list_user_neighbors(call, dataset, user, query)


@router.get("/items/{item}/neighbors")
async def list_item_neighbors(
    call: ReadKeyOrAnyToken, dataset: Id, item: Id, query: Annotated[ItemNeighborOptions, Query()]
) -> NeighborList:
    """The items with the highest cosine to this one, in the reduced space."""
    return await neighbors.list_item_neighbors(call, dataset, item, query)
