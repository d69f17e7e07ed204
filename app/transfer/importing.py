"""Imports a ratings file: all of it is checked and staged before any of it is stored."""

from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from app.dataset_settings import DatasetSettings
from app.errors import Conflict, Invalid, RankwiseError
from app.store import chunks, datasets, imports
from app.store.database import Database
from app.store.imports import Import
from app.store.schema import import_chunks
from app.transfer.files.options import ReadOptions
from app.transfer.files.ratings import open_ratings
from app.transfer.files.report import ReadReport
from app.transfer.grouping import sorted_chunks, spill_by_user
from app.transfer.merging import encode_chunk, give_up, merge_staged


@dataclass(frozen=True)
class ImportRules:
    strict: bool = False
    overwrite: bool = False


def import_ratings(
    database: Database, name: str, path: Path, options: ReadOptions, rules: ImportRules
) -> Import:
    with database.write() as connection:
        settings = _settings(datasets.find(connection, name))
        job = imports.create(connection, name, overwrite=rules.overwrite)
    try:
        report = _stage(database, job, path, options, settings, strict=rules.strict)
        job = _begin_merge(database, job, settings, report)
    except BaseException as error:
        give_up(
            database, job, error.detail if isinstance(error, RankwiseError) else "The import was cut short."
        )
        raise
    return merge_staged(database, job)


def check_ratings(
    database: Database, name: str, path: Path, options: ReadOptions, rules: ImportRules
) -> dict[str, Any]:
    """A dry run: the report that an import would give, with every usable row counted as accepted."""
    with database.read() as connection:
        settings = _settings(datasets.find(connection, name))
    with open_ratings(path, options, events=settings.events, scale=settings.scale) as file:
        usable = sum(map(len, file.frames()))
        return {"accepted": usable, **asdict(_accept(file.report(), strict=rules.strict))}


def _stage(
    database: Database,
    job: Import,
    path: Path,
    options: ReadOptions,
    settings: DatasetSettings,
    *,
    strict: bool,
) -> ReadReport:
    with TemporaryDirectory(prefix="rankwise-") as folder:
        with open_ratings(path, options, events=settings.events, scale=settings.scale) as file:
            buckets = spill_by_user(file.frames(), Path(folder), path.stat().st_size)
            report = _accept(file.report(), strict=strict)
        for position, data in enumerate(map(encode_chunk, sorted_chunks(buckets))):
            with database.write_step() as connection:
                imports.touch(connection, job)
                chunks.add(connection, import_chunks, job.id, position, data)
    return report


def _begin_merge(database: Database, job: Import, checked: DatasetSettings, report: ReadReport) -> Import:
    """The commit after which the whole file will be stored, whatever becomes of this process."""
    with database.write() as connection:
        dataset, created = datasets.lock_or_create(connection, job.dataset_name)
        if (dataset.settings.feedback, dataset.settings.scale) != (checked.feedback, checked.scale):
            raise Conflict(
                "settings_changed", "The feedback or scale changed meanwhile. Send the file again."
            )
        outcome = orjson.dumps({"dataset_created": created, **asdict(report)}).decode()
        imports.touch(connection, job, status="merging", dataset_id=dataset.id, report=outcome)
        return imports.get(connection, job.dataset_name, job.id)


def _accept(report: ReadReport, *, strict: bool) -> ReadReport:
    if strict and report.rejected:
        first = report.errors[0]
        detail = (
            f"Nothing was stored. Bad rows: {report.rejected}; the first is line {first.line}: {first.reason}"
        )
        raise Invalid("bad_rows", detail)
    return report


def _settings(dataset: datasets.Dataset | None) -> DatasetSettings:
    return dataset.settings if dataset else DatasetSettings()
