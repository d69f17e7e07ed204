"""The newest model of a dataset, which can save the next fit much of its work."""

import logging
from dataclasses import dataclass

from app.model.fit import Model
from app.model.packing import unpack
from app.serving.model_cache import download
from app.store import models
from app.store.database import Database
from app.store.datasets import Dataset
from app.store.models import ModelRecord

log = logging.getLogger(__name__)

# A cold fit of fewer ratings is quick anyway, and depends on nothing but the ratings.
MIN_RATINGS = 200_000


@dataclass(frozen=True)
class Previous:
    record: ModelRecord
    model: Model


def find_previous(database: Database, dataset: Dataset) -> Previous | None:
    """Whichever version is pinned. None if it is small, damaged, or holds an erased user or item."""
    with database.read() as connection:
        record = next(iter(models.published(connection, dataset)), None)
        if not record or record.summary["ratings"] < MIN_RATINGS or record.holds_erased:
            return None
        try:
            if (data := download(connection, record)) is not None:
                return Previous(record, unpack(Model, record.layout, data))
        except (LookupError, StopIteration, TypeError, ValueError):
            log.debug("The layout does not describe a model", exc_info=True)
    log.warning("Version %d of %r cannot be read, so this fit starts cold", record.version, dataset.name)
    return None
