"""The settings that an import set, which its report records so that an undo can put back the earlier ones."""

from contextlib import suppress
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection

from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import Conflict, Invalid
from rankwise.store import datasets, imports
from rankwise.store.configure import change_settings, check_settings
from rankwise.store.datasets import Dataset
from rankwise.store.imports import Import

Record = dict[str, dict[str, Any]]
"""For each setting, its value `before` and `after`. A `feedback` that was never set is None."""


def record(before: DatasetSettings, after: DatasetSettings, asked: DatasetSettings) -> Record:
    """The settings that an import changed or `asked` for, be they so already."""
    old = _values(before)
    new = _values(after)
    names = asked.model_fields_set | {name for name in new if new[name] != old[name]}
    return {name: {"before": old[name], "after": new[name]} for name in names}


def restorable(connection: Connection, dataset: Dataset, job: Import) -> list[str]:
    """The import's settings whose earlier values suit the stored rows. It may scan them all, so it runs
    before the lock."""
    names = []
    for name, change in job.settings.items():
        with suppress(Conflict, Invalid):
            check_settings(connection, dataset, _as_settings(name, change["before"]), purge=False)
            names.append(name)
    return names


def restore(connection: Connection, job: Import, scanned: Dataset, names: list[str]) -> None:
    """Put back the settings of an undone import, of which `names` were `restorable` in the dataset as it was
    `scanned`. One that has been changed since stays, and one that a later import needs is left to its
    undo."""
    for name, change in job.settings.items():
        dataset = datasets.get_by_id(connection, scanned.id, lock=True)
        if heir := _heir(connection, dataset, job, name):
            inherited = heir.settings.get(name, change) | {"before": change["before"]}
            imports.update_report(connection, heir, settings=heir.settings | {name: inherited})
        elif name in names and _values(dataset.settings)[name] == change["after"]:
            with suppress(Conflict, Invalid):
                _put_back(connection, dataset, name, change["before"], scanned)


def _heir(connection: Connection, dataset: Dataset, job: Import, name: str) -> Import | None:
    """The next import that set the setting from this one's value, or whose rows rest on its `feedback`."""
    for other in sorted(imports.undoable(connection, dataset), key=attrgetter("key")):
        if (other.key or 0) < (job.key or 0):
            continue
        if name in other.settings:
            return other if other.settings[name]["before"] == job.settings[name]["after"] else None
        if name == "feedback" and other.kind == "ratings":
            return other
    return None


def _put_back(connection: Connection, dataset: Dataset, name: str, value: object, scanned: Dataset) -> None:
    change_settings(connection, dataset, _as_settings(name, value), scanned, purge=False)
    if name == "feedback" and value is None:
        undecided = DatasetSettings(**dataset.settings.model_dump(exclude={"feedback"}))
        datasets.set_columns(connection, dataset, settings=undecided.to_json())


def _values(settings: DatasetSettings) -> dict[str, Any]:
    feedback = settings.feedback if settings.names_feedback else None
    return settings.model_dump(mode="json") | {"feedback": feedback}


def _as_settings(name: str, value: object) -> DatasetSettings:
    if name == "feedback" and value is None:
        value = DatasetSettings().feedback
    return DatasetSettings.model_validate({name: value})
