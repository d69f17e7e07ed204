"""Regroups a file's rows by user, through temporary files, so that memory stays bounded."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

FILE_BYTES_PER_BUCKET = 8 * 2**20
MAX_BUCKETS = 256
ROWS_PER_CHUNK = 25_000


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
