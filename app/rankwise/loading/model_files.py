"""Reads a stored model from SQL by way of a local file, which processes share."""

import logging
import time
import uuid
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from rankwise.linalg.simd import aligned
from rankwise.models.model import Model
from rankwise.store import models
from rankwise.store.database import Connection
from rankwise.store.models import ModelRecord
from rankwise.training.artifact import ALIGNMENT, Unreadable, unpack

log = logging.getLogger(__name__)

GRACE_SECONDS = 2.0
# A map keeps a file descriptor open, so the many small models are copied to memory instead.
MAPPED_FROM_BYTES = 32 * 2**20


def open_model(connection: Connection, record: ModelRecord, folder: Path) -> Model:
    """Load a model through the cache `folder`, so that processes share a large one. Raises Unreadable."""
    path = folder / f"{record.id}.model"
    with suppress(OSError, ValueError, Unreadable):
        return _read_file(path, record)
    try:
        _write_file(connection, record, path)
        return _read_file(path, record)
    except (OSError, ValueError) as error:
        log.warning("Could not cache a model, so it is held in memory: %s", error)
        return _download(connection, record)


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
