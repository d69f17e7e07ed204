"""Connections and transactions. Store functions take a connection; only their callers commit."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from sqlalchemy import URL, create_engine, event, exc, make_url
from sqlalchemy import Connection as Connection

from app.errors import Invalid, Unavailable
from app.store import sqlite
from app.store.bulk import fetch_tuples

log = logging.getLogger(__name__)

# A frozen process must not keep a dataset's row locked.
_BEGIN = "BEGIN; SET LOCAL idle_in_transaction_session_timeout = '15s'"
# Without these, a server that has vanished is waited for until TCP gives up.
_POSTGRESQL_DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "30000"}


class Database:
    def __init__(self, url: str) -> None:
        parsed = _parse(url)
        self.is_sqlite = parsed.drivername == "sqlite"
        # Reads need no transaction, which saves PostgreSQL two round trips; write() begins its own.
        self._engine = create_engine(
            parsed,
            isolation_level="AUTOCOMMIT",
            pool_use_lifo=True,
            pool_size=10,
            max_overflow=40,
            hide_parameters=True,
        )
        self._lock = sqlite.WriteLock(str(parsed.database)) if self.is_sqlite else None
        self._glancer = sqlite.Glancer(str(parsed.database)) if self.is_sqlite else None
        if self.is_sqlite:
            event.listen(self._engine, "connect", sqlite.configure)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection on which each statement sees the latest commit."""
        try:
            with self._engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            if (
                not isinstance(error, exc.OperationalError | exc.TimeoutError)
                and not error.connection_invalidated
            ):
                raise
            log.warning("The database failed: %s", getattr(error, "orig", error))
            raise Unavailable(
                "database_unavailable", "The database is down or its disk is full. Try again."
            ) from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, durable once the block ends."""
        with self.sole_writer(), self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else _BEGIN)
            yield connection
            connection.commit()

    @contextmanager
    def write_step(self) -> Iterator[Connection]:
        """One transaction of a long job. It then stands aside, or waiting writers would never get a turn."""
        with self.write() as connection:
            yield connection
        if self.is_sqlite:
            time.sleep(3 * sqlite.POLL_SECONDS)

    def glance(self, statement: str, parameters: Sequence[object]) -> list[Any]:
        """One read, in the driver's own SQL. On SQLite it skips the pool, which costs more than the read."""
        if self._glancer:
            return self._glancer.fetch(statement, parameters)
        with self.read() as connection:
            return fetch_tuples(connection, statement, tuple(parameters))

    def sole_writer(self) -> AbstractContextManager[None]:
        return self._lock.held() if self._lock else nullcontext()

    def close(self) -> None:
        if self._glancer:
            self._glancer.close()
        self._engine.dispose()


def _parse(url: str) -> URL:
    refusal = Invalid(
        "bad_database_url",
        "RANKWISE_DATABASE_URL must look like sqlite:///rankwise.db or postgresql://user:password@host/name.",
    )
    try:
        parsed = make_url(url)
    except (exc.ArgumentError, ValueError):
        raise refusal from None
    if parsed.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
        return parsed.set(drivername="postgresql+psycopg", query=_POSTGRESQL_DEFAULTS | dict(parsed.query))
    if parsed.drivername == "sqlite" and parsed.database not in (None, "", ":memory:"):
        # Every process must derive the same lock file, by whatever link it reached the database.
        return parsed.set(database=str(Path(str(parsed.database)).resolve()))
    raise refusal
