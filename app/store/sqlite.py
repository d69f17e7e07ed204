"""What makes one SQLite file safe for several processes."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from filelock import FileLock, Timeout

from app.errors import Conflict, Unavailable

OLDEST_VERSION = (3, 35)  # the first with RETURNING
WAIT_SECONDS = 30
POLL_SECONDS = 0.001
CACHE_KIB = 8 * 1024


def check_version() -> None:
    """Refuse a SQLite library that is too old for Rankwise's SQL."""
    if sqlite3.sqlite_version_info < OLDEST_VERSION:
        raise Conflict(
            "unsupported_database",
            f"Rankwise needs SQLite {'.'.join(map(str, OLDEST_VERSION))} or newer, and this Python has "
            f"{sqlite3.sqlite_version}. Use another Python, or PostgreSQL.",
        )


def configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.executescript(
        f"""
        PRAGMA busy_timeout = {WAIT_SECONDS * 1000};
        PRAGMA synchronous = FULL;
        PRAGMA cache_size = -{CACHE_KIB};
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


class Glancer:
    """One connection, kept open for point reads."""

    def __init__(self, database_file: str) -> None:
        self._file, self._lock = database_file, threading.Lock()
        self._connection: sqlite3.Connection | None = None

    def fetch(self, statement: str, parameters: Sequence[Any]) -> list[Any]:
        try:
            with self._lock:
                if not self._connection:
                    self._connection = sqlite3.connect(self._file, check_same_thread=False)
                    configure(self._connection, None)
                return self._connection.execute(statement, parameters).fetchall()
        except sqlite3.OperationalError as error:
            raise Unavailable("database_unavailable", f"The database failed: {error}. Try again.") from error

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None
