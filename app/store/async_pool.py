"""The event loop's own connections to PostgreSQL. Handing a short read to a thread costs more than the read.

Unlike psycopg's pool, it connects only when asked, so a database that is down is an error at once.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, Any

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
        """The rows of one statement. Raises psycopg's errors, or TimeoutError if no connection comes free."""
        async with asyncio.timeout(self._wait_seconds if self._turns.locked() else None):
            await self._turns.acquire()
        idle, connection = self._idle, None
        try:
            connection = idle.pop() if idle else await self._connect()
            rows = await (await connection.execute(statement, parameters, binary=True)).fetchall()
            if idle is self._idle:  # or else the pool was closed meanwhile
                idle.append(connection)
                connection = None
            return rows
        finally:
            self._turns.release()
            if connection:
                if connection.broken:  # and so are the others to that server
                    self.close()
                connection.pgconn.finish()

    def close(self) -> None:
        """Close every connection, now or when its read ends. Later reads open new ones. Any thread may call
        this."""
        idle, self._idle = self._idle, []
        while idle:
            idle.pop().pgconn.finish()
