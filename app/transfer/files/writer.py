"""The one writer of tables. What it writes, the reader gives back exactly."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import polars as pl

from app.transfer.files.formulas import guard

_RFC_3339 = "%Y-%m-%dT%H:%M:%S%.fZ"


def write_table(
    frames: Iterable[pl.DataFrame], schema: pl.Schema, format: Literal["csv", "jsonl", "parquet"]
) -> Iterator[bytes]:
    """The bytes of a file, holding one frame in memory at a time. Datetimes must be in UTC."""
    write = {"csv": _csv, "jsonl": _jsonl, "parquet": _parquet}[format]
    return write((frame.select(schema.names()).cast(schema) for frame in frames), schema)


def _csv(frames: Iterator[pl.DataFrame], schema: pl.Schema) -> Iterator[bytes]:
    yield schema.to_frame().write_csv().encode()
    for frame in frames:
        guarded = frame.with_columns(guard(pl.col(pl.String)))
        # Quotes keep the spaces around an id, and keep a spreadsheet from splitting it at a semicolon.
        text = guarded.write_csv(include_header=False, quote_style="non_numeric", datetime_format=_RFC_3339)
        yield text.encode()


def _jsonl(frames: Iterator[pl.DataFrame], schema: pl.Schema) -> Iterator[bytes]:
    for frame in frames:
        yield frame.with_columns(pl.col(pl.Datetime).dt.to_string(_RFC_3339)).write_ndjson().encode()


def _parquet(frames: Iterator[pl.DataFrame], schema: pl.Schema) -> Iterator[bytes]:
    """Polars cannot append to a Parquet file, so the frames go to disk and are joined there."""
    with TemporaryDirectory() as folder:
        parts = [Path(folder, "empty")]
        schema.to_frame().write_parquet(parts[0])
        for number, frame in enumerate(frames):
            parts.append(Path(folder, str(number)))
            frame.write_parquet(parts[-1], compression="lz4")
        whole = Path(folder, "whole")
        pl.scan_parquet(parts, glob=False).sink_parquet(whole)
        with whole.open("rb") as file:
            while chunk := file.read(2**20):
                yield chunk
