"""Lets requests that arrive together share one trip to the database."""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from typing import Generic, TypeVar

from fastapi.concurrency import run_in_threadpool

Queue = TypeVar("Queue", bound=Hashable)
Ask = TypeVar("Ask")
Answer = TypeVar("Answer")

MAX_SHARERS = 500
# Turns of the event loop, of a few microseconds when it is idle, for requests already on their way in.
GATHERING_TURNS = 2


class Batcher(Generic[Queue, Ask, Answer]):
    """While one batch of a queue runs, the next gathers. There is no timer, and each begins after all its
    requests arrived, so no answer is older than its request."""

    def __init__(
        self, answer_all: Callable[[Queue, list[Ask]], Sequence[Answer | Exception]], *, blocks: bool = True
    ) -> None:
        """An `answer_all` that `blocks` runs in a thread."""
        self._answer_all, self._blocks = answer_all, blocks
        self._waiting: dict[Queue, list[tuple[Ask, asyncio.Future[Answer]]]] = {}
        self._tasks: dict[Queue, asyncio.Task[None]] = {}

    def submit(self, queue: Queue, ask: Ask) -> asyncio.Future[Answer]:
        future: asyncio.Future[Answer] = asyncio.Future()
        if queue not in self._tasks:
            self._waiting[queue], self._tasks[queue] = [], asyncio.create_task(self._drain(queue))
        self._waiting[queue].append((ask, future))
        return future

    async def _drain(self, queue: Queue) -> None:
        waiting = self._waiting[queue]
        for _ in range(GATHERING_TURNS):
            await asyncio.sleep(0)
        while batch := waiting[:MAX_SHARERS]:
            del waiting[:MAX_SHARERS]
            answers = await self._answers(queue, [ask for ask, _ in batch])
            for (_, future), answer in zip(batch, answers, strict=True):
                if future.cancelled():
                    continue
                if isinstance(answer, Exception):
                    future.set_exception(answer)
                else:
                    future.set_result(answer)
        del self._waiting[queue], self._tasks[queue]

    async def _answers(self, queue: Queue, asks: list[Ask]) -> Sequence[Answer | Exception]:
        try:
            if self._blocks:
                return await run_in_threadpool(self._answer_all, queue, asks)
            return self._answer_all(queue, asks)
        except Exception as error:
            return [error] * len(asks)
