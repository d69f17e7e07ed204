"""Reads a dataset's interactions from SQL for a fit, a block of users at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from operator import getitem

import numpy as np
from numpy.typing import NDArray

from rankwise.data.events import only_ratings, positive
from rankwise.data.interactions import (
    ABSENT,
    Index,
    InteractionLog,
    Interactions,
    RemoteLog,
    SameLog,
    TrainingData,
)
from rankwise.errors import Conflict
from rankwise.linalg.partitions import Cluster, PerPartition
from rankwise.linalg.sparse import SparseRows
from rankwise.settings import Settings
from rankwise.store import datasets, interactions, keys, schema, users
from rankwise.store.database import Database
from rankwise.store.datasets import Dataset

# A read spends its time in the database, outside the interpreter's lock.
READERS = 2
# The allocator keeps the memory of small arrays, so blocks are joined into large ones as they come.
BLOCKS_PER_RUN = 128
# A task copies its partition a few times over, so a larger one would need much spare memory.
MAX_PARTITION = 13_000_000


def load_data(database: Database, dataset: Dataset) -> TrainingData | None:
    """What a fit learns from, or None if there is nothing."""
    return _load(database, dataset, partial(_read_users, database, dataset))


def load_from_model(database: Database, dataset: Dataset, held: TrainingData) -> TrainingData | None:
    """The rows that a stored model holds, less those of users and items that no fit may use any more."""

    def read(user_keys: NDArray[np.int32], items: Index) -> tuple[Interactions, bool]:
        log = held.interactions.take(held.users.rows(user_keys))
        return _with_items(log, Index.of(held.items.rows(items.keys))), held.rounded

    return _load(database, dataset, read, among=held)


def load_on_cluster(database: Database, dataset: Dataset, cluster: Cluster) -> TrainingData[RemoteLog] | None:
    """As `load_data`, in partitions that the cluster's workers read for themselves and keep."""

    def read(user_keys: NDArray[np.int32], items: Index) -> tuple[RemoteLog, bool]:
        turns = -(-dataset.interaction_count // (MAX_PARTITION * cluster.thread_count))
        runs = np.array_split(user_keys, max(min(turns * cluster.thread_count, len(user_keys)), 1))
        arguments = replace(dataset, token_secret=""), PerPartition(runs), items
        both = [[each] for each in cluster.run(_read_on_worker, [[]] * len(runs), arguments)]
        logs, rounded = (cluster.run(getitem, both, [at]) for at in (0, 1))
        bounds = np.cumsum([0, *map(len, runs)]).tolist()
        return RemoteLog(cluster, logs, bounds, len(items)), any(list(cluster.results(rounded)))

    return _load(database, dataset, read)


def _load(
    database: Database,
    dataset: Dataset,
    read: Callable[[NDArray[np.int32], Index], tuple[SameLog, bool]],
    among: TrainingData | None = None,
) -> TrainingData[SameLog] | None:
    """Users and items are in name order, so that a fit does not depend on the order of arrival. No snapshot
    is needed: whoever writes meanwhile gets a revision after `dataset.revision`, and requests read them from
    SQL. With `among`, only its users and items are read."""
    with database.read() as connection:
        user_keys, item_keys = (
            keys.to_fit(connection, axis, dataset) for axis in (schema.users, schema.items)
        )
        guests = users.guest_keys(connection, dataset)
    if among:
        user_keys = user_keys[among.users.rows(user_keys) != ABSENT]
        item_keys = item_keys[among.items.rows(item_keys) != ABSENT]
    if not (len(user_keys) and len(item_keys)):
        return None
    log, rounded = read(user_keys, Index.of(item_keys))
    mixed = "types" in log.optional_columns and not dataset.events
    feedback: InteractionLog = log.map(only_ratings, log.width) if mixed else positive(log)
    if not feedback.size:
        return None
    user_order, item_order = np.flatnonzero(log.counts), np.flatnonzero(log.table(_entries).column_counts())
    if mixed:  # Those with only events go last.
        user_order = user_order[np.argsort(feedback.counts[user_order] == 0, kind="stable")]
        item_order = item_order[np.argsort(feedback.matrix().column_counts()[item_order] == 0, kind="stable")]
    del feedback
    if not np.array_equal(user_order, np.arange(log.height)):
        log = log.select(user_order)
    if not np.array_equal(item_order, np.arange(log.width)):
        log = log.map(_with_items, Index.of(item_order.astype(np.int32)), width=len(item_order))
    data = TrainingData(Index.of(user_keys[user_order]), Index.of(item_keys[item_order]), log, rounded)
    rows = data.users.rows(guests)
    return replace(data, guests=rows[rows != ABSENT]) if len(guests) else data


def _entries(log: Interactions) -> SparseRows:
    return SparseRows(log.starts, log.items, log.values, log.width)


def _with_items(log: Interactions, kept: Index) -> Interactions:
    """The log with its items numbered as in `kept`."""
    log = replace(log, items=kept.rows(log.items), width=len(kept))
    if ABSENT in log.items:  # A partition that was read again may have gained an item.
        log = log.where(log.items != ABSENT)
    if np.all(np.diff(kept.keys) > 0):
        return log
    columns = log.items, log.values, log.all_times(), log.all_types()
    return Interactions.of(log.entry_users(), *columns, (log.height, log.width), log.sessions)


def _read_on_worker(
    dataset: Dataset, user_keys: NDArray[np.int32], items: Index
) -> tuple[Interactions, bool]:
    """A Dask worker has the database's address in its own environment, so that no task holds a password."""
    with closing(Database.of(Settings())) as database:
        with database.read() as connection:
            found = datasets.find(connection, dataset.name)
        if not found or (found.id, found.created_at) != (dataset.id, dataset.created_at):
            raise Conflict("other_database", "A Dask worker's RANKWISE_DATABASE_URL names another database.")
        return _read_users(database, dataset, user_keys, items)


def _read_users(
    database: Database, dataset: Dataset, user_keys: NDArray[np.int32], items: Index
) -> tuple[Interactions, bool]:
    """These users' interactions, in the order given, and whether float32 has changed some rating."""
    step = len(interactions.user_blocks(dataset)[0])
    blocks = np.split(user_keys, range(step, len(user_keys), step))
    read_block = partial(_read_block, database, dataset, items)
    parts = []
    rounded = False
    with ThreadPoolExecutor(READERS) as threads:
        for start in range(0, len(blocks), BLOCKS_PER_RUN):
            run = list(threads.map(read_block, blocks[start : start + BLOCKS_PER_RUN]))
            parts.append(Interactions.stacked([log for log, _ in run]))
            rounded |= any(block_rounded for _, block_rounded in run)
            del run
    log = parts[0] if len(parts) == 1 else Interactions.stacked(parts)
    return log, rounded


def _read_block(
    database: Database, dataset: Dataset, items: Index, user_keys: NDArray[np.int32]
) -> tuple[Interactions, bool]:
    """As `_read_users`, in one statement."""
    ascending = np.sort(user_keys)
    entries = interactions.read(database, dataset, ascending)
    rounded = bool(np.any(entries["value"].astype(np.float32) != entries["value"]))

    columns = items.rows(entries["item"])
    if ABSENT in columns:
        entries = entries[columns != ABSENT]
        columns = columns[columns != ABSENT]
    rows = ascending.searchsorted(entries["user"])
    shape = len(user_keys), len(items)
    log = Interactions.of(
        rows, columns, entries["value"], entries["time"], entries["type"], shape, entries["session"]
    )
    return log.take(ascending.searchsorted(user_keys)), rounded
