"""The resources that a process's requests share: the database, the caches and the queues."""

import asyncio
import threading
from collections.abc import Hashable, Sequence
from functools import partial
from operator import attrgetter
from typing import NamedTuple
from weakref import WeakValueDictionary

from anyio import to_thread

from rankwise.data.entries import Entries
from rankwise.loading.registry import Loaded, Registry
from rankwise.loading.tails import TailReader
from rankwise.services.batcher import Batcher
from rankwise.services.health.traffic import Traffic
from rankwise.services.list_buffer import ListBuffer
from rankwise.services.quick import QUICK_ROWS, QUICK_USERS
from rankwise.services.rotation import Rotation, demoted_items
from rankwise.services.scenario_options import Scenario
from rankwise.services.scoring import ScoringQueue
from rankwise.settings import Settings
from rankwise.store import datasets, interactions, writes
from rankwise.store.database import Database
from rankwise.store.datasets import Dataset
from rankwise.store.list_history import MAX_VIEWERS

# A longer write gains nothing from sharing a commit, and would keep the others waiting.
SHARED_ROWS = 100


class Caches:
    """All that a process keeps between requests about what is in the database.

    It is replaced whole when the database's history changes, so a new cache needs only to be an attribute
    here. `database` is bound to one epoch, so nothing kept here can be written into another.
    """

    def __init__(self, settings: Settings, database: Database) -> None:
        self.epoch = database.epoch
        self.registry = Registry(database, settings.cache_dir, int(settings.model_memory_mb * 2**20))
        self.scenarios: dict[tuple[int, int, str], Scenario] = {}
        """By dataset id, scenario revision and name."""
        self.shown = ListBuffer(database)
        self.traffic: dict[int, Traffic] = {}
        """By dataset id."""


class _WriteQueue(NamedTuple):
    """What the batches of one commit have in common."""

    dataset: str
    kind: type
    """Ratings or events."""
    large_batch: int | None
    """The identity of a batch that is large enough to be committed alone."""


class Runtime:
    """The resources of one process: the database, the caches, and the queues in front of them."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self.database = database
        self._settings = settings
        self._caches = Caches(settings, database.in_this_epoch())
        self._replacing_caches = threading.Lock()
        self.states = Batcher(partial(datasets.read_states, database))
        """By API key and dataset name, for a user's name: the rows of all three."""
        self.histories = Batcher(self._read_histories, QUICK_USERS)
        """By dataset id, for its row and a user's key: their interactions, or None to use a thread."""
        self.rotations = Batcher(self._read_rotations, MAX_VIEWERS)
        """By dataset id, for its row and a user's rotation: the multipliers of the items that it demotes."""
        self._spare_on_loop = asyncio.Semaphore(database.dialect.spare_on_loop)
        # Waiting here takes no thread, so one tenant's slow model cannot use up the pool.
        self.loads = Batcher(_load)
        self.tails = Batcher(self._catch_up)
        """By reader, for a dataset's row: nothing, once the tail has all that the row tells of."""
        self.scoring = ScoringQueue()
        self._writes = Batcher(self._commit)
        self.quotas: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()
        """By `Call.quota`: the threads that those calls may still take."""

    @property
    def caches(self) -> Caches:
        """Those of the current epoch. A request reaches them through `Call.caches`."""
        if self._caches.epoch != self.database.history.epoch:
            with self._replacing_caches:
                if self._caches.epoch != self.database.history.epoch:
                    self._caches = Caches(self._settings, self.database.in_this_epoch())
        return self._caches

    def tidy(self) -> None:
        """Notice a changed database even while no request comes, and let go of what is no longer served."""
        self.database.check_current()
        self.caches.registry.tidy()

    def write(self, dataset: str, batch: writes.WriteBatch) -> asyncio.Future[writes.Written]:
        """Store a request's ratings or events, in one commit with any others that are waiting."""
        is_large = len(batch.items) > SHARED_ROWS
        return self._writes.submit(_WriteQueue(dataset, type(batch), id(batch) if is_large else None), batch)

    async def _commit(
        self, queue: _WriteQueue, batches: list[writes.WriteBatch]
    ) -> Sequence[writes.Written | Exception]:
        return await to_thread.run_sync(writes.group_commit, self.database, queue.dataset, batches)

    async def _catch_up(self, reader: TailReader, rows: list[Dataset]) -> list[None]:
        newest = max(rows, key=attrgetter("revision"))
        if reader.is_behind(newest) and not self._spare_on_loop.locked():
            async with self._spare_on_loop:
                await reader.catch_up_on_loop(newest)
        if reader.is_behind(newest):
            await to_thread.run_sync(reader.catch_up, newest)
        return [None] * len(rows)

    async def _read_histories(self, _: int, asks: list[tuple[Dataset, int]]) -> Sequence[Entries | None]:
        if self._spare_on_loop.locked():
            return [None] * len(asks)
        newest = max((dataset for dataset, _ in asks), key=attrgetter("revision"))
        async with self._spare_on_loop:
            return await interactions.read_each(self.database, newest, [key for _, key in asks], QUICK_ROWS)

    async def _read_rotations(self, _: int, asks: list[tuple[Dataset, Rotation]]) -> list[dict[int, float]]:
        newest = max((dataset for dataset, _ in asks), key=attrgetter("revision"))
        read = demoted_items(self.database.dialect, newest, [rotation for _, rotation in asks])
        if self._spare_on_loop.locked():
            return await to_thread.run_sync(self.database.fetch, read)
        async with self._spare_on_loop:
            return await self.database.fetch_on_loop(read)


async def _load(queue: tuple[Registry, int], asks: list[None]) -> list[tuple[Dataset, Loaded]]:
    """Bring one dataset of a registry up to date, for all the requests that wait for it."""
    registry, dataset_id = queue
    return [await to_thread.run_sync(registry.load, dataset_id)] * len(asks)
