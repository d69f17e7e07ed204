"""The queue in which small lists wait, so that those of several requests are made together.

A batch's search needs no GIL, so it runs on a thread while the event loop reads and answers other requests.
The rest of a list is Python. That stays on the loop, since two threads that share the GIL do less than one.
"""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from rankwise.linalg.shards import core_count, on_one_thread
from rankwise.serving.recommend import ItemList, ListBatch, ListJob

# Larger batches cost less for each list, but the loop has nothing to do unless several are under way.
BATCH_SIZE = 8
# A search for fewer lists than this takes less time than waking a thread.
MIN_FOR_THREAD = 3

_Waiting = tuple[ListJob, asyncio.Future[ItemList]]


class ScoringQueue:
    """Makes the lists that are asked for in one turn of the event loop, a batch at a time."""

    def __init__(self) -> None:
        self._waiting: list[_Waiting] = []
        self._tasks: set[asyncio.Task[None]] = set()
        # One core is left to the event loop.
        self._threads = ThreadPoolExecutor(max(core_count() - 1, 1), thread_name_prefix="scoring")

    def submit(self, job: ListJob) -> asyncio.Future[ItemList]:
        """Join the next batch."""
        loop = asyncio.get_running_loop()
        if len(self._waiting) % BATCH_SIZE == 0:
            task = loop.create_task(self._answer_next_batch())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        answer: asyncio.Future[ItemList] = loop.create_future()
        self._waiting.append((job, answer))
        return answer

    async def _answer_next_batch(self) -> None:
        waiting = self._waiting[:BATCH_SIZE]
        del self._waiting[:BATCH_SIZE]
        made = await self._make([job for job, _ in waiting])
        for (_, answer), outcome in zip(waiting, made, strict=True):
            if answer.cancelled():
                continue
            if isinstance(outcome, Exception):
                answer.set_exception(outcome)
            else:
                answer.set_result(outcome)

    async def _make(self, jobs: list[ListJob]) -> Sequence[ItemList | Exception]:
        try:
            batch = ListBatch(jobs)
            if batch.searched_count < MIN_FOR_THREAD:
                return batch.make()
            await asyncio.get_running_loop().run_in_executor(self._threads, on_one_thread, batch.search)
            return batch.finish()
        except Exception as error:
            if len(jobs) == 1:
                return [error]
        # Each alone, so that one bad request fails no other.
        return [outcome for job in jobs for outcome in await self._make([job])]
