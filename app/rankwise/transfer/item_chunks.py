"""A catalogue file into chunks, and a chunk into the store."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain

import orjson

from rankwise.errors import Invalid
from rankwise.store import items, keys, schema
from rankwise.store.database import Connection, Database
from rankwise.store.datasets import Dataset
from rankwise.store.ratings import Merged
from rankwise.store.replaced import Writer
from rankwise.transfer.files.catalogue import CatalogueFile, Change, open_catalogue
from rankwise.transfer.files.options import CatalogueOptions
from rankwise.transfer.files.table import Source
from rankwise.transfer.prepared import Prepared, Progress, Spill

ITEMS_PER_CHUNK = 2_000
NUMBERS_PER_CHUNK = 200_000  # of embeddings


@dataclass(frozen=True)
class _Chunk:
    changes: list[Change] = field(default_factory=list)
    repeats: int = 0
    """How many of the changes are to an item that the file has named before."""
    missing: list[str] = field(default_factory=list)
    folded: int = 0
    """How many more rows of the file went into its changes, as an item's lines of orders do."""

    @property
    def counts(self) -> Merged:
        return Merged(len(self.changes) - self.repeats, self.repeats + self.folded)


def prepare(
    source: Source,
    options: CatalogueOptions,
    database: Database,
    dataset: Dataset | None,
    spill: Spill,
    progress: Progress,
    *,
    hide_missing: bool,
) -> Prepared:
    """Read and check a whole catalogue."""
    listed: set[str] = set()
    spilled: list[tuple[int, range]] = []
    rows = 0
    defaults: Change = {"relist": True} if hide_missing else {}
    with open_catalogue(source, options) as file:
        for changes in _in_chunks(defaults | change for change in file.changes()):
            if dataset:
                with database.read() as connection:
                    items.check_patches(connection, dataset, changes)
            new = {change["item"] for change in changes} - listed
            listed |= new
            chunk = orjson.dumps(_Chunk(changes, len(changes) - len(new)))
            spilled.append((len(changes), spill.write(chunk)))
            rows += len(changes)
            progress("reading", rows, None)
    if folded := file.good_rows - rows:
        spilled.append((0, spill.write(orjson.dumps(_Chunk(folded=folded)))))
    missing = _missing(database, dataset, file, listed) if dataset and hide_missing else []
    chunks = chain(((count, spill.read(span)) for count, span in spilled), _hiding(missing))
    matched = _count_known(database, dataset, list(listed)) if dataset else 0
    return Prepared(file.report(), rows, chunks, hidden=len(missing), matched=matched)


def _count_known(database: Database, dataset: Dataset, names: list[str]) -> int:
    known = 0
    for start in range(0, len(names), ITEMS_PER_CHUNK):
        with database.read() as connection:
            found = keys.find_all(connection, schema.items, dataset, names[start : start + ITEMS_PER_CHUNK])
        known += int((found != keys.UNKNOWN).sum())
    return known


def _in_chunks(changes: Iterator[Change]) -> Iterator[list[Change]]:
    """Runs of changes that one short transaction can write."""
    chunk, numbers = [], 0
    for change in changes:
        chunk.append(change)
        numbers += len(change.get("embedding") or ())
        if len(chunk) == ITEMS_PER_CHUNK or numbers >= NUMBERS_PER_CHUNK:
            yield chunk
            chunk, numbers = [], 0
    if chunk:
        yield chunk


def merge_chunk(connection: Connection, dataset: Dataset, data: bytes, writer: Writer) -> Merged:
    """Store one chunk of a catalogue."""
    chunk = _Chunk(**orjson.loads(data))
    if chunk.missing:
        items.delist(connection, dataset, chunk.missing, writer)
    elif chunk.changes:
        items.write(connection, dataset, chunk.changes, writer=writer)
    return chunk.counts


def count_chunk(data: bytes) -> Merged:
    """What `merge_chunk` would return."""
    return _Chunk(**orjson.loads(data)).counts


def _missing(database: Database, dataset: Dataset, file: CatalogueFile, listed: set[str]) -> list[str]:
    """The items now shown that the file lacks. One whose row is bad is not missing."""
    if bad := file.first_nameless_row:
        raise Invalid(
            "bad_rows",
            f"Nothing was stored. On line {bad.line}, {bad.reason}, so an item that the file lists might "
            "be hidden as missing. Mend the line, or leave out `hide_missing`.",
        )
    stored = chain.from_iterable(items.named_blocks(database, dataset, ["hidden"]))
    return [name for name, hidden in stored if not (hidden or name in listed or name in file.rejected_items)]


def _hiding(missing: list[str]) -> Iterator[tuple[int, bytes]]:
    for start in range(0, len(missing), ITEMS_PER_CHUNK):
        yield 0, orjson.dumps(_Chunk(missing=missing[start : start + ITEMS_PER_CHUNK]))
