"""Keeps a catalogue in memory in step with the items in SQL."""

import orjson

from rankwise.data.availability import shown_period
from rankwise.models.lists.content.sketches import NO_SKETCH, sketch
from rankwise.serving.catalogue import Catalogue, ItemRow
from rankwise.store import items
from rankwise.store.database import Connection
from rankwise.store.datasets import Dataset


def brought_up_to(connection: Connection, dataset: Dataset, catalogue: Catalogue) -> Catalogue:
    """The catalogue with the items that have changed since it was read."""
    stored = items.changed_since(connection, dataset, catalogue.revision)

    # Embeddings are read a block at a time, and only their sketches are kept.
    embedded = [key for key, *_, has_embedding in stored if has_embedding]
    sketches: dict[int, bytes] = {}
    for block in items.embeddings(connection, dataset, embedded):
        sketches.update(zip(block, sketch(list(block.values())), strict=True))

    rows = []
    for key, name, title, tags_json, metadata, hidden, available_until, available_from, _ in stored:
        tags = tuple(orjson.loads(tags_json)) if tags_json else ()
        period = shown_period(hidden, available_from, available_until)
        rows.append(ItemRow(key, name or "", title, tags, *period, sketches.get(key, NO_SKETCH), metadata))
    return catalogue.with_rows(rows, dataset.catalogue_revision)
