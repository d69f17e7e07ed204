"""Changes a dataset's settings, unless its stored data rules the change out."""

from dataclasses import replace

from sqlalchemy import Connection, select

from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import Conflict, Invalid
from rankwise.intake.values import may_become_events
from rankwise.store import datasets, fits, imports, models, retention, schema, users
from rankwise.store.database import Database, of_dataset
from rankwise.store.datasets import Dataset


def configure(database: Database, name: str, changes: DatasetSettings, *, purge: bool = False) -> bool:
    """Create the dataset or change the settings named. Returns whether it was created.

    `purge` allows a `retain_days` that sweeps most of the events away, and `event_types` that leave stored
    events with no role.
    """
    with database.read() as connection:
        if scanned := datasets.find(connection, name):
            _check_scale(connection, scanned, changes.scale, since=0)
            if not purge:
                _check_roles(connection, scanned, changes, since=0)
            if changes.retain_days and changes.retain_days != scanned.settings.retain_days and not purge:
                retention.refuse_mass_expiry(connection, scanned, changes.retain_days)
    with database.write() as connection:
        dataset, created = datasets.lock_or_create(connection, name)
        change_settings(connection, dataset, changes, scanned, purge=purge)
    return created


def check_settings(
    connection: Connection, dataset: Dataset | None, changes: DatasetSettings, *, purge: bool
) -> DatasetSettings:
    """The settings that the changes would give, without making them. Raises if they would be refused."""
    new = (dataset.settings if dataset else DatasetSettings()).changed_by(changes)
    if changes.model_fields_set:
        _check_together(new)
    if dataset:
        _check_scale(connection, dataset, changes.scale, since=0)
        _check_feedback(dataset, new)
        if not purge:
            _check_roles(connection, dataset, changes, since=0)
    return new


def change_settings(
    connection: Connection,
    dataset: Dataset,
    changes: DatasetSettings,
    scanned: Dataset | None,
    *,
    purge: bool,
) -> None:
    """Change the settings of a locked dataset.

    `scanned` is the dataset as it was when its rows were checked against the new scale and roles. That long
    scan runs before the lock, so that only the users who wrote since are left to check.
    """
    old, new = dataset.settings, dataset.settings.changed_by(changes)
    if dict(new) == dict(old):
        if new.names_feedback != old.names_feedback:
            datasets.set_columns(connection, dataset, settings=new.to_json())
        return
    _check_together(new)
    if (new.feedback, new.scale) != (old.feedback, old.scale) or _dropped_types(dataset, changes):
        imports.refuse_while_merging(connection, dataset)
    since = scanned.revision if scanned and scanned.id == dataset.id else 0
    _check_scale(connection, dataset, changes.scale, since)
    if not purge:
        _check_roles(connection, dataset, changes, since)
    _check_feedback(dataset, new)
    if new.feedback != old.feedback:
        models.withdraw(connection, dataset)
        fits.cancel(connection, dataset, "The dataset's feedback was changed during the fit.")
    datasets.set_columns(connection, dataset, settings=new.to_json(), sweep_at=0 if new.retain_days else None)
    if new.fits_like(old):
        datasets.reschedule(connection, dataset, scenario_revision=dataset.scenario_revision + 1)
    else:
        datasets.advance(connection, dataset)
        datasets.want_fit(connection, dataset)


def settle_on_events(connection: Connection, dataset: Dataset) -> Dataset:
    """A locked dataset that is about to take events. It becomes one of events if they are its first rows,
    and neither `feedback` nor a `scale` says that it is for ratings."""
    settings = dataset.settings
    if not may_become_events(settings) or dataset.interaction_count or dataset.model_id:
        return dataset
    if any(job.kind == "ratings" for job in imports.merging(connection, dataset)):
        return dataset
    settings = settings.changed_by(DatasetSettings(feedback="events"))
    datasets.set_columns(connection, dataset, settings=settings.to_json())
    return replace(dataset, settings=settings)


def _check_feedback(dataset: Dataset, new: DatasetSettings) -> None:
    old = dataset.settings
    if new.feedback != old.feedback and (dataset.event_count if dataset.events else dataset.rating_count):
        detail = f"The dataset holds {old.feedback}. Keep {new.feedback} in a dataset of their own."
        raise Conflict("feedback_conflict", detail)


def _check_together(settings: DatasetSettings) -> None:
    for name in ("neighbor_rank", "user_neighbor_rank", "item_neighbor_rank"):
        if settings.max_rank and ((rank := getattr(settings, name)) or 0) > settings.max_rank:
            raise Invalid(
                "invalid_settings", f"{name} {rank} is above max_rank {settings.max_rank}. Change one."
            )
    scale, threshold = settings.scale, settings.like_threshold
    if scale and threshold is not None and not scale[0] <= threshold <= scale[1]:
        raise Invalid("invalid_settings", f"like_threshold {threshold:g} must lie within the scale.")


def _check_scale(
    connection: Connection, dataset: Dataset, scale: tuple[float, float] | None, since: int
) -> None:
    if scale is None or scale == dataset.settings.scale:
        return
    value = schema.events.c.weight if dataset.events else schema.ratings.c.rating
    table = value.table
    query = select(value).where(of_dataset(table, dataset.id), ~value.between(*scale))
    if since:
        query = query.where(table.c.user_key.in_(users.changed_since(dataset, since)))
    if (outside := connection.scalar(query.limit(1))) is not None:
        detail = f"The stored rating {outside:g} is outside that scale. Widen it, or delete such ratings."
        raise Conflict("scale_conflict", detail)


def _dropped_types(dataset: Dataset, changes: DatasetSettings) -> list[str]:
    """The types of event that have a role now, and would have none after the changes."""
    roles = dataset.settings.changed_by(changes).roles
    return [name for name in dataset.settings.event_types if name not in roles]


def _check_roles(connection: Connection, dataset: Dataset, changes: DatasetSettings, since: int) -> None:
    dropped = _dropped_types(dataset, changes)
    if not dropped:
        return
    events = schema.events
    query = select(events.c.type).where(of_dataset(events, dataset.id), events.c.type.in_(dropped))
    if since:
        query = query.where(events.c.user_key.in_(users.changed_since(dataset, since)))
    if stored := connection.scalar(query.limit(1)):
        raise Conflict(
            "event_types_conflict",
            f"`event_types` replaces the whole setting, so the stored events of type {stored!r:.60} would "
            "have no role. List that type too, with the role ignore if nothing should be learnt from it. "
            "To drop it all the same, add purge=true.",
        )
