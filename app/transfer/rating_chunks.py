"""Cuts a ratings file into chunks grouped by user, in bounded memory, and merges a chunk into the store."""

from collections.abc import Iterable, Iterator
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
from app.transfer.prepared import Prepared, Progress

MAX_REMEMBERED_ITEMS = 200_000
_NONE_KNOWN = pl.DataFrame(schema={"name": pl.String, "key": pl.Int32})

FILE_BYTES_PER_BUCKET = 8 * 2**20
MAX_BUCKETS = 256
ROWS_PER_CHUNK = 25_000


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


def spill_by_user(frames: Iterable[pl.DataFrame], folder: Path, file_bytes: int) -> list[list[Path]]:
    """Buckets of files. All of a user's rows are in one bucket, in their order in the file."""
    count = min(1 + file_bytes // FILE_BYTES_PER_BUCKET, MAX_BUCKETS)
    buckets: list[list[Path]] = [[] for _ in range(count)]
    for number, frame in enumerate(frames):
        hashed = frame.with_columns(bucket=pl.col("user").hash() % count)
        for (bucket,), rows in hashed.partition_by("bucket", as_dict=True, include_key=False).items():
            buckets[bucket].append(folder / f"{bucket}-{number}.arrow")
            rows.write_ipc(buckets[bucket][-1], compression="lz4")
    return [bucket for bucket in buckets if bucket]


def sorted_chunks(buckets: list[list[Path]]) -> Iterator[pl.DataFrame]:
    """Chunks that follow the table's own order, and never part two ratings of one user and item."""
    for bucket in buckets:
        rows = pl.concat(map(pl.read_ipc, bucket)).sort("user", "item", maintain_order=True)
        pair = rows.select(pl.struct("user", "item").rle_id()).to_series()
        start = 0
        while start < len(rows):
            last = pair[min(start + ROWS_PER_CHUNK, len(rows)) - 1]
            stop = pair.search_sorted(last, side="right")
            yield rows[start:stop]
            start = stop
