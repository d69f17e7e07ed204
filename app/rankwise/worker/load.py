"""Reads a dataset's interactions from SQL for a fit, a block of users at a time."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from operator import getitem

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import (
    ABSENT,
    Index,
    Interactions,
    RemoteLog,
    SameLog,
    TrainingData,
)
from rankwise.errors import Conflict
from rankwise.linalg.partitions import Cluster, PerPartition
from rankwise.settings import Settings
from rankwise.store import datasets, interactions, keys, schema, users
from rankwise.store.database import Database
from rankwise.store.datasets import Dataset
from rankwise.training.arrange import arrange, with_items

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
        return with_items(log, Index.of(held.items.rows(items.keys))), held.rounded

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
    """No snapshot is needed: whoever writes meanwhile gets a revision after `dataset.revision`, and requests
    read them from SQL. With `among`, only its users and items are read."""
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
    return arrange(log, user_keys, item_keys, guests, events=dataset.events, rounded=rounded)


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
