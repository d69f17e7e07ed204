"""Gathers the requests that arrive together, so that they are answered together."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, TypeVar

Queue = TypeVar("Queue", bound=Hashable)
Ask = TypeVar("Ask")
Result = TypeVar("Result")

MAX_BATCH_SIZE = 500
# Turns of the event loop, of a few microseconds when it is idle, for requests already on their way in.
GATHERING_TURNS = 2


class Batcher(Generic[Queue, Ask, Result]):
    """Lets requests that arrive together share one trip to the database.

    While one batch of a queue runs, the next gathers. There is no timer, and each begins after all its
    requests arrived, so no answer is older than its request.
    """

    def __init__(
        self,
        answer_all: Callable[[Queue, list[Ask]], Awaitable[Sequence[Result | Exception]]],
        most: int = MAX_BATCH_SIZE,
    ) -> None:
        self._answer_all = answer_all
        self._most = most
        self._waiting: dict[Queue, list[tuple[Ask, asyncio.Future[Result]]]] = {}
        self._tasks: dict[Queue, asyncio.Task[None]] = {}

    def submit(self, queue: Queue, ask: Ask) -> asyncio.Future[Result]:
        """Join the next batch of a queue."""
        future: asyncio.Future[Result] = asyncio.Future()
        if queue not in self._tasks:
            self._waiting[queue] = []
            self._tasks[queue] = asyncio.create_task(self._drain(queue))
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
