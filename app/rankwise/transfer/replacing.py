"""Finds the stored events that a file lacks in the period that it replaces, and stages their deletion."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rankwise.errors import Invalid
from rankwise.intake.events import KEY
from rankwise.store import events, periods
from rankwise.store.database import Database
from rankwise.store.datasets import Dataset
from rankwise.store.periods import Period
from rankwise.transfer.files.event_rows import as_events
from rankwise.transfer.files.report import ReadReport
from rankwise.transfer.prepared import Prepared, Spill


def with_deletions(
    database: Database,
    dataset: Dataset | None,
    prepared: Prepared,
    period: Period,
    spill: Spill,
    *,
    purge: bool,
) -> Prepared:
    """A checked file, followed by chunks that name the events to delete."""
    assert isinstance(prepared.report, ReadReport)
    _check_file(prepared.report)
    if not dataset or not dataset.event_count:
        return prepared

    spilled: list[tuple[int, range]] = []
    repeated = [np.empty(0, np.uint64)]
    for rows, data in prepared.chunks:
        spilled.append((rows, spill.write(data)))
        with database.read() as connection:
            stored = events.repeated_by(connection, dataset, as_events(pl.read_ipc(data)))
        repeated.append(_key_hashes(stored))
    in_file = np.sort(np.concatenate(repeated))

    total = 0
    deleted = 0
    roles = {each.role for each in prepared.report.types}
    for stored in periods.stored_events(database, dataset, period, roles):
        hashes = _key_hashes(stored)
        lacking = stored[in_file.searchsorted(hashes, "left") == in_file.searchsorted(hashes, "right")]
        if len(lacking):
            spilled.append((0, spill.write(pl.DataFrame(lacking).write_ipc(None).getvalue())))
        total += len(stored)
        deleted += len(lacking)
    if not purge:
        periods.refuse_if_most_go(deleted, total)
    return replace(prepared, chunks=((rows, spill.read(span)) for rows, span in spilled), deleted=deleted)


def _check_file(report: ReadReport) -> None:
    """Only a file of dated events can be the whole truth of a period."""
    if not report.types:
        detail = "`replace_from` and `replace_to` are for events, and the file was read as ratings."
        raise Invalid("invalid_request", f"{detail} If it holds events, set `feedback` to events.")
    if not report.read_as.timestamp_column:
        detail = "A file that replaces a period needs a column of times. Name it with `timestamp_column`."
        raise Invalid("missing_column", detail)


def _key_hashes(stored: NDArray[np.void]) -> NDArray[np.uint64]:
    """Eight bytes stand for each event, so that a large file fits in memory."""
    return pl.DataFrame({name: np.ascontiguousarray(stored[name]) for name in KEY}).hash_rows().to_numpy()
