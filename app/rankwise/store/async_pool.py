"""The event loop's own connections to PostgreSQL. Handing a short read to a thread costs more than the read.

Unlike psycopg's pool, it connects only when asked, so a database that is down is an error at once.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

from rankwise.store import deadlines
from rankwise.store.deadlines import Deadline

if TYPE_CHECKING:
    from psycopg import AsyncConnection


class AsyncPool:
    """Up to `size` connections, for which reads queue."""

    def __init__(
        self, connect: Callable[[], Awaitable["AsyncConnection[Any]"]], size: int, wait_seconds: float
    ) -> None:
        self._connect, self._turns, self._wait_seconds = connect, asyncio.Semaphore(size), wait_seconds
        self._idle: list[AsyncConnection[Any]] = []

    async def read(self, statement: str, parameters: Sequence[object]) -> list[Any]:
        """The rows of one statement, which is sent once more if its connection is lost or silent. Raises
        psycopg's errors, or TimeoutError if no connection comes free."""
        async with asyncio.timeout(self._wait_seconds if self._turns.locked() else None):
            await self._turns.acquire()
        try:
            return await self._read(statement, parameters, may_retry=True)
        finally:
            self._turns.release()

    async def _read(self, statement: str, parameters: Sequence[object], *, may_retry: bool) -> list[Any]:
        idle = self._idle
        connection = idle.pop() if idle else await self._connect()
        reusable = False
        try:
            with Deadline(connection, deadlines.READ_SECONDS):
                cursor = await connection.execute(statement, parameters, binary=True)
            rows = await cursor.fetchall()
            reusable = idle is self._idle  # or else the pool was closed meanwhile
            return rows
        except Exception:
            if not connection.broken:
                raise
            self.close()  # The others to that server are probably broken too.
            if not may_retry:
                raise
        finally:
            if reusable:
                idle.append(connection)
            else:
                connection.pgconn.finish()
        return await self._read(statement, parameters, may_retry=False)

    def close(self) -> None:
        """Close every connection, now or when its read ends. Later reads open new ones. Any thread may call
        this."""
        idle, self._idle = self._idle, []
        while idle:
            idle.pop().pgconn.finish()
