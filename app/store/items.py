"""The catalogue's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from app.store import bulk, datasets, keys
from app.store.datasets import Dataset
from app.store.schema import items

_FIELDS = ("title", "tags", "metadata", "hidden", "available_until")


@dataclass(frozen=True)
class StoredItem:
    name: str | None
    """None once erased."""
    title: str | None
    tags: list[str]
    metadata: dict[str, Any] | None
    hidden: bool
    available_until: int | None


def changed_since(connection: Connection, dataset: Dataset, revision: int) -> Sequence[Any]:
    """Rows of (key, name, title, tags as JSON, hidden, available_until)."""
    columns = items.c["key", "name", "title", "tags", "hidden", "available_until"]
    changed = (items.c.dataset_id == dataset.id) & (items.c.revision > revision)
    return connection.execute(select(*columns).where(changed)).all()


def read(connection: Connection, dataset: Dataset, item_keys: NDArray[np.int32]) -> list[StoredItem]:
    """The items with these keys, in order."""
    rows = sorted(bulk.lookup(connection, items, dataset.id, {"key": item_keys}, ["name", *_FIELDS]))
    return [
        StoredItem(
            name, title, orjson.loads(tags or "[]"), orjson.loads(metadata or "null"), bool(hidden), until
        )
        for _, name, title, tags, metadata, hidden, until in rows
    ]


def write(
    connection: Connection, dataset: Dataset, changes: Sequence[Mapping[str, Any]]
) -> NDArray[np.int32]:
    """Apply changes in order to a locked dataset; returns their keys. Fields left out keep their values."""
    assigned = keys.assign(connection, items, dataset, [change["item"] for change in changes])
    distinct = np.unique(assigned.keys)
    found = bulk.lookup(connection, items, dataset.id, {"key": distinct}, _FIELDS)
    before = {int(distinct[position]): dict(zip(_FIELDS, row, strict=True)) for position, *row in found}
    after = dict(before)
    for key, change in zip(assigned.keys.tolist(), changes, strict=True):
        after[key] = after[key] | {name: _stored(change[name]) for name in _FIELDS if name in change}
    changed = [key for key in after if after[key] != before[key]]
    columns: dict[str, bulk.Values] = {name: [after[key][name] for key in changed] for name in _FIELDS}
    columns |= {"key": changed, "revision": [dataset.next_catalogue_revision] * len(changed)}
    bulk.upsert(connection, items, dataset.id, columns, update=[*_FIELDS, "revision"])
    if changed or assigned.added:
        datasets.set_columns(
            connection,
            dataset,
            catalogue_revision=dataset.next_catalogue_revision,
            next_item_key=dataset.next_item_key + assigned.added,
            item_count=dataset.item_count + assigned.added,
        )
    return assigned.keys


def _stored(value: Any) -> Any:
    if isinstance(value, list | dict):
        return None if value == [] else orjson.dumps(value).decode()
    return value
