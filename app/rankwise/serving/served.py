"""A model that is being served: read from SQL by way of a local file, with what requests derive from it."""

import logging
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from rankwise.caches import drop_oldest
from rankwise.data.events import positive
from rankwise.data.interactions import Interactions, Type
from rankwise.linalg.partitions import joined
from rankwise.linalg.simd import aligned
from rankwise.linalg.sparse import SparseRows
from rankwise.models.model import Model
from rankwise.models.neighbors.svd import Axis, CosineSearch
from rankwise.store import models
from rankwise.store.database import Connection
from rankwise.store.models import ModelRecord
from rankwise.training.artifact import ALIGNMENT, Unreadable, unpack

log = logging.getLogger(__name__)

SEARCHES_KEPT = 8
GRACE_SECONDS = 2.0
# A map keeps a file descriptor open, so the many small models are copied to memory instead.
MAPPED_FROM_BYTES = 32 * 2**20


@dataclass(frozen=True)
class ServedModel:
    """One published model in memory."""

    record: ModelRecord
    model: Model
    searches: dict[tuple[Axis, int], CosineSearch] = field(default_factory=dict)
    windows: dict[float, NDArray[np.int64]] = field(default_factory=dict)

    def table(self, users: NDArray[np.int32]) -> SparseRows:
        """Some users × items: the ratings or, in an events dataset, the summed events that stand."""
        return self._table_of(self.model.data.interactions.take(users))

    def _table_of(self, log: Interactions) -> SparseRows:
        if log.types is None or not self.model.ratings:
            return positive(log).matrix()
        rated = log.where(log.types == Type.RATING)
        return SparseRows(rated.starts, rated.items, rated.values, len(self.model.popularity.support))

    @cached_property
    def user_support(self) -> NDArray[np.int64]:
        """Each user's number of items in the reduced space. A guest has 0, so as to be no neighbour."""
        log = self.model.data.interactions
        support = log.counts if log.types is None else joined(self._table_of(b).counts for b in log.blocks())
        if (guests := self.model.data.guests) is not None:
            support[guests] = 0
        return support[: len(self.model.space.user_vectors)]

    @cached_property
    def typical_peak(self) -> float:
        """The median over users of their largest value, which no one user can move."""
        tables = map(self._table_of, self.model.data.interactions.blocks())
        peaks = (np.maximum.reduceat(table.values, table.starts[:-1][table.counts > 0]) for table in tables)
        return float(np.median(joined(peaks)))

    def users_within(self, days: float) -> NDArray[np.int64]:
        """Each item's users over the last `days`. Counting reads the whole log, so a few counts are kept."""
        if (counts := self.windows.get(days)) is None:
            chart, log = self.model.chart, self.model.data.interactions
            counts = self.windows[days] = (
                chart.users_within(log, days) if chart else np.zeros(log.width, np.int64)
            )
            drop_oldest(self.windows, SEARCHES_KEPT)
        return counts

    def search(self, axis: Axis, rank: int) -> CosineSearch:
        """The search of one axis at one rank. Making it reads every vector, so the last few are kept."""
        if not (search := self.searches.get((axis, rank))):
            search = self.searches[axis, rank] = self.model.space.search(axis, rank)
            drop_oldest(self.searches, SEARCHES_KEPT)
        return search


def open_model(connection: Connection, record: ModelRecord, folder: Path) -> ServedModel:
    """Load a model through the cache `folder`, so that processes share a large one. Raises Unreadable."""
    path = folder / f"{record.id}.model"
    with suppress(OSError, ValueError, Unreadable):
        return ServedModel(record, _read_file(path, record))
    try:
        _write_file(connection, record, path)
        return ServedModel(record, _read_file(path, record))
    except (OSError, ValueError) as error:
        log.warning("Could not cache a model, so it is held in memory: %s", error)
        return ServedModel(record, _download(connection, record))


def open_once(connection: Connection, record: ModelRecord) -> Model:
    """Load a model through a file with no name, so that only what is read of it takes memory. Raises
    Unreadable."""
    try:
        with TemporaryFile() as file:
            file.writelines(models.read_data(connection, record))
            file.flush()
            return _read_file(file, record)
    except (OSError, ValueError):
        return _download(connection, record)


def _download(connection: Connection, record: ModelRecord) -> Model:
    """Read a model from SQL straight into memory. Raises Unreadable."""
    data, size = _empty(record.summary["bytes"]), 0
    for chunk in models.read_data(connection, record):
        if (size := size + len(chunk)) > len(data):
            raise Unreadable("it is longer than its summary says")
        data[size - len(chunk) : size] = np.frombuffer(chunk, np.uint8)
    return unpack(record.layout, data[:size])


def prune_cache(folder: Path, keep: set[str | None]) -> None:
    """Delete cached models that are no longer served. A process that has one mapped can still read it."""
    for path in folder.glob("*.model"):
        with suppress(OSError):
            if path.name.partition(".")[0] not in keep and path.stat().st_mtime < time.time() - GRACE_SECONDS:
                path.unlink()


def _empty(size: int) -> NDArray[np.uint8]:
    return aligned(size // ALIGNMENT + 1, ALIGNMENT // 4).ravel().view(np.uint8)[:size]


def _read_file(file: Path | BinaryIO, record: ModelRecord) -> Model:
    data = mapped = np.asarray(np.memmap(file, np.uint8, mode="r"))
    if len(mapped) < MAPPED_FROM_BYTES:
        data = _empty(len(mapped))
        data[:] = mapped
    return unpack(record.layout, data)


def _write_file(connection: Connection, record: ModelRecord, path: Path) -> None:
    """A chunk at a time, so that a large model is never in memory beside its file."""
    draft = path.with_suffix(f".{uuid.uuid4().hex}.model")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            file.writelines(models.read_data(connection, record))
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
