"""What one request reads from: the dataset's row, with the model and catalogue that the row names."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from app.errors import Unavailable
from app.serving import model_cache
from app.serving.catalogue import Catalogue
from app.serving.model_cache import Served
from app.serving.stand_in import StandIn, read_stand_in
from app.store import datasets, models
from app.store.database import Connection, Database
from app.store.datasets import Dataset


@dataclass(frozen=True)
class Snapshot:
    connection: Connection
    dataset: Dataset
    catalogue: Catalogue
    source: Served | StandIn

    @property
    def model_version(self) -> int | None:
        return self.source.version if isinstance(self.source, Served) else None

    def served(self) -> Served:
        if isinstance(self.source, Served):
            return self.source
        wait = "It is being fitted" if self.dataset.rating_count else "Write some ratings first"
        raise Unavailable("no_model_yet", f"The dataset has no model yet. {wait}, then try again.")


@dataclass
class _Loaded:
    lock: threading.Lock = field(default_factory=threading.Lock)
    catalogue: Catalogue = field(default_factory=Catalogue)
    source: Served | StandIn | None = None


class Snapshots:
    """One process's memory of its datasets. Every request checks it against SQL, so none is stale."""

    def __init__(self, database: Database, cache_dir: Path) -> None:
        self._database, self._cache_dir = database, cache_dir
        self._loaded: dict[int, _Loaded] = {}

    @contextmanager
    def open(self, name: str) -> Iterator[Snapshot]:
        with self._database.read() as connection:
            dataset = datasets.get(connection, name)
            loaded = self._loaded.get(dataset.id) or self._loaded.setdefault(dataset.id, _Loaded())
            catalogue, source = loaded.catalogue, loaded.source
            if (
                source is None
                or not _fits(source, dataset)
                or catalogue.revision < dataset.catalogue_revision
            ):
                with loaded.lock:
                    # The row is read again, since a newer model may have been loaded while this waited.
                    dataset = datasets.get_by_id(connection, dataset.id)
                    catalogue, source = self._refresh(connection, dataset, loaded)
            yield Snapshot(connection, dataset, catalogue, source)

    def forget_unserved(self) -> None:
        """Let go of deleted datasets and replaced models, in memory and on disk."""
        with self._database.read() as connection:
            served = models.served_ids(connection)
        for dataset_id, loaded in list(self._loaded.items()):
            if dataset_id not in served:
                del self._loaded[dataset_id]
            elif isinstance(source := loaded.source, Served) and source.id != served[dataset_id]:
                loaded.source = None
        model_cache.prune(self._cache_dir, set(served.values()))

    def _refresh(
        self, connection: Connection, dataset: Dataset, loaded: _Loaded
    ) -> tuple[Catalogue, Served | StandIn]:
        if loaded.catalogue.revision < dataset.catalogue_revision:
            loaded.catalogue = loaded.catalogue.brought_up_to(connection, dataset)
        source = loaded.source
        if source is None or not _fits(source, dataset):
            record = models.served(connection, dataset)
            source = loaded.source = (
                model_cache.open_model(connection, record, self._cache_dir)
                if record
                else read_stand_in(connection, dataset)
            )
        return loaded.catalogue, source


def _fits(source: Served | StandIn, dataset: Dataset) -> bool:
    if isinstance(source, Served):
        return source.id == dataset.model_id
    return dataset.model_id is None and source.revision == dataset.revision
