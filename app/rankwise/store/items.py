"""The catalogue's rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from rankwise.intake.items import EMBEDDING_FLOAT, NEW_ITEM, changed_item, patched, too_much_metadata
from rankwise.limits import metadata_fits
from rankwise.store import datasets, keys, replaced
from rankwise.store.database import Database, Values, lookup, tuples_of, upsert
from rankwise.store.datasets import Dataset
from rankwise.store.replaced import REQUEST, Writer
from rankwise.store.schema import items

ITEMS_PER_BLOCK = 5_000
FIELDS = ("title", "tags", "metadata", "hidden", "available_until", "available_from")
EMBEDDINGS_PER_BLOCK = 1_000
_STORED = tuple(NEW_ITEM)
_WITH_OWNER = (*_STORED, "import_key")


@dataclass(frozen=True)
class StoredItem:
    """An item's row."""

    name: str | None
    """None once erased."""
    title: str | None
    tags: list[str]
    metadata: dict[str, Any] | None
    hidden: bool
    available_until: int | None
    available_from: int | None
    embedding: list[float] | None


def changed_since(connection: Connection, dataset: Dataset, revision: int) -> Sequence[Any]:
    """The items changed after a catalogue revision: rows of (key, name, title, tags as JSON, metadata as
    JSON, hidden, available_until, available_from, whether it has an embedding)."""
    columns = *items.c[("key", "name", *FIELDS)], items.c.embedding.is_not(None)
    changed = (items.c.dataset_id == dataset.id) & (items.c.revision > revision)
    return tuples_of(connection, select(*columns).where(changed))


def embeddings(
    connection: Connection, dataset: Dataset, item_keys: Sequence[int]
) -> Iterator[dict[int, NDArray[np.float32]]]:
    """The embeddings of those of some items that have one, by key, in blocks."""
    for start in range(0, len(item_keys), EMBEDDINGS_PER_BLOCK):
        block = item_keys[start : start + EMBEDDINGS_PER_BLOCK]
        found = lookup(connection, items, dataset.id, {"key": block}, ["embedding"])
        yield {
            block[position]: np.frombuffer(stored, EMBEDDING_FLOAT) for position, stored in found if stored
        }


def embedding_json(stored: bytes | None) -> str | None:
    """A stored embedding as a JSON list, in the fewest digits that give it back exactly."""
    if not stored:
        return None
    return orjson.dumps(np.frombuffer(stored, EMBEDDING_FLOAT), option=orjson.OPT_SERIALIZE_NUMPY).decode()


def read(connection: Connection, dataset: Dataset, item_keys: NDArray[np.int32]) -> list[StoredItem]:
    """The items with these keys, in order."""
    rows = sorted(lookup(connection, items, dataset.id, {"key": item_keys}, ["name", *FIELDS, "embedding"]))
    return [
        StoredItem(
            name,
            title,
            orjson.loads(tags or "[]"),
            orjson.loads(metadata or "null"),
            bool(hidden),
            until,
            since,
            orjson.loads(embedding_json(embedding) or "null"),
        )
        for _, name, title, tags, metadata, hidden, until, since, embedding in rows
    ]


def named_blocks(database: Database, dataset: Dataset, fields: Sequence[str]) -> Iterator[Sequence[Any]]:
    """The whole catalogue in blocks. Rows of (name, *fields) as stored, oldest first. No connection is
    held between blocks."""
    query = select(items.c.name, *(items.c[name] for name in fields)).order_by(items.c.key)
    query = query.where(items.c.dataset_id == dataset.id, items.c.name.is_not(None))
    for first in range(0, dataset.next_item_key, ITEMS_PER_BLOCK):
        within = items.c.key.between(first, first + ITEMS_PER_BLOCK - 1)
        with database.read() as connection:
            rows = connection.execute(query.where(within)).all()
        yield rows


def write(
    connection: Connection,
    dataset: Dataset,
    changes: Sequence[Mapping[str, Any]],
    *,
    may_refuse: bool = False,
    writer: Writer = REQUEST,
) -> NDArray[np.int32]:
    """Apply changes in order to a locked dataset; returns their keys. Fields left out keep their values.

    `changed_item` says what a change may hold.
    """
    assigned = keys.assign(connection, items, dataset, [change["item"] for change in changes])
    distinct = np.unique(assigned.keys)
    found = lookup(connection, items, dataset.id, {"key": distinct}, _WITH_OWNER)
    before = {int(distinct[position]): dict(zip(_WITH_OWNER, row, strict=True)) for position, *row in found}
    after = dict(before)
    for key, change in zip(assigned.keys.tolist(), changes, strict=True):
        after[key] = changed_item(after[key], change, may_refuse=may_refuse)
    changed = [key for key in after if after[key] != before[key]]
    columns: dict[str, Values] = {name: [after[key][name] for key in changed] for name in _STORED}
    _keep_for_undo(connection, dataset, writer, before, changed)
    shared = {"revision": dataset.next_catalogue_revision, "import_key": writer.import_key}
    upsert(connection, items, dataset.id, columns | {"key": changed}, _STORED, **shared)
    if changed or assigned.added:
        datasets.set_columns(
            connection,
            dataset,
            catalogue_revision=dataset.next_catalogue_revision,
            next_item_key=dataset.next_item_key + assigned.added,
            item_count=dataset.item_count + assigned.added,
        )
    return assigned.keys


def _keep_for_undo(
    connection: Connection, dataset: Dataset, writer: Writer, before: Mapping[int, Any], changed: list[int]
) -> None:
    rows = {name: np.array([item[name] for item in before.values()], object) for name in _WITH_OWNER}
    rows["key"] = np.array(list(before), np.int32)
    is_changed = np.isin(rows["key"], changed)
    replaced.note_repeats(connection, dataset, items, writer, rows, ~is_changed)
    replaced.keep(
        connection, dataset, items, writer, rows, is_changed & (rows["key"] < dataset.next_item_key)
    )


def check_patches(connection: Connection, dataset: Dataset, changes: Sequence[Mapping[str, Any]]) -> None:
    """Raise Invalid if a change's `metadata_patch` would make the stored metadata too large."""
    patching = [change for change in changes if "metadata_patch" in change and "metadata" not in change]
    names = [change["item"] for change in patching]
    for position, stored in lookup(connection, items, dataset.id, {"name": names}, ["metadata"]):
        if stored and not metadata_fits(patched(stored, patching[position]["metadata_patch"])):
            raise too_much_metadata(names[position])


def delist(connection: Connection, dataset: Dataset, names: Sequence[str], writer: Writer) -> None:
    """Hide those of the items that are still shown, until a feed lists them again."""
    found = lookup(connection, items, dataset.id, {"name": names}, ["name", "hidden"])
    write(
        connection,
        dataset,
        [{"item": name, "hidden": True, "delisted": True} for _, name, hidden in found if not hidden],
        writer=writer,
    )
