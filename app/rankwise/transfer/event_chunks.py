"""Checks a chunk of a file's events against the store, and merges it."""

import polars as pl

from rankwise.store import events
from rankwise.store.database import Connection, Database
from rankwise.store.datasets import Dataset
from rankwise.store.ratings import Merged
from rankwise.store.replaced import Writer
from rankwise.transfer.files.event_rows import as_events


def check_totals(database: Database, dataset: Dataset, undated: pl.DataFrame, weighted: bool) -> None:
    """Refuse undated rows that would change a stored total in a way that is open to doubt."""
    with database.read() as connection:
        events.check_totals(connection, dataset, as_events(undated), weighted=weighted)


def names_deletions(chunk: pl.DataFrame) -> bool:
    """Whether a chunk names stored events to delete, as those of replacing.py do."""
    return "revision" in chunk.columns


def merge_chunk(
    connection: Connection, dataset: Dataset, data: bytes, undated: events.Undated | None, writer: Writer
) -> tuple[Merged, int]:
    """Merge one staged chunk into a locked dataset. Also returns how many stored events it deleted."""
    rows = pl.read_ipc(data)
    if names_deletions(rows):
        return Merged(0, 0), events.delete_versions(
            connection, dataset, rows.to_numpy(structured=True), writer
        )
    return Merged.of(events.merge(connection, dataset, as_events(rows), undated, writer)), 0
