"""Index lookups made from the event loop."""

from collections.abc import Callable, Sequence
from typing import Generic

from app.api.batcher import Answer, Ask, Batcher
from app.store.database import Database


class PointReads(Generic[Ask, Answer]):
    """SQLite answers in less time than a thread takes to wake, and its readers never wait for a lock.
    PostgreSQL is a network trip away, so lookups share a thread and a query."""

    def __init__(
        self, database: Database, read_all: Callable[[Database, list[Ask]], Sequence[Answer]]
    ) -> None:
        self._database, self._read_all = database, read_all
        self._batcher: Batcher[Ask, Answer] = Batcher(lambda asks: read_all(database, asks))

    async def read(self, ask: Ask) -> Answer:
        if self._database.is_sqlite:
            return self._read_all(self._database, [ask])[0]
        return await self._batcher.submit(ask)
