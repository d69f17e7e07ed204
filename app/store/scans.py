"""Reads all the ratings of some users. Each user comes as one row, since rows are what costs."""

from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import Connection

from app.store import bulk
from app.store.datasets import Dataset
from app.store.ratings import ENTRY, Entries, summed

DATED_ENTRY = np.dtype([*ENTRY.descr, ("timestamp", "i8")])
ROWS_PER_BLOCK = 100_000

_COLUMNS = {"item": "item_key", "rating": "rating", "timestamp": "timestamp"}
_SENDERS = {"item": "int4send", "rating": "float8send", "timestamp": "int8send"}
# SQLite prints a float slowly and with digits missing, so ratings travel as whole numbers of this fraction.
_STEPS_PER_UNIT = 10_000.0
_STEPS = f"CAST(round(rating * {_STEPS_PER_UNIT}) AS INTEGER)"
_PRINTED = _COLUMNS | {"rating": f"CASE WHEN {_STEPS} / {_STEPS_PER_UNIT} = rating THEN {_STEPS} END"}


def user_blocks(dataset: Dataset) -> list[NDArray[np.int32]]:
    """Runs of user keys that hold about ROWS_PER_BLOCK ratings each, so that no statement is long."""
    keys = np.arange(dataset.next_user_key, dtype=np.int32)
    step = max(1, ROWS_PER_BLOCK * len(keys) // max(dataset.rating_count, len(keys), 1))
    return np.split(keys, range(step, len(keys), step))


def read(connection: Connection, dataset: Dataset, user_keys: NDArray[np.int32], since: int = 0) -> Entries:
    """The entries of distinct, ascending keys that changed after the revision `since`, by user key."""
    entries = summed(dataset, _scan(connection, dataset, user_keys, since, ENTRY))
    if not (since and dataset.settings.events):
        return entries
    # A pair's new events add to its old ones.
    pairs = {"user_key": entries["user"], "item_key": entries["item"]}
    found = bulk.lookup(connection, dataset.feedback_table, dataset.id, pairs, ["rating"])
    weights = np.array(found).reshape(-1, 2)
    entries["rating"] = np.bincount(weights[:, 0].astype(np.intp), weights[:, 1], len(entries))
    return entries[entries["rating"] > 0]  # or it was deleted between the two reads


def read_dated(connection: Connection, dataset: Dataset, user_keys: NDArray[np.int32]) -> Entries:
    """Each stored row, in the table's own order."""
    entries = _scan(connection, dataset, user_keys, 0, DATED_ENTRY)
    return entries[np.lexsort((entries["timestamp"], entries["item"], entries["user"]))]


def _scan(
    connection: Connection, dataset: Dataset, user_keys: NDArray[np.int32], since: int, entry: np.dtype[Any]
) -> Entries:
    if not len(user_keys):
        return np.empty(0, entry)
    scan = _scan_as_text if connection.dialect.name == "sqlite" else _scan_as_bytes
    return scan(connection, dataset, user_keys.tolist(), since, entry)


def _scan_as_bytes(
    connection: Connection, dataset: Dataset, user_keys: list[int], since: int, entry: np.dtype[Any]
) -> Entries:
    """PostgreSQL. The id is in a subquery for the reason given in `bulk.lookup`."""
    sent = np.dtype(entry.descr[1:]).newbyteorder(">")
    row = " || ".join(f"{_SENDERS[name]}({_COLUMNS[name]})" for name in sent.names or ())
    statement = (
        f"SELECT (SELECT coalesce(string_agg({row}, ''), '') FROM {dataset.feedback_table.name}"
        " WHERE dataset_id = (SELECT %s) AND user_key = wanted.key AND revision > %s)"
        " FROM unnest(%s::integer[]) WITH ORDINALITY AS wanted (key, n) ORDER BY wanted.n"
    )
    with bulk.receiving_bytes(connection):
        runs = [run for (run,) in bulk.fetch_tuples(connection, statement, (dataset.id, since, user_keys))]
    rows = np.frombuffer(b"".join(runs), sent)
    raters = np.repeat(user_keys, [len(run) // sent.itemsize for run in runs])
    return _entries(entry, [raters, *(rows[name] for name in sent.names or ())])


def _scan_as_text(
    connection: Connection, dataset: Dataset, user_keys: list[int], since: int, entry: np.dtype[Any]
) -> Entries:
    """SQLite. Row by row if some rating is not a whole number of steps."""
    names, parameters = (entry.names or ())[1:], (dataset.id, orjson.dumps(user_keys).decode(), since)
    source = (
        f"FROM {dataset.feedback_table.name}"
        " WHERE dataset_id = ? AND user_key IN (SELECT value FROM json_each(?)) AND revision > ?"
    )
    printed = ", ".join(f"group_concat({_PRINTED[name]})" for name in names)
    statement = f"SELECT user_key, count(*), {printed} {source} GROUP BY user_key"
    if not (rows := bulk.fetch_tuples(connection, statement, parameters)):
        return np.empty(0, entry)
    raters, counts, *texts = zip(*rows, strict=True)
    items, steps, *rest = (np.fromstring(",".join(filter(None, runs)), np.int64, sep=",") for runs in texts)
    if len(steps) == len(items):
        return _entries(entry, [np.repeat(raters, counts), items, steps / _STEPS_PER_UNIT, *rest])
    statement = f"SELECT user_key, {', '.join(_COLUMNS[name] for name in names)} {source}"
    return np.fromiter(bulk.fetch_tuples(connection, statement, parameters), entry)


def _entries(entry: np.dtype[Any], columns: list[NDArray[Any]]) -> Entries:
    entries = np.empty(len(columns[0]), entry)
    for name, column in zip(entry.names or (), columns, strict=True):
        entries[name] = column
    return entries
