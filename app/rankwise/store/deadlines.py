"""Ends the reads that PostgreSQL does not answer in time.

A frozen backend keeps its socket open and enforces no `statement_timeout`, so only the client can give up.
One thread watches all reads, since a timer for each would slow every request.
"""

import logging
import os
import socket
import threading
import time
from contextlib import suppress
from functools import cache
from typing import Any

log = logging.getLogger(__name__)

READ_SECONDS = 5.0
# A read that is late on a new connection too is slow rather than stuck, so in a thread it may take long.
SLOW_READ_SECONDS = 300.0
CHECK_SECONDS = 0.5


class Deadline:
    """A block that may wait on a psycopg connection for `seconds`. The connection then fails as if lost."""

    __slots__ = ("connection", "due")

    def __init__(self, connection: Any, seconds: float) -> None:
        self.connection = connection
        self.due = time.monotonic() + seconds

    def __enter__(self) -> None:
        _watched().add(self)

    def __exit__(self, *_: object) -> None:
        _watched().discard(self)


@cache
def _watched() -> set[Deadline]:
    """The deadlines of the reads under way. The first call starts the thread that enforces them."""
    deadlines: set[Deadline] = set()
    threading.Thread(target=_enforce, args=[deadlines], daemon=True).start()
    return deadlines


def _enforce(deadlines: set[Deadline]) -> None:
    while True:
        time.sleep(CHECK_SECONDS)
        for deadline in deadlines.copy():
            if deadline.due < time.monotonic() and deadline in deadlines:
                log.warning("The database did not answer a read in time, so its connection is replaced")
                _cut(deadline.connection)


def _cut(connection: Any) -> None:
    """Unlike closing the connection, shutting its socket down wakes whoever waits on it."""
    from psycopg import OperationalError  # On SQLite, a command need not wait for it.

    with (
        suppress(OSError, OperationalError),
        socket.socket(fileno=os.dup(connection.fileno())) as duplicate,
    ):
        duplicate.shutdown(socket.SHUT_RDWR)
