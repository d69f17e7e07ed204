"""Served models, copied from SQL to local files so that processes map them and share the memory."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from app.errors import Unavailable
from app.model.fit import Model
from app.model.packing import intact, unpack
from app.store import models
from app.store.database import Connection
from app.store.models import ModelRecord

log = logging.getLogger(__name__)

GRACE_SECONDS = 2.0


@dataclass(frozen=True)
class Served:
    id: str
    version: int
    revision: int
    model: Model


def open_model(connection: Connection, record: ModelRecord, folder: Path) -> Served:
    path = folder / f"{record.id}.model"
    data = _mapped(path, record)
    if data is None:
        _download(connection, record, path)
        data = _mapped(path, record)
    if data is None:
        log.error("Model %s does not match its checksum", record.id)
        raise Unavailable("model_unreadable", "The stored model could not be read. POST a fit to replace it.")
    return Served(record.id, record.version, record.revision, unpack(Model, record.layout, data))


def prune(folder: Path, keep: set[str | None]) -> None:
    """Delete cached models that are no longer served. A process that has one mapped can still read it."""
    for path in folder.glob("*.model"):
        with suppress(OSError):
            if path.name.partition(".")[0] not in keep and path.stat().st_mtime < time.time() - GRACE_SECONDS:
                path.unlink()


def _mapped(path: Path, record: ModelRecord) -> np.ndarray | None:
    try:
        data = np.memmap(path, np.uint8, mode="r")
    except (FileNotFoundError, ValueError):
        return None
    return data if intact(record.layout, data) else None


def _download(connection: Connection, record: ModelRecord, path: Path) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=path.parent, prefix=f"{record.id}.", suffix=".model", delete=False) as file:
        file.writelines(models.read_chunks(connection, record.id))
    Path(file.name).replace(path)
