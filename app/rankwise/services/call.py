"""One request or command: who makes it, and how it reaches threads, SQL and its context."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np
from anyio import to_thread
from numpy.typing import NDArray

from rankwise.data.entries import ENTRY, UNKNOWN, Entries
from rankwise.event_types import EventRole
from rankwise.loading.context import StoredContext
from rankwise.loading.registry import Loaded
from rankwise.services.quick import QUICK_PAGE
from rankwise.services.runtime import Caches, Runtime
from rankwise.serving.context import SentRating
from rankwise.store import datasets
from rankwise.store.api_keys import ApiKey
from rankwise.store.database import Connection, Database
from rankwise.store.datasets import ById, ByName, Dataset, RequestState
from rankwise.store.history import history_changed

Result = TypeVar("Result")

# Of a pool of 40: for one dataset's tokens, for its keys' reads, and for its keys' writes.
THREADS_PER_QUOTA = 6
# Looking users up is a third of a large batch of predictions, and needs no GIL.
NAMES_PER_THREAD = 2_500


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
    """The rows of the request's dataset and user, if they were read along with its key or token."""
    quota: Hashable = None
    """Calls with the same quota take turns at a few threads, so that none can take them all."""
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
        async with self.runtime.quotas.setdefault(self.quota, asyncio.Semaphore(THREADS_PER_QUOTA)):
            return await to_thread.run_sync(work)

    async def read(self, query: Callable[[Connection], Result], *, short: bool = False) -> Result:
        """Run a query in a thread, or a `short` one here if the database needs no network."""

        def connected() -> Result:
            with self.database.read() as connection:
                return query(connection)

        return await self.run(connected, quick=short and self.database.is_local)

    async def dataset(self, name: str, user: str | None = None) -> Dataset:
        """A dataset's row, ahead of the context. That of `user` then needs no second query."""
        self.state = self.state or await self.runtime.states.submit(ByName(name), user)
        return self.state.dataset or datasets.refuse_unknown(name)

    async def context(
        self,
        name: str,
        names: Sequence[str | None] = (),
        sent: Sequence[SentRating] = (),
        *,
        exact: bool = False,
        with_removed: bool = False,
        live: bool = True,
    ) -> StoredContext:
        """Load all that an answer about some users of a dataset needs. None names an anonymous user.

        `exact` reads everyone's ratings from SQL, and `with_removed` the users who may not be neighbours.
        An answer that reads no `live` counts need not wait for them.
        """
        sole_user = names[0] if len(names) == 1 else None
        state = self.state or await self.runtime.states.submit(ByName(name), sole_user)
        dataset, loaded = await self._load(state.dataset or datasets.refuse_unknown(name))
        reader = loaded.tail_reader
        if live and reader and reader.is_behind(dataset):
            await self.runtime.tails.submit(reader, dataset)

        if len(names) <= 1 and sole_user is None:
            keys = np.array([UNKNOWN], np.int32)
            revisions = np.zeros(1, np.int64)
        elif len(names) == 1 and state.user == sole_user:
            keys = np.array([state.user_key], np.int32)
            revisions = np.array([state.user_revision])
        else:
            keys, revisions = await self._find_users(dataset, names)
        context = StoredContext(dataset, loaded, keys, revisions, sent, public=self.visitor is not None)

        to_read = context.keys_to_read(everyone=exact)
        if len(to_read) or sent:
            await self._add_interactions(context, to_read, quick=len(sent) <= QUICK_PAGE)
        if with_removed:
            await self.run(partial(context.read_removed_users, self.database))
        return context

    async def _load(self, dataset: Dataset) -> tuple[Dataset, Loaded]:
        """The dataset's model and items, with the row that names them, which may be a later one."""
        registry = self.caches.registry
        loaded = registry.ready(dataset)
        if loaded is None:
            dataset, loaded = await self.runtime.loads.submit((registry, dataset.id), None)
        if self.visitor and not loaded.items.has_public:
            await self.run(lambda: loaded.items.public)
        return dataset, loaded

    async def _find_users(
        self, dataset: Dataset, names: Sequence[str | None]
    ) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        """The key and the revision of each name. One alone shares a query with other requests'."""
        if len(names) == 1:
            state = await self.runtime.states.submit(ById(dataset.id, None), names[0])
            return np.array([state.user_key], np.int32), np.array([state.user_revision])
        find = partial(datasets.find_users, self.database, dataset)
        starts = range(0, max(len(names), 1), NAMES_PER_THREAD)
        lookups = [self.run(partial(find, names[start : start + NAMES_PER_THREAD])) for start in starts]
        keys, revisions = zip(*await asyncio.gather(*lookups), strict=True)
        return np.concatenate(keys), np.concatenate(revisions)

    async def _add_interactions(
        self, context: StoredContext, user_keys: NDArray[np.int32], *, quick: bool
    ) -> None:
        """Give the context these users' interactions. One user's short history is read on the event loop."""
        dataset = context.dataset
        stored: Entries | None = None
        if len(user_keys) == 0:
            stored = np.empty(0, ENTRY)
        elif len(user_keys) == 1:
            stored = await self.runtime.histories.submit(dataset.id, (dataset, user_keys.item()))

        if stored is None:
            await self.run(partial(context.read_interactions, self.database, user_keys))
        else:
            await self.run(partial(context.add_interactions, stored), quick=quick)
