"""Imports a file of ratings or items: all of it is checked and staged before any of it is stored."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from app.dataset_settings import DatasetSettings
from app.errors import Conflict, Invalid, RankwiseError
from app.store import chunks, datasets, imports
from app.store.database import Database
from app.store.datasets import Dataset
from app.store.imports import Import, Kind
from app.store.schema import import_chunks
from app.transfer import item_chunks, rating_chunks
from app.transfer.files.options import CatalogueOptions, ReadOptions
from app.transfer.merging import give_up, merge_staged
from app.transfer.prepared import Prepared, Progress, no_progress

# From the dataset, if it exists yet, and a scratch folder.
_Prepare = Callable[[Dataset | None, Path], Prepared]


@dataclass(frozen=True)
class ImportRules:
    strict: bool = False
    overwrite: bool = False
    """For ratings."""
    hide_missing: bool = False
    """For items."""


def import_ratings(
    database: Database,
    name: str,
    path: Path,
    options: ReadOptions,
    rules: ImportRules,
    progress: Progress = no_progress,
) -> Import:
    prepare = partial(rating_chunks.prepare, path=path, options=options, progress=progress)
    return _import(database, name, "ratings", prepare, rules, progress)


def check_ratings(
    database: Database,
    name: str,
    path: Path,
    options: ReadOptions,
    rules: ImportRules,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    prepare = partial(rating_chunks.prepare, path=path, options=options, progress=progress)
    return _dry_run(database, name, "ratings", prepare, rules)


def import_items(
    database: Database,
    name: str,
    path: Path,
    options: CatalogueOptions,
    rules: ImportRules,
    progress: Progress = no_progress,
) -> Import:
    return _import(database, name, "items", _items(database, path, options, rules, progress), rules, progress)


def check_items(
    database: Database,
    name: str,
    path: Path,
    options: CatalogueOptions,
    rules: ImportRules,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    return _dry_run(database, name, "items", _items(database, path, options, rules, progress), rules)


def _items(
    database: Database, path: Path, options: CatalogueOptions, rules: ImportRules, progress: Progress
) -> _Prepare:
    prepare = partial(item_chunks.prepare, database=database, path=path, options=options, progress=progress)
    return partial(prepare, hide_missing=rules.hide_missing)


def _dry_run(
    database: Database, name: str, kind: Kind, prepare: _Prepare, rules: ImportRules
) -> dict[str, Any]:
    """The report that an import would give, with every usable row counted as accepted."""
    with database.read() as connection:
        dataset = datasets.find(connection, name)
    with _checked(prepare, dataset, rules) as prepared:
        return {"accepted": prepared.rows, **_report(kind, prepared)}


def _import(
    database: Database, name: str, kind: Kind, prepare: _Prepare, rules: ImportRules, progress: Progress
) -> Import:
    with database.write() as connection:
        dataset = datasets.find(connection, name)
        job = imports.create(connection, name, kind, overwrite=rules.overwrite)
    try:
        with _checked(prepare, dataset, rules) as prepared:
            _stage(database, job, prepared, progress)
        job = _begin_merge(database, job, dataset.settings if dataset else DatasetSettings(), prepared)
    except BaseException as error:
        give_up(
            database, job, error.detail if isinstance(error, RankwiseError) else "The import was cut short."
        )
        raise
    return merge_staged(database, job, progress, prepared.rows)


@contextmanager
def _checked(prepare: _Prepare, dataset: Dataset | None, rules: ImportRules) -> Iterator[Prepared]:
    with TemporaryDirectory(prefix="rankwise-") as folder:
        prepared = prepare(dataset, Path(folder))
        if rules.strict and (rejected := prepared.report.rejected):
            first = prepared.report.errors[0]
            detail = (
                f"Nothing was stored. Bad rows: {rejected}; the first is line {first.line}: {first.reason}"
            )
            raise Invalid("bad_rows", detail)
        yield prepared


def _stage(database: Database, job: Import, prepared: Prepared, progress: Progress) -> None:
    done = 0
    for position, (rows, data) in enumerate(prepared.chunks):
        with database.write_step() as connection:
            imports.touch(connection, job)
            chunks.add(connection, import_chunks, job.id, position, data)
        done += rows
        progress("staging", done, prepared.rows)


def _begin_merge(database: Database, job: Import, checked: DatasetSettings, prepared: Prepared) -> Import:
    """The commit after which the whole file will be stored, whatever becomes of this process."""
    with database.write() as connection:
        dataset, created = datasets.lock_or_create(connection, job.dataset_name)
        now = dataset.settings
        if job.kind == "ratings" and (now.feedback, now.scale) != (checked.feedback, checked.scale):
            raise Conflict(
                "settings_changed", "The feedback or scale changed meanwhile. Send the file again."
            )
        outcome = orjson.dumps({"dataset_created": created, **_report(job.kind, prepared)}).decode()
        imports.touch(connection, job, status="merging", dataset_id=dataset.id, report=outcome)
        return imports.get(connection, job.dataset_name, job.id)


def _report(kind: Kind, prepared: Prepared) -> dict[str, Any]:
    return {"kind": kind, "hidden": prepared.hidden, **asdict(prepared.report)}
