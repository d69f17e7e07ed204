"""Changes a dataset's settings, unless its stored data rules the change out."""

from sqlalchemy import Connection, select

from app.dataset_settings import DatasetSettings
from app.errors import Conflict, Invalid
from app.store import datasets, fits, imports, models, users
from app.store.database import Database
from app.store.datasets import Dataset


def configure(database: Database, name: str, changes: DatasetSettings) -> bool:
    """Create the dataset or change the settings named. Returns whether it was created."""
    # The long scan runs before the lock; under the lock only users who wrote since are left to check.
    with database.read() as connection:
        if scanned := datasets.find(connection, name):
            _check_scale(connection, scanned, changes.scale, since=0)
    with database.write() as connection:
        dataset, created = datasets.lock_or_create(connection, name)
        old, new = dataset.settings, dataset.settings.changed_by(changes)
        if new == old:
            return created
        _check_together(new)
        if (new.feedback, new.scale) != (old.feedback, old.scale):
            imports.refuse_while_merging(connection, dataset)
        since = scanned.revision if scanned and scanned.id == dataset.id else 0
        _check_scale(connection, dataset, changes.scale, since)
        if new.feedback != old.feedback:
            if dataset.rating_count:
                detail = f"The dataset holds {old.feedback}. Keep {new.feedback} in a dataset of their own."
                raise Conflict("feedback_conflict", detail)
            models.withdraw(connection, dataset)
            fits.cancel(connection, dataset, "The dataset's feedback was changed during the fit.")
        datasets.advance(connection, dataset, settings=new.model_dump_json())
    return created


def _check_together(settings: DatasetSettings) -> None:
    if settings.neighbor_rank and settings.neighbor_rank > settings.max_rank:
        detail = f"neighbor_rank {settings.neighbor_rank} is above max_rank {settings.max_rank}. Change one."
        raise Invalid("invalid_settings", detail)
    scale, threshold = settings.scale, settings.like_threshold
    if scale and threshold is not None and not scale[0] <= threshold <= scale[1]:
        raise Invalid("invalid_settings", f"like_threshold {threshold:g} must lie within the scale.")


def _check_scale(
    connection: Connection, dataset: Dataset, scale: tuple[float, float] | None, since: int
) -> None:
    if scale is None or scale == dataset.settings.scale:
        return
    table = dataset.feedback_table
    query = select(table.c.rating).where(table.c.dataset_id == dataset.id, ~table.c.rating.between(*scale))
    if since:
        query = query.where(table.c.user_key.in_(users.changed_since(dataset, since)))
    if (outside := connection.scalar(query.limit(1))) is not None:
        detail = f"The stored rating {outside:g} is outside that scale. Widen it, or delete such ratings."
        raise Conflict("scale_conflict", detail)
