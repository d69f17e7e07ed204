"""What answers before the first model: item averages over a bounded sample of the ratings."""

import time
from dataclasses import dataclass, replace

import numpy as np

from app.model.index import Index
from app.model.outliers import find_strays
from app.model.popularity import Popularity, default_like_threshold, measure_popularity
from app.store import scans
from app.store.database import Connection
from app.store.datasets import Dataset

LARGE_SAMPLE, KEPT_SECONDS = 5000, 10


@dataclass(frozen=True)
class StandIn:
    revision: int
    items: Index
    popularity: Popularity
    good_until: float
    """A large sample is slow to read and barely moved by a write, so it is kept a while."""


def read_stand_in(connection: Connection, dataset: Dataset) -> StandIn:
    settings = dataset.settings
    entries = scans.read(connection, dataset, scans.user_blocks(dataset)[0])
    entries = entries[entries["item"] < dataset.next_item_key]  # the catalogue may not have later ones
    if not (settings.events or settings.scale):
        entries = np.delete(entries, find_strays(entries["rating"].astype(np.float32)))
    items, values = Index.of(np.unique(entries["item"])), entries["rating"].astype(np.float32)
    threshold = settings.like_threshold
    if threshold is None and len(values):
        threshold = default_like_threshold(values)
    rows = items.rows(entries["item"])
    popularity = measure_popularity(rows, values, len(items), None if settings.events else threshold)
    if not len(values) and settings.scale:
        popularity = replace(popularity, mean=sum(settings.scale) / 2)
    return StandIn(
        dataset.revision, items, popularity, time.monotonic() + KEPT_SECONDS * (len(values) > LARGE_SAMPLE)
    )
