"""Streams ratings, items and other tables out as files."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from app.store import datasets, items, keys, ratings, schema
from app.store.database import Database
from app.timestamps import UNDATED
from app.transfer.files.writer import Format as Format
from app.transfer.files.writer import write_table

_STORED = pl.Schema({"user": pl.String, "item": pl.String, "rating": pl.Float64, "timestamp": pl.Int64})
_ITEM = pl.Schema(
    {
        "item": pl.String,
        "title": pl.String,
        "tags": pl.String,
        "hidden": pl.Boolean,
        "available_until": pl.Int64,
        "metadata": pl.String,
    }
)
_DATE = pl.Datetime("us", "UTC")


def export_ratings(database: Database, name: str, file_format: Format, user: str | None) -> Iterator[bytes]:
    """Raises NotFound at once, before the first byte is asked for."""
    with database.read() as connection:
        dataset = datasets.get(connection, name)
        user_key = None if user is None else keys.find(connection, schema.users, dataset, user)
    dated = pl.when(pl.col("timestamp") != UNDATED).then("timestamp").cast(_DATE)
    frames = (
        pl.DataFrame(rows, _STORED, orient="row").with_columns(dated)
        for rows in _unless_deleted(database, dataset, ratings.named_blocks(database, dataset, user_key))
    )
    return write_table(frames, pl.Schema({**_STORED, "timestamp": _DATE}), file_format)


def export_items(database: Database, name: str, file_format: Format) -> Iterator[bytes]:
    """Raises NotFound at once, before the first byte is asked for."""
    with database.read() as connection:
        dataset = datasets.get(connection, name)
    columns = [pl.col("tags").fill_null("[]"), pl.col("available_until").cast(_DATE)]
    if file_format == "parquet":
        columns[0] = columns[0].str.json_decode(pl.List(pl.String))
    frames = (
        pl.DataFrame(rows, _ITEM, orient="row").with_columns(columns)
        for rows in _unless_deleted(
            database, dataset, items.named_blocks(database, dataset, _ITEM.names()[1:])
        )
    )
    return write_table(
        frames, _ITEM.to_frame().with_columns(columns).schema, file_format, ["tags", "metadata"]
    )


def export_table(
    columns: Mapping[str, type], blocks: Iterable[Mapping[str, Any]], file_format: Format
) -> Iterator[bytes]:
    """Each block has the values of each column."""
    types = pl.Schema({name: pl.Float32 if kind is np.float32 else kind for name, kind in columns.items()})
    return write_table((pl.DataFrame(block, types) for block in blocks), types, file_format)


def _unless_deleted(database: Database, dataset: datasets.Dataset, blocks: Iterable[Any]) -> Iterator[Any]:
    """Fail at the end if the rows were being swept away, so that part of a dataset cannot pass for all."""
    yield from blocks
    with database.read() as connection:
        datasets.get_by_id(connection, dataset.id)
