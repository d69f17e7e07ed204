"""Connections and transactions. Store functions take a connection; only their callers commit."""

import logging
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, Self

from sqlalchemy import URL, create_engine, event, exc, make_url, select
from sqlalchemy import Connection as Connection
from sqlalchemy.engine import ExceptionContext

from app.errors import Conflict, Invalid, Unavailable
from app.settings import DEFAULT_POOL_SIZE, Settings
from app.store import schema, sqlite
from app.store.bulk import fetch_tuples

log = logging.getLogger(__name__)

# Writers queue on a dataset's row and must then see each other's commits, whatever the server's default
# isolation. The timeout is so that a frozen process cannot keep that row locked.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '15s'"
# Without these, a server that has vanished is waited for until TCP gives up.
_POSTGRESQL_DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
_READ_ONLY_SQLSTATE = "25006"
POOL_WAIT_SECONDS = 30


class Database:
    def __init__(self, url: str, pool_size: int = DEFAULT_POOL_SIZE, *, prepare: bool = False) -> None:
        """`pool_size` is the most connections to open to PostgreSQL. Callers beyond it queue."""
        parsed = _parse(url)
        self.is_sqlite = parsed.drivername == "sqlite"
        # Reads need no transaction, which saves PostgreSQL two round trips; write() begins its own.
        engine = partial(
            create_engine,
            parsed,
            isolation_level="AUTOCOMMIT",
            pool_use_lifo=True,
            pool_size=pool_size,
            pool_timeout=POOL_WAIT_SECONDS,
            hide_parameters=True,
        )
        self._lock = sqlite.WriteLock(str(parsed.database)) if self.is_sqlite else None
        self._glancer = sqlite.Glancer(str(parsed.database)) if self.is_sqlite else None
        if self.is_sqlite:
            # There is no server to protect, so every thread may have a connection.
            self._engine, readers = engine(max_overflow=-1), sys.maxsize
            event.listen(self._engine, "connect", sqlite.configure)
        else:
            # A prepared statement belongs to one session, which PgBouncer changes between transactions.
            options = {"client_encoding": "utf8"} | ({} if prepare else {"prepare_threshold": None})
            # A reader may compute for long, or write, while it holds its connection. With part of the pool
            # kept from readers, they can neither starve writes and point reads nor deadlock.
            self._engine, readers = engine(max_overflow=0, connect_args=options), pool_size * 3 // 4
            event.listen(self._engine, "handle_error", _reconnect_if_read_only)
        self._readers = threading.Semaphore(readers)

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The database that a process's settings describe."""
        return cls(settings.database_url, settings.database_pool_size, prepare=settings.prepared_statements)

    def check_usable(self) -> None:
        """Refuse, naming the cause, a database that cannot be opened or that Rankwise cannot run on."""
        if self.is_sqlite:
            sqlite.check_version()
        try:
            with self._engine.connect() as connection:
                query = "PRAGMA encoding" if self.is_sqlite else "SHOW server_encoding"
                encoding = connection.exec_driver_sql(query).scalar_one()
        except exc.DBAPIError as error:
            detail = f"The database cannot be opened: {cause_of(error)}"
            raise Unavailable("database_unavailable", detail) from error
        if encoding not in ("UTF-8", "UTF8"):
            detail = f"The database's encoding is {encoding}. Create one with the encoding UTF8."
            raise Conflict("unsupported_database", detail)

    def check_ready(self) -> None:
        """Raise Unavailable unless the database answers and takes writes."""
        with self._connect() as connection:
            # A read-only PostgreSQL refuses FOR UPDATE, even of no rows.
            connection.execute(select(schema.datasets.c.id).limit(0).with_for_update()).all()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection on which each statement sees the latest commit.

        The block may call write(). It must not wait for another read(), nor may a write()'s block.
        """
        if not self._readers.acquire(timeout=POOL_WAIT_SECONDS):
            raise _pool_busy()
        try:
            with self._connect() as connection:
                yield connection
        finally:
            self._readers.release()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, durable once the block ends."""
        with self.sole_writer(), self._connect() as connection:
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
        with self._connect() as connection:
            return fetch_tuples(connection, statement, tuple(parameters))

    def sole_writer(self) -> AbstractContextManager[None]:
        return self._lock.held() if self._lock else nullcontext()

    def close(self) -> None:
        if self._glancer:
            self._glancer.close()
        self._engine.dispose()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except exc.TimeoutError as error:
            raise _pool_busy() from error
        except exc.DBAPIError as error:
            if not isinstance(error, exc.OperationalError) and not error.connection_invalidated:
                raise
            log.warning("The database failed: %s", error.orig)
            detail = "The database is down or read-only, or its disk is full. Try again."
            raise Unavailable("database_unavailable", detail) from error


def cause_of(error: exc.DBAPIError) -> str:
    """The driver's reason for an error, on one line and without the statement."""
    return str(error.orig).partition("\n")[0]


def _pool_busy() -> Unavailable:
    log.warning("No database connection came free in %d s", POOL_WAIT_SECONDS)
    return Unavailable("database_unavailable", "All connections to the database are busy. Try again.")


def _reconnect_if_read_only(context: ExceptionContext) -> None:
    """Drop the pool after a failover: its sessions would stay read-only, or on the demoted server."""
    if getattr(context.original_exception, "sqlstate", None) == _READ_ONLY_SQLSTATE:
        context.is_disconnect = True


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
