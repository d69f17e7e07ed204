"""Streams ratings, events, items and other tables out as files."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rankwise.store import datasets, interactions, items, keys, schema
from rankwise.store.database import Database
from rankwise.store.datasets import Dataset
from rankwise.timestamps import UNDATED
from rankwise.transfer.files.writer import Format as Format
from rankwise.transfer.files.writer import write_table

_DATE = pl.Datetime("us", "UTC")
_RATING = pl.Schema({"user": pl.String(), "item": pl.String(), "rating": pl.Float64(), "timestamp": _DATE})
_EVENT = pl.Schema(
    {**_RATING, "type": pl.String(), "session": pl.String(), "id": pl.String(), "price": pl.Float64()}
)
_KEYED_EVENT = pl.Schema({**_EVENT, "user": pl.Int32(), "item": pl.Int32(), "timestamp": pl.Int64()})
_ITEM = pl.Schema(
    {
        "item": pl.String,
        "title": pl.String,
        "tags": pl.String,
        "hidden": pl.Boolean,
        "available_until": pl.Int64,
        "available_from": pl.Int64,
        "metadata": pl.String,
        "embedding": pl.String,
    }
)


def export_interactions(
    database: Database, name: str, file_format: Format, user: str | None, *, events: bool
) -> Iterator[bytes]:
    """A dataset's ratings or `events`, or one user's, as the bytes of a file. A dataset of events has only
    those. Raises NotFound at once, before the first byte is asked for."""
    with database.read() as connection:
        dataset = datasets.get(connection, name)
        own = (
            None if user is None else np.array([keys.find(connection, schema.users, dataset, user)], np.int32)
        )
    read, columns = (_events_of, _EVENT) if events or dataset.events else (_ratings_of, _RATING)
    frames = _named(database, dataset, read, interactions.user_blocks(dataset) if own is None else [own])
    return write_table(_unless_deleted(database, dataset, frames), columns, file_format)


def _ratings_of(database: Database, dataset: Dataset, user_keys: NDArray[np.int32]) -> pl.DataFrame:
    entries = interactions.read_ratings(database, dataset, user_keys)
    entries = entries[np.lexsort((entries["item"], entries["user"]))]
    return pl.DataFrame([entries[name] for name in ("user", "item", "value", "time")], _RATING.names())


def _events_of(database: Database, dataset: Dataset, user_keys: NDArray[np.int32]) -> pl.DataFrame:
    with database.read() as connection:
        rows = interactions.events_in_full(connection, dataset, user_keys.item(0), user_keys.item(-1))
    return pl.DataFrame(rows, _KEYED_EVENT, orient="row").sort("user", "item", "timestamp", "id")


def _named(
    database: Database,
    dataset: Dataset,
    read: Callable[[Database, Dataset, NDArray[np.int32]], pl.DataFrame],
    blocks: list[NDArray[np.int32]],
) -> Iterator[pl.DataFrame]:
    """The rows of each block of users, with names for keys, and none for a guest. No connection is held
    between blocks. Blocks have much the same items, so their names are kept."""
    item_keys, item_names = pl.Series(dtype=pl.Int32), pl.Series(dtype=pl.String)
    for user_keys in filter(len, blocks):
        rows = read(database, dataset, user_keys)
        with database.read() as connection:
            new = rows["item"].unique()
            new = new.filter(~new.is_in(item_keys.implode()))
            new_names = keys.names(connection, schema.items, dataset, new.to_numpy())
            user_names = keys.names(connection, schema.users, dataset, user_keys)
        item_keys.extend(new)
        item_names.extend(pl.Series(new_names, dtype=pl.String))
        rows = rows.with_columns(
            user=pl.Series(user_names, dtype=pl.String).gather(
                user_keys.searchsorted(rows["user"].to_numpy())
            ),
            item=pl.col("item").replace_strict(item_keys, item_names),
            timestamp=pl.when(pl.col("timestamp") != UNDATED).then("timestamp").cast(_DATE),
        ).drop_nulls(["user", "item"])  # erased meanwhile
        yield rows.with_columns(pl.when(~pl.col("user").str.starts_with(keys.GUEST)).then("user"))


def export_items(database: Database, name: str, file_format: Format) -> Iterator[bytes]:
    """A dataset's catalogue as the bytes of a file. Raises NotFound at once, before the first byte is
    asked for."""
    with database.read() as connection:
        dataset = datasets.get(connection, name)
    columns = [pl.col("tags").fill_null("[]"), pl.col("available_until", "available_from").cast(_DATE)]
    if file_format == "parquet":
        columns[0] = columns[0].str.json_decode(pl.List(pl.String))
        columns.append(pl.col("embedding").str.json_decode(pl.List(pl.Float32)))
    frames = (
        pl.DataFrame(
            [(*row[:-1], items.embedding_json(row[-1])) for row in rows], _ITEM, orient="row"
        ).with_columns(columns)
        for rows in _unless_deleted(
            database, dataset, items.named_blocks(database, dataset, _ITEM.names()[1:])
        )
    )
    return write_table(
        frames, _ITEM.to_frame().with_columns(columns).schema, file_format, ["tags", "metadata", "embedding"]
    )


def export_table(
    columns: Mapping[str, type], blocks: Iterable[Mapping[str, Any]], file_format: Format
) -> Iterator[bytes]:
    """Any table as the bytes of a file. Each block has the values of each column."""
    types = pl.Schema({name: pl.Float32 if kind is np.float32 else kind for name, kind in columns.items()})
    return write_table((pl.DataFrame(block, types) for block in blocks), types, file_format)


def _unless_deleted(database: Database, dataset: Dataset, blocks: Iterable[Any]) -> Iterator[Any]:
    """Fail at the end if the rows were being swept away, so that part of a dataset cannot pass for all."""
    yield from blocks
    with database.read() as connection:
        datasets.get_by_id(connection, dataset.id)
