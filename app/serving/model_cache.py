"""Served models, copied from SQL to local files so that processes map them and share the memory."""

import logging
import time
import uuid
from contextlib import suppress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from app.model.compute.lanes import aligned_panel
from app.model.fit import Model
from app.model.packing import ALIGNMENT, intact, unpack
from app.serving.served import Served
from app.store import models
from app.store.database import Connection
from app.store.models import ModelRecord

log = logging.getLogger(__name__)

GRACE_SECONDS = 2.0
# A map keeps a file descriptor open, so the many small models are copied to memory instead.
MAPPED_FROM_BYTES = 32 * 2**20


def open_model(connection: Connection, record: ModelRecord, folder: Path) -> Served | None:
    """None if it is damaged."""
    path = folder / f"{record.id}.model"
    if (data := _mapped(path, record)) is None:
        _cache(connection, record, path)
        if (data := _mapped(path, record)) is None and (data := download(connection, record)) is None:
            return None
    model = unpack(Model, record.layout, data)
    return Served(
        record.id, record.version, record.revision, record.summary["carried_from"], len(data), model
    )


def download(connection: Connection, record: ModelRecord) -> NDArray[np.uint8] | None:
    """None if what SQL holds does not match its checksum."""
    data, size = np.empty(record.layout["bytes"], np.uint8), 0
    for chunk in models.read_data(connection, record):
        if (size := size + len(chunk)) > len(data):
            return None
        data[size - len(chunk) : size] = np.frombuffer(chunk, np.uint8)
    return data if intact(record.layout, data[:size]) else None


def prune(folder: Path, keep: set[str | None]) -> None:
    """Delete cached models that are no longer served. A process that has one mapped can still read it."""
    for path in folder.glob("*.model"):
        with suppress(OSError):
            if path.name.partition(".")[0] not in keep and path.stat().st_mtime < time.time() - GRACE_SECONDS:
                path.unlink()


def _mapped(path: Path, record: ModelRecord) -> NDArray[np.uint8] | None:
    """None if the file is missing or damaged."""
    try:
        data = np.asarray(np.memmap(path, np.uint8, mode="r"))
        if len(data) < MAPPED_FROM_BYTES:
            copy = aligned_panel(len(data) // ALIGNMENT + 1).ravel().view(np.uint8)[: len(data)]
            copy[:] = data
            data = copy
    except (OSError, ValueError):
        return None
    return data if intact(record.layout, data) else None


def _cache(connection: Connection, record: ModelRecord, path: Path) -> None:
    """A chunk at a time, so that a large model is never in memory beside its file."""
    draft = path.with_suffix(f".{uuid.uuid4().hex}.model")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.writelines(models.read_data(connection, record))
        draft.replace(path)
    except OSError as error:
        log.warning("Could not cache a model, so it is held in memory: %s", error)
    finally:
        with suppress(OSError):
            draft.unlink()
