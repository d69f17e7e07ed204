"""What makes one SQLite file safe for several processes."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from app.errors import Unavailable

WAIT_SECONDS = 30
POLL_SECONDS = 0.001


def configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.executescript(
        f"""
        PRAGMA busy_timeout = {WAIT_SECONDS * 1000};
        PRAGMA synchronous = FULL;
        PRAGMA foreign_keys = ON;
        PRAGMA journal_size_limit = {64 * 2**20};
        """
    )


class WriteLock:
    """One lock across threads and processes, held from BEGIN until after COMMIT.

    SQLite before 3.51.3 can lose a commit that races a checkpoint on another connection. Checkpoints
    run inside COMMIT, so this lock keeps the two apart.
    """

    def __init__(self, database_file: str) -> None:
        self._threads = threading.Lock()
        self._processes = FileLock(f"{database_file}-lock")

    @contextmanager
    def held(self) -> Iterator[None]:
        busy = Unavailable("database_busy", "Another writer has held the database too long. Try again.")
        if not self._threads.acquire(timeout=WAIT_SECONDS):
            raise busy
        try:
            with self._processes.acquire(timeout=WAIT_SECONDS, poll_interval=POLL_SECONDS):
                yield
        except Timeout as error:
            raise busy from error
        finally:
            self._threads.release()
