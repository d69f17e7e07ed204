"""The one writer of tables. What it writes, the reader gives back exactly."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import orjson
import polars as pl

from rankwise.transfer.files.text import guard

Format = Literal["csv", "jsonl", "parquet"]

_RFC_3339 = "%Y-%m-%dT%H:%M:%S%.fZ"


def write_table(
    frames: Iterable[pl.DataFrame], schema: pl.Schema, format: Format, json_columns: Sequence[str] = ()
) -> Iterator[bytes]:
    """The bytes of a file, holding one frame in memory at a time.

    Datetimes must be in UTC. `json_columns` hold JSON text, which JSON Lines nests rather than quotes.
    """
    typed = (frame.select(schema.names()).cast(schema) for frame in frames)
    if format == "jsonl":
        return _jsonl(typed, json_columns)
    return _csv(typed, schema) if format == "csv" else _parquet(typed, schema)


def _csv(frames: Iterator[pl.DataFrame], schema: pl.Schema) -> Iterator[bytes]:
    yield schema.to_frame().write_csv().encode()
    for frame in frames:
        guarded = frame.with_columns(guard(pl.col(pl.String)))
        # Quotes keep the spaces around an id, and keep a spreadsheet from splitting it at a semicolon.
        text = guarded.write_csv(include_header=False, quote_style="non_numeric", datetime_format=_RFC_3339)
        yield text.encode()


def _jsonl(frames: Iterator[pl.DataFrame], json_columns: Sequence[str]) -> Iterator[bytes]:
    for frame in frames:
        dated = frame.with_columns(pl.col(pl.Datetime).dt.to_string(_RFC_3339))
        yield _nested_lines(dated, json_columns) if json_columns else dated.write_ndjson().encode()


def _nested_lines(frame: pl.DataFrame, json_columns: Sequence[str]) -> bytes:
    rows = (
        row | {name: orjson.Fragment(row[name] or "null") for name in json_columns}
        for row in frame.iter_rows(named=True)
    )
    return b"".join(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE) for row in rows)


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
