"""Lets requests that arrive together share one trip to the database."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from fastapi.concurrency import run_in_threadpool

Ask = TypeVar("Ask")
Answer = TypeVar("Answer")

MAX_BATCH = 500


class Batcher(Generic[Ask, Answer]):
    """While one batch of a queue runs in a thread, the next gathers. None waits for company, and each
    begins after all its requests arrived, so no answer is older than its request."""

    def __init__(self, answer_all: Callable[[list[Ask]], Sequence[Answer | Exception]]) -> None:
        self._answer_all = answer_all
        self._waiting: dict[Hashable, list[tuple[Ask, asyncio.Future[Answer]]]] = {}
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}

    async def submit(self, ask: Ask, queue: Hashable = None) -> Answer:
        future: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(queue, []).append((ask, future))
        if queue not in self._tasks:
            self._tasks[queue] = asyncio.create_task(self._drain(queue))
        return await future

    async def _drain(self, queue: Hashable) -> None:
        waiting = self._waiting[queue]
        while batch := waiting[:MAX_BATCH]:
            del waiting[:MAX_BATCH]
            try:
                answers = await run_in_threadpool(self._answer_all, [ask for ask, _ in batch])
            except Exception as error:
                answers = [error] * len(batch)
            for (_, future), answer in zip(batch, answers, strict=True):
                if future.cancelled():
                    continue
                if isinstance(answer, Exception):
                    future.set_exception(answer)
                else:
                    future.set_result(answer)
        del self._waiting[queue], self._tasks[queue]
