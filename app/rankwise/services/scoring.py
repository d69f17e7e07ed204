"""The queue in which small lists and neighbours wait, so that those of several requests are made together.

A batch's search needs no GIL, so it runs on a thread while the event loop reads and answers other requests.
The rest of a list is Python. That stays on the loop, since two threads that share the GIL do less than one.
"""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from rankwise.linalg.shards import core_count, on_one_thread
from rankwise.serving.batches import Batch, Pending
from rankwise.serving.scorers import Scorer

Result = TypeVar("Result")

# Larger batches cost less for each list, but the loop has nothing to do unless several are under way.
BATCH_SIZE = 8
# A search of fewer nanoseconds than this is done sooner in place than on a thread.
MIN_THREAD_WORK = 400_000


class ScoringQueue:
    """Makes the answers that are asked for in one turn of the event loop, a batch at a time."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Pending[Any], asyncio.Future[Any]]] = []
        self._tasks: set[asyncio.Task[None]] = set()
        # One core is left to the event loop.
        self._threads = ThreadPoolExecutor(max(core_count() - 1, 1), thread_name_prefix="scoring")

    def submit(self, pending: Pending[Result]) -> asyncio.Future[Result]:
        """Join the next batch."""
        loop = asyncio.get_running_loop()
        if len(self._waiting) % BATCH_SIZE == 0:
            task = loop.create_task(self._answer_next_batch())
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        answer: asyncio.Future[Result] = loop.create_future()
        self._waiting.append((pending, answer))
        return answer

    async def _answer_next_batch(self) -> None:
        waiting = self._waiting[:BATCH_SIZE]
        del self._waiting[:BATCH_SIZE]
        scorers = await self._search([pending for pending, _ in waiting])
        for (pending, answer), scorer in zip(waiting, scorers, strict=True):
            if answer.cancelled():
                continue
            try:
                answer.set_result(pending.finish(scorer))
            except Exception as error:
                answer.set_exception(error)

    async def _search(self, pending: list[Pending[Any]]) -> list[Scorer]:
        try:
            batch = Batch(pending)
            if len(pending) == 1 or batch.work < MIN_THREAD_WORK:
                batch.run()
            else:
                await asyncio.get_running_loop().run_in_executor(self._threads, on_one_thread, batch.run)
            return batch.scorers()
        except Exception:
            # Each then searches alone, so that the error reaches only the request that causes it.
            return [each.scorer for each in pending]
