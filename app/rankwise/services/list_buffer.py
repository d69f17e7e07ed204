"""Holds the lists that a process has shown until they are written, so that no request waits for the log."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from anyio import to_thread

from rankwise.errors import Unavailable
from rankwise.store import list_log
from rankwise.store.database import Database
from rankwise.store.list_log import LoggedList

log = logging.getLogger(__name__)

FLUSH_SECONDS = 0.5
MAX_WAITING = 100_000

_ByViewer = dict[tuple[int, int], list[LoggedList]]
"""By dataset id and viewer."""


class ListBuffer:
    """A bounded buffer in front of the log of lists. Only the event loop may use it."""

    def __init__(self, database: Database) -> None:
        self._database, self._one_flush = database, asyncio.Lock()
        self._waiting: _ByViewer = {}
        self._writing: _ByViewer = {}
        self._size = self._dropped = 0

    def add(self, dataset_id: int, shown: LoggedList) -> None:
        """Keep a list for the next flush, or drop it if the buffer is full."""
        if self._size < MAX_WAITING:
            self._waiting.setdefault((dataset_id, shown.viewer), []).append(shown)
            self._size += 1
        else:
            self._dropped += 1

    def shown_to(self, dataset_id: int, viewer: int) -> list[LoggedList]:
        """A viewer's lists that may not be in the log yet."""
        return [*self._writing.get((dataset_id, viewer), ()), *self._waiting.get((dataset_id, viewer), ())]

    async def flush(self) -> None:
        """Write all that is waiting. What the database cannot take now waits for the next flush."""
        async with self._one_flush:
            if not self._waiting:
                return
            self._writing, self._waiting, taken = self._waiting, {}, self._size
            unwritten = await to_thread.run_sync(self._write, self._writing)
            self._writing, self._size = {}, self._size - taken
            for dataset_id, lists in unwritten.items():
                for shown in lists:
                    self.add(dataset_id, shown)
            if self._dropped:
                log.warning("The log of lists is behind, so %d lists were left out of it", self._dropped)
                self._dropped = 0

    def _write(self, batch: _ByViewer) -> dict[int, list[LoggedList]]:
        """Returns the lists to try again, by dataset id."""
        left: dict[int, list[LoggedList]] = defaultdict(list)
        for (dataset_id, _), lists in batch.items():
            left[dataset_id] += lists
        for dataset_id in list(left):
            try:
                list_log.append(self._database, dataset_id, left[dataset_id])
            except Unavailable:
                break
            except Exception:
                log.exception("%d lists could not be logged", len(left[dataset_id]))
            del left[dataset_id]
        return left


@asynccontextmanager
async def flushing(current: Callable[[], ListBuffer]) -> AsyncIterator[None]:
    """Flush the process's `current` buffer in the background during a block, and once more at its end."""
    ended = asyncio.Event()

    async def flush_until_ended() -> None:
        while not ended.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), FLUSH_SECONDS)
            await current().flush()

    task = asyncio.create_task(flush_until_ended())
    try:
        yield
    finally:
        ended.set()
        await task
        await current().flush()
