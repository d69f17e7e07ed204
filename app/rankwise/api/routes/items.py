"""Routes that keep the catalogue."""

from typing import Annotated

from fastapi import APIRouter, Query

from rankwise.api.access import ReadKey, WriteKey
from rankwise.api.fast_route import FastRoute
from rankwise.api.routing import DATASET, AdmittedRoute, in_thread
from rankwise.schemas import Id
from rankwise.services import items
from rankwise.services.items import (
    Erasure,
    Item,
    ItemChange,
    ItemChanges,
    Items,
    ItemSearch,
    ItemsWritten,
    WrittenItem,
)

router = APIRouter(prefix=DATASET, tags=["Catalogue"], route_class=AdmittedRoute)
busy_router = APIRouter(prefix=DATASET, tags=["Catalogue"], route_class=FastRoute)


class NamedErasure(Erasure):
    """An erasure with its item in the query, where no proxy can decode the id into another route."""

    item: Id


@router.put("/items/{item}")
async def write_item(call: WriteKey, dataset: Id, item: Id, body: ItemChange) -> WrittenItem:
    """Add or change one item."""
    return await in_thread(items.write_item, call, dataset, item, body)


@router.post("/items")
async def write_items(call: WriteKey, dataset: Id, body: ItemChanges) -> ItemsWritten:
    """Add or change items, all or nothing."""
    return await in_thread(items.write_items, call, dataset, body)


@busy_router.get("/items")
async def list_items(call: ReadKey, dataset: Id, query: Annotated[ItemSearch, Query()]) -> Items:
    """The catalogue, oldest first; with `q`, an exact id and exact titles first. Long embeddings may cut a
    page short of `limit`."""
    return await items.list_items(call, dataset, query)


@router.get("/items/{item}")
async def get_item(call: ReadKey, dataset: Id, item: Id) -> Item:
    """One item, even a hidden one."""
    return await in_thread(items.get_item, call, dataset, item)


@router.delete("/items/{item}", status_code=204)
async def erase_item(call: WriteKey, dataset: Id, item: Id, query: Annotated[Erasure, Query()]) -> None:
    """Erase an item from every answer now, and from every stored model by a fit within the hour."""
    await in_thread(items.erase_item, call, dataset, item, query)


@router.delete("/items", status_code=204)
async def erase_item_by_query(call: WriteKey, dataset: Id, query: Annotated[NamedErasure, Query()]) -> None:
    """Erase an item from every answer now, and from every stored model by a fit within the hour."""
    await in_thread(items.erase_item, call, dataset, query.item, query)
