"""One process's memory of its datasets: which model and catalogue are loaded, within a budget."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from app.errors import NotFound
from app.serving import model_cache
from app.serving.catalogue import Catalogue
from app.serving.served import Served
from app.serving.shelf import Shelf
from app.serving.snapshot import Prepared, Snapshot
from app.serving.stand_in import StandIn, read_stand_in
from app.store import datasets, models
from app.store.database import Connection, Database
from app.store.datasets import Dataset
from app.store.heads import Head

log = logging.getLogger(__name__)

BYTES_PER_ITEM = 300  # about what a catalogue entry takes, with its name and title
# A model this large takes long enough to load that requests should not wait for its successor.
LARGE_BYTES = 32 * 2**20
IDLE_SECONDS = 60


@dataclass(frozen=True)
class _Loaded:
    shelf: Shelf
    source: Served | StandIn

    @property
    def served(self) -> Served | None:
        return self.source if isinstance(self.source, Served) else None

    def has_model_of(self, dataset: Dataset) -> bool:
        if isinstance(self.source, Served):
            return self.source.id == dataset.model_id
        recent = self.source.revision == dataset.revision or time.monotonic() < self.source.good_until
        return dataset.model_id is None and recent

    def is_current(self, dataset: Dataset) -> bool:
        return self.has_model_of(dataset) and self.shelf.catalogue.revision >= dataset.catalogue_revision

    def will_do(self, dataset: Dataset) -> bool:
        """An older model is never wrong, since changed users and erased names come from SQL."""
        old = self.served
        return self.is_current(dataset) or (
            old is not None
            and old.size >= LARGE_BYTES
            and old.version < dataset.last_model_version
            and dataset.model_id is not None
            and not dataset.pinned
            and (old.model.ratings is None) == dataset.settings.events
            and self.shelf.catalogue.revision >= dataset.catalogue_revision
        )


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    catalogue: Catalogue = field(default_factory=Catalogue)
    loaded: _Loaded | None = None
    used_at: float = 0

    @property
    def size(self) -> int:
        served = loaded.served if (loaded := self.loaded) else None
        return BYTES_PER_ITEM * len(self.catalogue) + (served.size if served else 0)


class Snapshots:
    """Every request checks what is loaded against SQL."""

    def __init__(self, database: Database, cache_dir: Path, memory_budget: int) -> None:
        self._database, self._cache_dir, self._memory_budget = database, cache_dir, memory_budget
        self._slots: dict[int, _Slot] = {}

    @contextmanager
    def open(self, name: str) -> Iterator[Snapshot]:
        with self._database.read() as connection:
            dataset = datasets.get(connection, name)
            slot = self._slots.get(dataset.id) or self._slots.setdefault(dataset.id, _Slot())
            loaded, slot.used_at = slot.loaded, time.monotonic()
            if not loaded or not loaded.will_do(dataset):
                dataset, loaded = self._catch_up(connection, dataset.id, slot)
            yield Snapshot(dataset, loaded.shelf, loaded.served, connection)

    def prepared(self, head: Head) -> Prepared | None:
        """None if something would have to be loaded first."""
        slot = self._slots.get(head.dataset.id)
        if not slot or not (loaded := slot.loaded) or not loaded.will_do(head.dataset):
            return None
        slot.used_at = time.monotonic()
        return Prepared(Snapshot(head.dataset, loaded.shelf, loaded.served, head))

    def load(self, name: str, waiting: list[None]) -> list[None]:
        """Bring into memory the dataset that these requests are waiting for."""
        with self.open(name):
            return waiting

    def catch_up(self, dataset_id: int) -> None:
        """Swap in the dataset's served model now, if this process holds another."""
        if (slot := self._slots.get(dataset_id)) and slot.loaded:
            with suppress(NotFound), self._database.read() as connection:
                self._catch_up(connection, dataset_id, slot)

    def tidy(self) -> None:
        """Let go of deleted datasets and replaced models, in memory and on disk, or swap those in use."""
        with self._database.read() as connection:
            served = models.served_ids(connection)
        for dataset_id, slot in list(self._slots.items()):
            model = loaded.served if (loaded := slot.loaded) else None
            if dataset_id not in served:
                self._slots.pop(dataset_id, None)
            elif model and model.id != served[dataset_id]:
                if model.size >= LARGE_BYTES and time.monotonic() - slot.used_at < IDLE_SECONDS:
                    self.catch_up(dataset_id)
                else:
                    slot.loaded = None
        model_cache.prune(self._cache_dir, set(served.values()))

    def loaded_bytes(self) -> int:
        return sum(slot.size for slot in list(self._slots.values()))

    def _catch_up(self, connection: Connection, dataset_id: int, slot: _Slot) -> tuple[Dataset, _Loaded]:
        while True:
            with slot.lock:
                # The row is read again, since a newer model may have been loaded while this waited.
                dataset = datasets.get_by_id(connection, dataset_id)
                loaded = slot.loaded = self._load(connection, dataset, slot)
            if loaded:
                self._keep_to_budget(slot)
                return dataset, loaded

    def _keep_to_budget(self, needed: _Slot) -> None:
        """Let go of the datasets least recently asked for."""
        excess = self.loaded_bytes() - self._memory_budget
        for dataset_id, slot in sorted(self._slots.copy().items(), key=lambda entry: entry[1].used_at):
            if excess > 0 and slot is not needed:
                excess -= slot.size
                self._slots.pop(dataset_id, None)

    def _load(self, connection: Connection, dataset: Dataset, slot: _Slot) -> _Loaded | None:
        """None if the model that the row names has just been dropped, or is damaged."""
        loaded = slot.loaded
        if loaded and loaded.is_current(dataset):
            return loaded
        source = loaded.source if loaded and loaded.has_model_of(dataset) else self._read(connection, dataset)
        if source is None:
            return None
        if slot.catalogue.revision < dataset.catalogue_revision:
            slot.catalogue = slot.catalogue.brought_up_to(connection, dataset)
        if isinstance(source, Served):
            return _Loaded(Shelf(slot.catalogue, source.model.table.items, source.model.popularity), source)
        return _Loaded(Shelf(slot.catalogue, source.items, source.popularity), source)

    def _read(self, connection: Connection, dataset: Dataset) -> Served | StandIn | None:
        if dataset.model_id is None:
            return read_stand_in(connection, dataset)
        record = models.served(connection, dataset)
        if record and (served := model_cache.open_model(connection, record, self._cache_dir)):
            return served
        log.warning("The model of %r is damaged, or was dropped while it was read", dataset.name)
        with self._database.write() as writer:
            models.condemn(writer, datasets.get_by_id(writer, dataset.id, lock=True), dataset.model_id)
        return None
