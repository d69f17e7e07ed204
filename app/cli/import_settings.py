"""Settings given with an import. They govern how its rows are read, but last only if it is stored."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from app.cli.workspace import throwaway_workspace
from app.dataset_settings import DatasetSettings
from app.errors import RankwiseError
from app.store import datasets, imports
from app.store.configure import configure
from app.store.database import Database


@contextmanager
def configured_for_import(database: Database, name: str, changes: DatasetSettings) -> Iterator[bool]:
    """Yields whether the dataset was created."""
    if not changes.model_fields_set:
        yield False
        return
    before = _settings(database, name).model_dump(include=changes.model_fields_set)
    created = configure(database, name, changes)
    try:
        yield created
    except BaseException:
        with suppress(RankwiseError):
            if created:
                _delete_if_empty(database, name)
            else:
                configure(database, name, DatasetSettings(**before))
        raise


@contextmanager
def rehearsal_database(database: Database, name: str, changes: DatasetSettings) -> Iterator[Database]:
    """For a dry run: a throwaway database in which the dataset has the settings that it would get."""
    with throwaway_workspace() as scratch:
        configure(scratch.database, name, _settings(database, name).changed_by(changes))
        yield scratch.database


def _settings(database: Database, name: str) -> DatasetSettings:
    with database.read() as connection:
        dataset = datasets.find(connection, name)
    return dataset.settings if dataset else DatasetSettings()


def _delete_if_empty(database: Database, name: str) -> None:
    with database.write() as connection:
        dataset = datasets.get(connection, name, lock=True)
        imports.refuse_while_merging(connection, dataset)
        if not dataset.item_count:
            datasets.delete(connection, dataset)
