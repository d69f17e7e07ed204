"""The catalogue: writing, searching and erasing items."""

from datetime import datetime
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field, field_validator

from rankwise.errors import Invalid
from rankwise.limits import MAX_BATCH, MAX_EMBEDDING_LENGTH, MAX_TITLE_LENGTH, METADATA_RULE, metadata_fits
from rankwise.schemas import Answer, Id, Moment, Number, Schema, Tags, one_or_many
from rankwise.services.call import Call
from rankwise.services.list_options import Filtered
from rankwise.serving.catalogue import ItemFilter
from rankwise.store import datasets, erasure, items, keys, schema
from rankwise.store.items import StoredItem
from rankwise.timestamps import to_datetime

NUMBERS_PER_PAGE = 1_000_000  # of embeddings
_KEYS = 2**31  # A position in a search counts the match in these, and then the key.


class ItemChange(Schema):
    """Changes to an item. Fields left out keep their values, and null clears one."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"item": "Pizza", "title": "Luigi's", "tags": ["italian"]}]}
    )

    item: Id | None = None
    title: str | None = Field(default=None, max_length=MAX_TITLE_LENGTH, pattern=r"^[^\x00]*$")
    tags: Tags | None = None
    metadata: dict[str, Any] | None = None
    """Merged into the stored metadata by its top-level keys. A null deletes its key."""
    hidden: bool = Field(default=False, strict=True)
    available_until: Moment | None = None
    """RFC 3339 or epoch seconds. From then on the item is not shown."""
    available_from: Moment | None = None
    """Until then the item is not shown."""
    embedding: Annotated[list[Number], Field(max_length=MAX_EMBEDDING_LENGTH, fail_fast=True)] | None = None
    """Your own vector for the item, from any text or image model. It is kept as 32-bit floats, and compared
    only with embeddings of the same length."""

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
        """The fields that were sent, as `items.write` takes them."""
        given = {name: getattr(self, name) for name in self.model_fields_set}
        if self.metadata is not None:
            given["metadata_patch"] = given.pop("metadata")
        return given


class NamedItemChange(ItemChange):
    """Changes to the item that they name."""

    item: Id


ItemChanges = Annotated[
    list[NamedItemChange],
    Field(min_length=1, max_length=MAX_BATCH, fail_fast=True),
    one_or_many(NamedItemChange),
]


class ItemSearch(Filtered):
    """Which items of the catalogue to list."""

    q: str = Field(
        default="", max_length=MAX_TITLE_LENGTH, description="An id, or words that the title must hold."
    )
    include_hidden: bool = Field(default=False, description="List hidden and expired items too.")


class Erasure(Schema):
    """How to erase an item."""

    purge: bool = Field(default=False, description="Needed if the item has ratings, which are deleted too.")


class Item(Answer):
    """An item of the catalogue."""

    item: str
    title: str | None
    tags: list[str]
    metadata: dict[str, Any] | None
    hidden: bool
    available_until: datetime | None
    available_from: datetime | None
    embedding: list[float] | None


class WrittenItem(Item):
    """An item after a change."""

    dataset_created: bool


class ItemsWritten(Answer):
    """What became of a list of changes."""

    accepted: int
    dataset_created: bool


class Items(Answer):
    """A page of the catalogue."""

    items: list[Item]
    next_cursor: str | None


def write_item(call: Call, dataset: str, item: str, body: ItemChange) -> WrittenItem:
    """Add or change one item."""
    if body.item not in (None, item):
        raise Invalid("item_mismatch", "The body names another item than the path does. Leave `item` out.")
    with call.database.write() as connection:
        found, created = datasets.lock_or_create(connection, dataset)
        written = items.write(connection, found, [body.given() | {"item": item}], may_refuse=True)
        (stored,) = items.read(connection, found, written)
    return WrittenItem(dataset_created=created, **vars(_item(stored)))


def write_items(call: Call, dataset: str, body: ItemChanges) -> ItemsWritten:
    """Add or change items, all or nothing."""
    with call.database.write() as connection:
        found, created = datasets.lock_or_create(connection, dataset)
        items.write(connection, found, [change.given() for change in body], may_refuse=True)
    return ItemsWritten(len(body), created)


async def list_items(call: Call, dataset: str, query: ItemSearch) -> Items:
    """The catalogue, oldest first; with `q`, an exact id and exact titles first. Long embeddings may cut a
    page short of `limit`."""
    context, (after,) = await call.context(dataset, live=False), query.after(-1)

    def search() -> list[int]:
        index = context.items
        catalogue = index.catalogue
        query.check(catalogue.attributes, has_source=False)
        offered = (
            catalogue.mask(catalogue.keys(catalogue.key_of))
            if query.include_hidden
            else catalogue.available()
        )
        passing = index.passing(index.by_position(offered), [query.item_filter or ItemFilter()])
        eligible = catalogue.mask(index.positions.keys[passing])
        if query.q:
            found = catalogue.search(query.q, eligible)
            positions = np.array(sorted(match * _KEYS + key for key, match in found.items()), np.int64)
        else:
            positions = np.flatnonzero(eligible)
        return list(positions[positions > after][: query.page_size + 1].tolist())

    most = NUMBERS_PER_PAGE // max(context.items.catalogue.content.longest_embedding, 1)
    paging = query.model_copy(update={"limit": min(query.page_size, most)})
    page, next_cursor = paging.page(await call.run(search), lambda position: [position])
    found = await call.read(
        lambda connection: items.read(
            connection, context.dataset, np.array([at % _KEYS for at in page], np.int32)
        )
    )
    return Items([_item(stored) for stored in found if stored.name], next_cursor)


def get_item(call: Call, dataset: str, item: str) -> Item:
    """One item, even a hidden one."""
    with call.database.read() as connection:
        found = datasets.get(connection, dataset)
        key = keys.get(connection, schema.items, found, item)
        (stored,) = items.read(connection, found, np.array([key], np.int32))
    if not stored.name:
        raise keys.never_seen(schema.items, item)
    return _item(stored)


def erase_item(call: Call, dataset: str, item: str, query: Erasure) -> None:
    """Erase an item from every answer now, and from every stored model by a fit within the hour."""
    erasure.erase_item(call.database, dataset, item, purge=query.purge)


def _item(stored: StoredItem) -> Item:
    until, since = to_datetime(stored.available_until), to_datetime(stored.available_from)
    return Item(
        stored.name or "",
        stored.title,
        stored.tags,
        stored.metadata,
        stored.hidden,
        until,
        since,
        stored.embedding,
    )
