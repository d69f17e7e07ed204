"""Counts what merging a checked file would do, and stores nothing."""

from collections import Counter

import numpy as np
import polars as pl

from rankwise.intake.events import add_up_repeats, last_of_each_id, rows_of
from rankwise.store import events, keys, schema
from rankwise.store.database import Connection, Database
from rankwise.store.datasets import Dataset
from rankwise.store.ratings import KeyedBatch, merge_keyed
from rankwise.timestamps import UNDATED
from rankwise.transfer import event_chunks, item_chunks
from rankwise.transfer.files.event_rows import as_events
from rankwise.transfer.files.report import CatalogueReport
from rankwise.transfer.prepared import Prepared


def forecast(
    database: Database, dataset: Dataset | None, prepared: Prepared, *, overwrite: bool
) -> dict[str, int]:
    """The counts that the import's report would have, by their names there."""
    if isinstance(prepared.report, CatalogueReport):
        return _of_items(prepared)

    counts = Counter(accepted=0, deleted=prepared.deleted)
    for _, data in prepared.chunks:
        rows = pl.read_ipc(data)
        with database.read() as connection:
            if not prepared.report.types:
                counts.update(_of_ratings(connection, dataset, rows, overwrite=overwrite))
            elif not event_chunks.names_deletions(rows):
                counts.update(_of_events(connection, dataset, rows))
    return {**counts, "superseded": prepared.rows - counts["accepted"]}


def _of_items(prepared: Prepared) -> dict[str, int]:
    chunks = [item_chunks.count_chunk(data) for _, data in prepared.chunks]
    accepted = sum(chunk.accepted for chunk in chunks)
    superseded = sum(chunk.superseded for chunk in chunks)
    return {"accepted": accepted, "superseded": superseded, "added": accepted - prepared.matched}


def _of_ratings(
    connection: Connection, dataset: Dataset | None, rows: pl.DataFrame, *, overwrite: bool
) -> dict[str, int]:
    if dataset is None:
        pairs = rows.n_unique(["user", "item"])
        return {"accepted": pairs, "added": pairs}

    raters = _keys_to_be(connection, dataset, rows["user"])
    rated = _keys_to_be(connection, dataset, rows["item"])
    times = rows["timestamp"].fill_null(UNDATED).to_numpy()
    batch = KeyedBatch(raters, rated, rows["rating"].to_numpy(), times)
    outcome = merge_keyed(connection, dataset, batch, overwrite=overwrite, dry_run=True)
    return {"accepted": int(outcome.won.sum()), "added": outcome.added, "replaced": outcome.replaced}


def _keys_to_be(connection: Connection, dataset: Dataset, names: pl.Series) -> keys.Assigned:
    """The keys of a column of users or items. New names get unused keys, which are not stored."""
    axis = schema.users if names.name == "user" else schema.items
    distinct = names.unique()
    found = keys.find_all(connection, axis, dataset, distinct.to_list())
    new = np.flatnonzero(found == keys.UNKNOWN)
    found[new] = max(dataset.next_user_key, dataset.next_item_key) + np.arange(len(new))
    return keys.Assigned(names.replace_strict(distinct, pl.Series(found)).to_numpy(), len(new))


def _of_events(connection: Connection, dataset: Dataset | None, rows: pl.DataFrame) -> dict[str, int]:
    sent = as_events(rows)
    counted = last_of_each_id(sent)
    # A chunk is sorted by user, so numbering its runs tells the users apart.
    user_numbers = rows["user"].rle_id().cast(pl.Int32).to_numpy()
    distinct, _, _ = add_up_repeats(rows_of(sent[counted], user_numbers[counted]), sent[counted])
    stored = len(events.repeated_by(connection, dataset, sent)) if dataset else 0
    return {"accepted": int(counted.sum()), "added": len(distinct) - stored}
