"""Keeps a catalogue in memory in step with the items in SQL."""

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

    rows = [
        ItemRow.of(key, name, dict(zip(items.FIELDS, fields, strict=True)), sketches.get(key, NO_SKETCH))
        for key, name, *fields, _ in stored
    ]
    return catalogue.with_rows(rows, dataset.catalogue_revision)
