"""Cuts a file of ratings or events into chunks grouped by user, in bounded memory, and merges a chunk of
ratings into the store."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import polars as pl

from rankwise.dataset_settings import DatasetSettings
from rankwise.intake.values import scale_for
from rankwise.store import keys, schema
from rankwise.store.database import Connection
from rankwise.store.datasets import Dataset
from rankwise.store.ratings import KeyedBatch, Merged, merge_keyed
from rankwise.store.replaced import Writer
from rankwise.timestamps import UNDATED
from rankwise.transfer.files import event_rows
from rankwise.transfer.files.options import ReadOptions
from rankwise.transfer.files.ratings import open_ratings
from rankwise.transfer.files.table import Source
from rankwise.transfer.item_keys import ItemKeys
from rankwise.transfer.prepared import Prepared, Progress, Spill

FILE_BYTES_PER_BUCKET = 8 * 2**20
MAX_BUCKETS = 256
ROWS_PER_CHUNK = 25_000
_PAIR = ("user", "item")


def prepare(
    source: Source,
    options: ReadOptions,
    settings: DatasetSettings,
    spill: Spill,
    progress: Progress,
    *,
    events: bool,
    check_totals: Callable[[pl.DataFrame, bool], None] | None,
    kept_since: int | None,
) -> Prepared:
    """Read and check a whole file, of `events` or else of what the settings and its columns say.

    `check_totals` may refuse a chunk of undated events. It is told whether the file has a column of weights.
    Events dated before `kept_since` are counted as expired.
    """
    of_events = settings.feedback == "events"
    scale = scale_for(settings, events=events)
    with open_ratings(source, options, events=events or of_events, scale=scale, roles=settings.roles) as file:
        frames = _counted(file.frames(), progress)
        if file.holds_events:
            frames = (frame.with_columns(user=event_rows.OWNER) for frame in frames)
        buckets = _spill_by_user(frames, spill, file.size)
        report = file.report()
    sorted_chunks = partial(_sorted_chunks, buckets, spill, events=file.holds_events)
    if report.read_as.id_column and not options.id_column:
        for rows in _sorted_buckets(buckets, spill, event_rows.ORDER):
            event_rows.refuse_shared_ids(rows)
    if file.holds_events and check_totals:
        for rows in sorted_chunks(where=pl.col("timestamp").is_null()):
            check_totals(rows, bool(report.read_as.rating_column) or report.read_as.layout == "wide")
    expired = _count_before(kept_since, buckets, spill) if file.holds_events and kept_since is not None else 0
    chunks = ((len(rows), _packed(rows)) for rows in sorted_chunks())
    return Prepared(report, report.values.count, chunks, expired=expired)


def _count_before(time: int, buckets: list[list[range]], spill: Spill) -> int:
    parts = (pl.read_ipc_stream(spill.read(span), columns=["timestamp"]) for span in chain(*buckets))
    return sum(int((part["timestamp"] < time).sum()) for part in parts)


def _packed(rows: pl.DataFrame) -> bytes:
    return rows.write_ipc(None, compression="lz4").getvalue()


class ChunkMerger:
    """Merges chunks into the store."""

    def __init__(self, *, overwrite: bool) -> None:
        self._overwrite, self._items = overwrite, ItemKeys()

    def __call__(
        self, connection: Connection, dataset: Dataset, data: bytes, writer: Writer
    ) -> tuple[Merged, int]:
        """Also returns how many stored ratings were replaced."""
        rows = pl.read_ipc(data)
        lengths, names = rows["user"].rle().struct.unnest()
        raters = keys.assign(connection, schema.users, dataset, names.to_list())
        raters = replace(raters, keys=raters.keys.repeat(lengths.to_numpy()))
        rated = self._items.assign(connection, dataset, rows["item"])
        batch = KeyedBatch(
            raters, rated, rows["rating"].to_numpy(), rows["timestamp"].fill_null(UNDATED).to_numpy()
        )
        outcome = merge_keyed(connection, dataset, batch, overwrite=self._overwrite, writer=writer)
        return Merged.of(outcome.won), outcome.replaced


def _counted(frames: Iterator[pl.DataFrame], progress: Progress) -> Iterator[pl.DataFrame]:
    done = 0
    for frame in frames:
        done += len(frame)
        progress("reading", done, None)
        yield frame


def _spill_by_user(frames: Iterable[pl.DataFrame], spill: Spill, file_bytes: int) -> list[list[range]]:
    """Regroup the rows on disk. All of a user's rows are in one bucket, in their order in the file."""
    count = min(1 + file_bytes // FILE_BYTES_PER_BUCKET, MAX_BUCKETS)
    buckets: list[list[range]] = [[] for _ in range(count)]
    for frame in frames:
        hashed = frame.with_columns(bucket=pl.col("user").hash() % count)
        for (bucket,), rows in hashed.partition_by("bucket", as_dict=True, include_key=False).items():
            # A large file has many small parts, and a stream opens in a tenth of the time that a file takes.
            buckets[bucket].append(spill.write(rows.write_ipc_stream(None, compression="lz4").getvalue()))
    return [bucket for bucket in buckets if bucket]


def _sorted_buckets(
    buckets: list[list[range]], spill: Spill, order: Sequence[str | pl.Expr], where: pl.Expr | bool = True
) -> Iterator[pl.DataFrame]:
    for bucket in buckets:
        rows = pl.concat((pl.read_ipc_stream(spill.read(span)) for span in bucket), rechunk=True)
        yield rows.filter(where).sort(order, nulls_last=True, maintain_order=True)


def _sorted_chunks(
    buckets: list[list[range]], spill: Spill, *, events: bool, where: pl.Expr | bool = True
) -> Iterator[pl.DataFrame]:
    """Chunks that follow the table's own order, and never part two rows of one rating or event."""
    order, identity = (event_rows.ORDER, event_rows.IDENTITY) if events else (_PAIR, pl.struct(_PAIR))
    for rows in _sorted_buckets(buckets, spill, order, where):
        runs = rows.select(identity.rle_id()).to_series()
        start = 0
        while start < len(rows):
            last = runs[min(start + ROWS_PER_CHUNK, len(rows)) - 1]
            stop = runs.search_sorted(last, side="right")
            yield rows[start:stop]
            start = stop
