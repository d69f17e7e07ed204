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

MAX_REMEMBERED_ITEMS = 200_000
_NONE_KNOWN = pl.DataFrame(schema={"name": pl.String, "key": pl.Int32})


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
        self._overwrite, self._items = overwrite, _NONE_KNOWN

    def __call__(self, connection: Connection, dataset: Dataset, data: bytes) -> Merged:
        rows = pl.read_ipc(data)
        raters, _ = _assign(connection, dataset, rows["user"], _NONE_KNOWN)
        rated, known = _assign(connection, dataset, rows["item"], self._items)
        self._items = known.head(MAX_REMEMBERED_ITEMS)
        batch = KeyedBatch(
            raters, rated, rows["rating"].to_numpy(), rows["timestamp"].fill_null(UNDATED).to_numpy()
        )
        return Merged.of(merge_keyed(connection, dataset, batch, overwrite=self._overwrite))


def _assign(
    connection: Connection, dataset: Dataset, names: pl.Series, known: pl.DataFrame
) -> tuple[keys.Assigned, pl.DataFrame]:
    """Also returns `known` with these names added."""
    found = names.to_frame("name").join(known, "name", "left", maintain_order="left")["key"]
    unknown = names.filter(found.is_null()).unique(maintain_order=True)
    axis = schema.users if names.name == "user" else schema.items
    assigned = keys.assign(connection, axis, dataset, unknown.to_list())
    if len(unknown):
        found = found.fill_null(names.replace_strict(unknown, pl.Series(assigned.keys), default=None))
        known = pl.concat([known, pl.DataFrame({"name": unknown, "key": assigned.keys})], rechunk=True)
    return keys.Assigned(found.to_numpy(), assigned.added), known


def _counted(frames: Iterator[pl.DataFrame], progress: Progress) -> Iterator[pl.DataFrame]:
    done = 0
    for frame in frames:
        done += len(frame)
        progress("reading", done, None)
        yield frame
