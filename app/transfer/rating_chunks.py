"""A ratings file into chunks, and a chunk into the store."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from app.dataset_settings import DatasetSettings
from app.store import keys, schema
from app.store.database import Connection
from app.store.datasets import Dataset
from app.store.merge import KeyedBatch, Merged, merge_keyed
from app.timestamps import UNDATED
from app.transfer.files.options import ReadOptions
from app.transfer.files.ratings import open_ratings
from app.transfer.grouping import sorted_chunks, spill_by_user
from app.transfer.prepared import Prepared, Progress

MAX_REMEMBERED_ITEMS = 500_000


def prepare(
    dataset: Dataset | None, folder: Path, *, path: Path, options: ReadOptions, progress: Progress
) -> Prepared:
    settings = dataset.settings if dataset else DatasetSettings()
    with open_ratings(path, options, events=settings.events, scale=settings.scale) as file:
        buckets = spill_by_user(_counted(file.frames(), progress), folder, path.stat().st_size)
        report = file.report()
    chunks = (
        (len(rows), rows.write_ipc(None, compression="lz4").getvalue()) for rows in sorted_chunks(buckets)
    )
    return Prepared(report, report.values.count, chunks)


class ChunkMerger:
    """Every chunk names much the same items, so their keys are remembered."""

    def __init__(self, *, overwrite: bool) -> None:
        self._overwrite = overwrite
        self._item_keys: dict[str, int] = {}

    def __call__(self, connection: Connection, dataset: Dataset, data: bytes) -> Merged:
        if len(self._item_keys) > MAX_REMEMBERED_ITEMS:
            self._item_keys.clear()
        rows = pl.read_ipc(data)
        batch = KeyedBatch(
            _assign(connection, dataset, rows["user"], {}),
            _assign(connection, dataset, rows["item"], self._item_keys),
            rows["rating"].to_numpy(),
            rows["timestamp"].fill_null(UNDATED).to_numpy(),
        )
        return Merged.of(merge_keyed(connection, dataset, batch, overwrite=self._overwrite))


def _assign(
    connection: Connection, dataset: Dataset, names: pl.Series, known: dict[str, int]
) -> keys.Assigned:
    """Adds to `known`."""
    distinct = names.unique(maintain_order=True)
    listed = distinct.to_list()
    unknown = [name for name in listed if name not in known]
    assigned = keys.assign(
        connection, schema.users if names.name == "user" else schema.items, dataset, unknown
    )
    known.update(zip(unknown, assigned.keys.tolist(), strict=True))
    found = names.replace_strict(distinct, pl.Series([known[name] for name in listed], dtype=pl.Int32))
    return keys.Assigned(found.to_numpy(), assigned.added)


def _counted(frames: Iterator[pl.DataFrame], progress: Progress) -> Iterator[pl.DataFrame]:
    done = 0
    for frame in frames:
        done += len(frame)
        progress("reading", done, None)
        yield frame
