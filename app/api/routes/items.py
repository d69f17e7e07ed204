from datetime import datetime
from typing import Annotated, Any, Self

import numpy as np
from fastapi import Body, Query
from pydantic import ConfigDict, Field, field_validator

from app.api import cursors, routing
from app.api.context import Db, Reader
from app.api.fields import Id, Moment, PathId, one_or_many
from app.api.list_options import Filtered, Tags
from app.errors import Invalid
from app.limits import MAX_BATCH, MAX_TITLE_LENGTH
from app.metadata import METADATA_RULE, metadata_fits
from app.store import datasets, erasure, items, keys, schema
from app.store.items import StoredItem
from app.strict import Schema
from app.timestamps import to_datetime

router = routing.router("Catalogue")


class ItemChange(Schema):
    """Fields left out keep their values, and null clears one."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"item": "Pizza", "title": "Luigi's", "tags": ["italian"]}]}
    )

    item: Id | None = None
    title: str | None = Field(default=None, max_length=MAX_TITLE_LENGTH, pattern=r"^[^\x00]*$")
    tags: Tags | None = None
    metadata: dict[str, Any] | None = None
    hidden: bool = Field(default=False, strict=True)
    available_until: Moment | None = None
    """RFC 3339 or epoch seconds. From then on the item is not shown."""

    @field_validator("tags")
    @classmethod
    def _distinct(cls, tags: list[str] | None) -> list[str] | None:
        return tags and list(dict.fromkeys(tags))

    @field_validator("metadata")
    @classmethod
    def _small(cls, metadata: dict[str, Any] | None) -> dict[str, Any] | None:
        if not metadata_fits(metadata):
            raise ValueError(METADATA_RULE)
        return metadata

    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}


class NamedItemChange(ItemChange):
    item: Id


ItemChanges = Annotated[
    list[NamedItemChange],
    Field(min_length=1, max_length=MAX_BATCH, fail_fast=True),
    one_or_many(NamedItemChange),
]


class Item(Schema):
    item: str
    title: str | None
    tags: list[str]
    metadata: dict[str, Any] | None
    hidden: bool
    available_until: datetime | None

    @classmethod
    def of(cls, stored: StoredItem, **more: bool) -> Self:
        fields = vars(stored) | {"available_until": to_datetime(stored.available_until)} | more
        return cls(item=fields.pop("name"), **fields)


class WrittenItem(Item):
    dataset_created: bool


class ItemsWritten(Schema):
    accepted: int
    dataset_created: bool


class ItemSearch(Filtered):
    q: str = Field(default="", max_length=MAX_TITLE_LENGTH, description="Words that the title must hold.")
    include_hidden: bool = Field(default=False, description="List hidden and expired items too.")


class Items(Schema):
    items: list[Item]
    next_cursor: str | None


@router.put("/items/{item}")
def write_item(dataset: PathId, item: PathId, change: ItemChange, database: Db) -> WrittenItem:
    if change.item not in (None, item):
        raise Invalid("item_mismatch", "The body names another item than the path does. Leave `item` out.")
    with database.write() as connection:
        found, created = datasets.lock_or_create(connection, dataset)
        written = items.write(connection, found, [change.given() | {"item": item}])
        return WrittenItem.of(items.read(connection, found, written)[0], dataset_created=created)


@router.post("/items")
def write_items(dataset: PathId, changes: Annotated[ItemChanges, Body()], database: Db) -> ItemsWritten:
    """Add or change items, all or nothing."""
    with database.write() as connection:
        found, created = datasets.lock_or_create(connection, dataset)
        items.write(connection, found, [change.given() for change in changes])
    return ItemsWritten(accepted=len(changes), dataset_created=created)


@router.get("/items")
def list_items(dataset: PathId, search: Annotated[ItemSearch, Query()], reader: Reader) -> Items:
    """The catalogue, oldest first."""
    (after,), size = cursors.position(search.cursor, 1) or [-1], search.page_size
    with reader.open(dataset) as snapshot:
        catalogue = snapshot.catalogue
        eligible = np.flatnonzero(
            search.item_filter.eligible(catalogue, include_hidden=search.include_hidden)
        )
        found = catalogue.search(search.q, eligible[eligible > after].tolist())[: size + 1]
        page = items.read(snapshot.connection, snapshot.dataset, np.array(found[:size], np.int32))
    next_cursor = cursors.after(found[-2]) if len(found) > size else None
    return Items(items=[Item.of(stored) for stored in page if stored.name], next_cursor=next_cursor)


@router.get("/items/{item}")
def get_item(dataset: PathId, item: PathId, database: Db) -> Item:
    with database.read() as connection:
        found = datasets.get(connection, dataset)
        key = keys.get(connection, schema.items, found, item)
        (stored,) = items.read(connection, found, np.array([key], np.int32))
    if not stored.name:
        raise keys.never_seen(schema.items, item)
    return Item.of(stored)


@router.delete("/items/{item}", status_code=204)
def erase_item(
    dataset: PathId,
    item: PathId,
    database: Db,
    purge: Annotated[
        bool, Query(description="Needed if the item has ratings, which are deleted too.")
    ] = False,
) -> None:
    """Erase an item from every answer now, and from every stored model at the next fit."""
    erasure.erase_item(database, dataset, item, purge=purge)


@router.delete("/items", status_code=204)
def erase_item_by_query(dataset: PathId, item: Id, database: Db, purge: bool = False) -> None:
    """The same, with the id where no proxy can decode it into another route."""
    erasure.erase_item(database, dataset, item, purge=purge)
