"""Streams a dataset's ratings out as a file."""

from collections.abc import Iterator
from typing import Literal

import polars as pl

from app.store import datasets, keys, ratings, schema
from app.store.database import Database
from app.timestamps import UNDATED
from app.transfer.files.writer import write_table

Format = Literal["csv", "jsonl", "parquet"]

_STORED = pl.Schema({"user": pl.String, "item": pl.String, "rating": pl.Float64, "timestamp": pl.Int64})
_DATE = pl.Datetime("us", "UTC")


def export_ratings(database: Database, name: str, file_format: Format, user: str | None) -> Iterator[bytes]:
    """Raises NotFound at once, before the first byte is asked for."""
    with database.read() as connection:
        dataset = datasets.get(connection, name)
        user_key = None if user is None else keys.find(connection, schema.users, dataset, user)
    dated = pl.when(pl.col("timestamp") != UNDATED).then("timestamp").cast(_DATE)
    frames = (
        pl.DataFrame(rows, _STORED, orient="row").with_columns(dated)
        for rows in ratings.named_blocks(database, dataset, user_key)
    )
    return write_table(frames, pl.Schema({**_STORED, "timestamp": _DATE}), file_format)
