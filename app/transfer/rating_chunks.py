"""A ratings file into chunks, and a chunk into the store."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from app.dataset_settings import DatasetSettings
from app.store.database import Connection
from app.store.datasets import Dataset
from app.store.merge import Merged, RatingBatch, merge
from app.timestamps import UNDATED
from app.transfer.files.options import ReadOptions
from app.transfer.files.ratings import open_ratings
from app.transfer.grouping import sorted_chunks, spill_by_user
from app.transfer.prepared import Prepared, Progress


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


def merge_chunk(connection: Connection, dataset: Dataset, data: bytes, *, overwrite: bool) -> Merged:
    rows = pl.read_ipc(data)
    times = rows["timestamp"].fill_null(UNDATED).to_numpy()
    batch = RatingBatch(rows["user"].to_list(), rows["item"].to_list(), rows["rating"].to_numpy(), times)
    return merge(connection, dataset, batch, overwrite=overwrite)


def _counted(frames: Iterator[pl.DataFrame], progress: Progress) -> Iterator[pl.DataFrame]:
    done = 0
    for frame in frames:
        done += len(frame)
        progress("reading", done, None)
        yield frame
