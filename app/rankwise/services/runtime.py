"""What services run on: a process's shared resources, and one caller's use of them."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from anyio import to_thread
from numpy.typing import NDArray

from rankwise.event_types import EventRole
from rankwise.services.list_buffer import ListBuffer
from rankwise.services.scenario_options import Scenario
from rankwise.serving.context import Context, SentRating
from rankwise.serving.registry import Loaded, Registry
from rankwise.settings import Settings
from rankwise.store import datasets, interactions, users, writes
from rankwise.store.api_keys import ApiKey
from rankwise.store.database import Connection, Database
from rankwise.store.datasets import Dataset, RequestState
from rankwise.store.history import history_changed
from rankwise.store.interactions import Entries

Queue = TypeVar("Queue", bound=Hashable)
Ask = TypeVar("Ask")
Result = TypeVar("Result")

MAX_SHARERS = 500
# A longer write gains nothing from sharing a commit, and would keep the others waiting.
SHARED_ROWS = 100
# Turns of the event loop, of a few microseconds when it is idle, for requests already on their way in.
GATHERING_TURNS = 2
# Of a pool of 40: for one dataset's tokens, for its keys' reads, and for its keys' writes.
THREADS_PER_SHARE = 6
# Past these, scoring could hold the event loop for more than a millisecond or two.
QUICK_ITEMS, QUICK_PAGE, QUICK_HISTORY = 100_000, 100, 5_000
# The same for reading interactions: the users read together, and the rows of each.
QUICK_USERS, QUICK_ROWS = 16, 1_000
# Looking users up is a third of a large batch of predictions, and needs no GIL.
NAMES_PER_THREAD = 2_500


class Batcher(Generic[Queue, Ask, Result]):
    """Lets requests that arrive together share one trip to the database.

    While one batch of a queue runs, the next gathers. There is no timer, and each begins after all its
    requests arrived, so no answer is older than its request.
    """

    def __init__(
        self,
        answer_all: Callable[[Queue, list[Ask]], Awaitable[Sequence[Result | Exception]]],
        most: int = MAX_SHARERS,
    ) -> None:
        self._answer_all, self._most = answer_all, most
        self._waiting: dict[Queue, list[tuple[Ask, asyncio.Future[Result]]]] = {}
        self._tasks: dict[Queue, asyncio.Task[None]] = {}

    def submit(self, queue: Queue, ask: Ask) -> asyncio.Future[Result]:
        """Join the next batch of a queue."""
        future: asyncio.Future[Result] = asyncio.Future()
        if queue not in self._tasks:
            self._waiting[queue], self._tasks[queue] = [], asyncio.create_task(self._drain(queue))
        self._waiting[queue].append((ask, future))
        return future

    async def _drain(self, queue: Queue) -> None:
        waiting = self._waiting[queue]
        for _ in range(GATHERING_TURNS):
            await asyncio.sleep(0)
        while batch := waiting[: self._most]:
            del waiting[: self._most]
            answers = await self._answers(queue, [ask for ask, _ in batch])
            for (_, future), answer in zip(batch, answers, strict=True):
                if future.cancelled():
                    continue
                if isinstance(answer, Exception):
                    future.set_exception(answer)
                else:
                    future.set_result(answer)
            if len(batch) == self._most:  # `answer_all` may never have let the loop run
                await asyncio.sleep(0)
        del self._waiting[queue], self._tasks[queue]

    async def _answers(self, queue: Queue, asks: list[Ask]) -> Sequence[Result | Exception]:
        try:
            return await self._answer_all(queue, asks)
        except Exception as error:
            return [error] * len(asks)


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


class Runtime:
    """The resources of one process: the database, the caches, and the queues in front of them."""

    def __init__(self, settings: Settings, database: Database) -> None:
        self.database = database
        self._settings = settings
        self._caches = Caches(settings, database.in_this_epoch())
        self._replacing_caches = threading.Lock()
        self.states = Batcher(partial(datasets.read_states, database))
        self.histories = Batcher(self._read_histories, QUICK_USERS)
        """By dataset id, for its row and a user's key: their interactions, or None to use a thread."""
        self._spare_on_loop = asyncio.Semaphore(database.dialect.spare_on_loop)
        # Waiting here takes no thread, so one tenant's slow model cannot use up the pool.
        self.loads = Batcher(_load)
        self._writes: Batcher[tuple[str, type, int], writes.WriteBatch, writes.Written] = Batcher(
            lambda queue, batches: to_thread.run_sync(writes.group_commit, database, queue[0], batches)
        )
        self.shares: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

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
        alone = id(batch) if len(batch.items) > SHARED_ROWS else 0
        return self._writes.submit((dataset, type(batch), alone), batch)

    async def _read_histories(self, _: int, asks: list[tuple[Dataset, int]]) -> Sequence[Entries | None]:
        if self._spare_on_loop.locked():
            return [None] * len(asks)
        newest = max((dataset for dataset, _ in asks), key=attrgetter("revision"))
        async with self._spare_on_loop:
            return await interactions.read_each(self.database, newest, [key for _, key in asks], QUICK_ROWS)


async def _load(queue: tuple[Registry, int], asks: list[None]) -> list[tuple[Dataset, Loaded]]:
    """Bring one dataset of a registry up to date, for all the requests that wait for it."""
    registry, dataset_id = queue
    return [await to_thread.run_sync(registry.load, dataset_id)] * len(asks)


@dataclass(frozen=True)
class Visitor:
    """A browser with a token, for one user or for a guest."""

    dataset: str
    dataset_id: int
    user: str | None
    user_key: int | None
    key_id: str | None
    """The stored key that minted the token."""
    roles: Sequence[EventRole]
    """Those of the events that it may send."""


class Checked(Exception):
    """Ends a call that wants `checks_only`, once they have passed and before it has any effect."""


@dataclass(slots=True)
class Call:
    """One request or command. With neither a `key` nor a `visitor`, it is the operator's."""

    runtime: Runtime
    key: ApiKey | None = None
    visitor: Visitor | None = None
    state: RequestState | None = None
    """The rows of the request's dataset and user, if they were read along with its key."""
    share: Hashable = None
    """Calls with the same share take turns at a few threads, so that none can take them all."""
    checks_only: bool = False
    """Whether the caller asks only if the request would be taken. A service may then raise `Checked`."""
    _epoch: int | None = None

    @property
    def database(self) -> Database:
        """The process's database."""
        return self.runtime.database

    @property
    def caches(self) -> Caches:
        """The process's caches. Ask only once the dataset's row has been read, which shows if they are
        stale. Raises Unavailable if the history has changed since the first time, or since `state`."""
        caches = self.runtime.caches
        if self._epoch is None:
            self._epoch = self.state.epoch if self.state else caches.epoch
        if self._epoch != caches.epoch:
            raise history_changed()
        return caches

    async def run(self, work: Callable[[], Result], *, quick: bool = False) -> Result:
        """Do blocking work in a thread, or `quick` work here, for less than a thread takes to wake."""
        if quick:
            return work()
        async with self.runtime.shares.setdefault(self.share, asyncio.Semaphore(THREADS_PER_SHARE)):
            return await to_thread.run_sync(work)

    async def read(self, query: Callable[[Connection], Result], *, short: bool = False) -> Result:
        """Run a query in a thread, or a `short` one here if the database needs no network."""

        def connected() -> Result:
            with self.database.read() as connection:
                return query(connection)

        return await self.run(connected, quick=short and self.database.is_local)

    async def dataset(self, name: str, user: str | None = None) -> Dataset:
        """A dataset's row, ahead of the context. That of `user` then needs no second query."""
        self.state = self.state or await self.runtime.states.submit((None, name), user)
        return self.state.dataset or datasets.refuse_unknown(name)

    async def context(
        self,
        name: str,
        names: Sequence[str | None] = (),
        sent: Sequence[SentRating] = (),
        *,
        exact: bool = False,
        with_removed: bool = False,
    ) -> Context:
        """Load all that an answer about some users of a dataset needs. None names a guest.

        `exact` reads everyone's ratings from SQL, and `with_removed` the users who may not be neighbours.
        """
        runtime, only = self.runtime, names[0] if len(names) == 1 else None
        state = self.state or await runtime.states.submit((None, name), only)
        dataset = state.dataset or datasets.refuse_unknown(name)
        registry = self.caches.registry
        if not (loaded := registry.ready(dataset)):
            dataset, loaded = await runtime.loads.submit((registry, dataset.id), None)
        if self.visitor and not loaded.items.has_public:
            await self.run(lambda: loaded.items.public)

        if len(names) <= 1 and state.user == only:
            keys, revisions = np.array([state.user_key], np.int32), np.array([state.user_revision])
        else:
            keys, revisions = await self._find_users(dataset, names)
        context = Context(dataset, loaded, keys, revisions, sent, public=self.visitor is not None)

        if len(changed := context.keys_to_read(everyone=exact)) or sent:
            await self._add_interactions(context, changed, quick=len(sent) <= QUICK_PAGE)
        if with_removed and loaded.served:
            revision = loaded.served.record.revision
            context.removed_users = await self.read(lambda c: users.removed_since(c, dataset, revision))
        return context

    async def _find_users(
        self, dataset: Dataset, names: Sequence[str | None]
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        runs = (names[at : at + NAMES_PER_THREAD] for at in range(0, max(len(names), 1), NAMES_PER_THREAD))
        found = await asyncio.gather(
            *(self.run(partial(datasets.find_users, self.database, dataset, run)) for run in runs)
        )
        keys, revisions = map(np.concatenate, zip(*found, strict=True))
        return keys, revisions

    async def _add_interactions(self, context: Context, user_keys: NDArray[np.int32], *, quick: bool) -> None:
        dataset, stored = context.dataset, None if len(user_keys) else np.empty(0, interactions.ENTRY)
        if len(user_keys) == 1:
            stored = await self.runtime.histories.submit(dataset.id, (dataset, user_keys.item()))
        if stored is None:
            await self.run(
                lambda: context.add_interactions(interactions.read(self.database, dataset, user_keys))
            )
        else:
            await self.run(partial(context.add_interactions, stored), quick=quick)


def is_small(context: Context, size: int) -> bool:
    """Whether `size` results from one scan of the items are quick work."""
    if size > QUICK_PAGE or len(context.items.rows) > QUICK_ITEMS or len(context.user_keys) != 1:
        return False
    return context.history_length(0) <= QUICK_HISTORY
