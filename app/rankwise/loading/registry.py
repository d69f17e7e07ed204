"""One process's memory of its datasets: which model and catalogue are loaded, within a budget."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from rankwise.data.entries import summed
from rankwise.data.events import is_feedback
from rankwise.data.interactions import Index
from rankwise.data.scale import find_strays
from rankwise.errors import NotFound
from rankwise.linalg.sparse import SparseRows
from rankwise.loading.catalogue import brought_up_to
from rankwise.loading.model_files import open_model, prune_cache
from rankwise.loading.tails import TailReader
from rankwise.models.popularity import Popularity, default_like_threshold, measure_popularity
from rankwise.serving.catalogue import Catalogue
from rankwise.serving.items import ItemIndex
from rankwise.serving.served import ServedModel
from rankwise.store import datasets, interactions, models
from rankwise.store.database import Connection, Database
from rankwise.store.datasets import Dataset
from rankwise.training.artifact import Unreadable

log = logging.getLogger(__name__)

BYTES_PER_ITEM = 300  # about what a catalogue entry takes, with its name and title
# A model this large takes long enough to load that requests should not wait for its successor.
LARGE_BYTES = 32 * 2**20
IDLE_SECONDS = 60
# A large sample is slow to read and barely moved by a write, so a fallback made of one is kept a while.
LARGE_SAMPLE, FALLBACK_SECONDS = 5000, 10


@dataclass(frozen=True)
class Loaded:
    """What answers for a dataset: its served model, or before the first a popularity fallback."""

    items: ItemIndex
    served: ServedModel | None
    model_id: str | None = None
    tail_reader: TailReader | None = None
    sampled_revision: int = 0
    """For the fallback: the dataset's revision when it was sampled."""
    good_until: float = 0

    def has_model_of(self, dataset: Dataset) -> bool:
        """Whether this is the model, or a recent enough fallback, that the dataset's row asks for."""
        if self.served:
            return self.model_id == dataset.model_id
        recent = self.sampled_revision == dataset.revision or time.monotonic() < self.good_until
        return dataset.model_id is None and recent

    def may_serve_until_replaced(self, dataset: Dataset) -> bool:
        """Whether this large, older model will do. It is never wrong, since changed users come from SQL."""
        old = self.served
        return (
            old is not None
            and old.summary["bytes"] >= LARGE_BYTES
            and old.version < dataset.last_model_version
            and dataset.model_id is not None
            and not dataset.pinned
            and (old.model.ratings is None) == dataset.events
        )


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    catalogue: Catalogue = field(default_factory=Catalogue)
    loaded: Loaded | None = None
    used_at: float = 0

    @property
    def size(self) -> int:
        served = loaded.served if (loaded := self.loaded) else None
        return (
            BYTES_PER_ITEM * len(self.catalogue)
            + self.catalogue.attributes.metadata_bytes
            + self.catalogue.content.nbytes
            + int(served.summary["bytes"] + served.tail.nbytes if served else 0)
        )


class Registry:
    """Holds each dataset's model and catalogue. Every request checks them against the dataset's row."""

    def __init__(self, database: Database, cache_dir: Path, memory_budget: int) -> None:
        self._database, self._cache_dir, self._memory_budget = database, cache_dir, memory_budget
        self._slots: dict[int, _Slot] = {}

    def ready(self, dataset: Dataset) -> Loaded | None:
        """What is in memory, if it is fresh enough for this row. Does no I/O."""
        slot = self._slots.get(dataset.id)
        if (
            slot
            and (loaded := slot.loaded)
            and loaded.items.catalogue.revision >= dataset.catalogue_revision
            and (loaded.has_model_of(dataset) or loaded.may_serve_until_replaced(dataset))
        ):
            slot.used_at = time.monotonic()
            return loaded
        return None

    def load(self, dataset_id: int) -> tuple[Dataset, Loaded]:
        """Bring a dataset's model and catalogue up to date, and return them with the row that names them."""
        slot, loaded = self._slots.setdefault(dataset_id, _Slot()), None
        slot.used_at = time.monotonic()
        while not loaded:
            with slot.lock:
                # The row is read under the lock, since a newer model may have been loaded while this waited.
                with self._database.read() as connection:
                    dataset = datasets.get_by_id(connection, dataset_id)
                loaded = slot.loaded = self._updated(dataset, slot)
        self._keep_to_budget(slot)
        return dataset, loaded

    def swap_model(self, dataset_id: int) -> None:
        """Load the dataset's served model now, if this process holds another."""
        if (slot := self._slots.get(dataset_id)) and slot.loaded:
            with suppress(NotFound):
                self.load(dataset_id)

    def tidy(self) -> None:
        """Let go of deleted datasets and replaced models, in memory and on disk, or swap those in use."""
        with self._database.read() as connection:
            served = models.served_ids(connection)
        for dataset_id, slot in list(self._slots.items()):
            loaded = slot.loaded
            if dataset_id not in served:
                self._slots.pop(dataset_id, None)
            elif loaded and loaded.served and loaded.model_id != served[dataset_id]:
                in_use = time.monotonic() - slot.used_at < IDLE_SECONDS
                if in_use and loaded.served.summary["bytes"] >= LARGE_BYTES:
                    self.swap_model(dataset_id)
                else:
                    slot.loaded = None
        prune_cache(self._cache_dir, set(served.values()))

    def loaded_bytes(self) -> int:
        """About how much memory the loaded models and catalogues take."""
        return sum(slot.size for slot in list(self._slots.values()))

    def _keep_to_budget(self, needed: _Slot) -> None:
        """Let go of the datasets least recently asked for."""
        if (excess := self.loaded_bytes() - self._memory_budget) <= 0:
            return
        for dataset_id, slot in sorted(self._slots.copy().items(), key=lambda entry: entry[1].used_at):
            if excess > 0 and slot is not needed:
                excess -= slot.size
                self._slots.pop(dataset_id, None)

    def _updated(self, dataset: Dataset, slot: _Slot) -> Loaded | None:
        """None if the model that the row names has just been dropped, or cannot be read."""
        if slot.catalogue.revision < dataset.catalogue_revision:
            with self._database.read() as connection:
                slot.catalogue = brought_up_to(connection, dataset, slot.catalogue)
        if (old := slot.loaded) and old.has_model_of(dataset):
            if old.items.catalogue is slot.catalogue:
                return old
            return replace(old, items=old.items.with_catalogue(slot.catalogue))
        if dataset.model_id is None:
            fitted, popularity = _sample_popularity(self._database, dataset)
            kept = FALLBACK_SECONDS * (popularity.support.sum() > LARGE_SAMPLE)
            items = ItemIndex(slot.catalogue, fitted, popularity)
            return Loaded(items, None, sampled_revision=dataset.revision, good_until=time.monotonic() + kept)
        with self._database.read() as connection:
            loaded = self._open(connection, dataset, slot.catalogue)
        if loaded:
            return loaded
        with self._database.write() as connection:
            models.mark_corrupt(
                connection, datasets.get_by_id(connection, dataset.id, lock=True), dataset.model_id
            )
        return None

    def _open(self, connection: Connection, dataset: Dataset, catalogue: Catalogue) -> Loaded | None:
        try:
            record = models.served(connection, dataset)
            if record is None:
                return None
            model = open_model(connection, record, self._cache_dir)
        except Unreadable as error:
            log.warning("The model of %r cannot be read, or was dropped meanwhile: %s", dataset.name, error)
            return None
        served = ServedModel(model, record.version, record.revision, record.summary)
        items = ItemIndex(catalogue, model.data.items, model.popularity, served)
        return Loaded(
            items, served, record.id, TailReader(self._database, served, dataset, record.change_count)
        )


def _sample_popularity(database: Database, dataset: Dataset) -> tuple[Index, Popularity]:
    """What answers before the first model: item averages over a bounded sample of the users."""
    settings = dataset.settings
    entries = interactions.read(database, dataset, interactions.user_blocks(dataset)[0])
    entries = summed(entries[is_feedback(entries["type"], events=dataset.events)])
    entries = entries[entries["item"] < dataset.next_item_key]  # the catalogue may not have later ones
    if not (dataset.events or settings.scale):
        entries = np.delete(entries, find_strays(entries["user"], entries["value"].astype(np.float32)))
    items, values = Index.of(np.unique(entries["item"])), entries["value"].astype(np.float32)
    users = Index.of(np.unique(entries["user"]))
    shape = len(users), len(items)
    table = SparseRows.from_entries(users.rows(entries["user"]), items.rows(entries["item"]), values, shape)
    threshold = settings.like_threshold
    if threshold is None and len(values):
        threshold = default_like_threshold(table)
    popularity = measure_popularity(table, None if dataset.events else threshold)
    if not len(values) and settings.scale:
        popularity = replace(popularity, mean=sum(settings.scale) / 2)
    return items, popularity
