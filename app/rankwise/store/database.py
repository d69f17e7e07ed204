"""Connections and transactions. Store functions take a connection; only their callers commit.

SQL that differs by database is in sqlite.py and postgresql.py, whose classes have the same members.
"""

import copy
import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Self, cast

from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Executable, Table, exc, literal, make_url, select
from sqlalchemy import Connection as Connection

from rankwise.errors import Conflict, Invalid, Unavailable
from rankwise.settings import DEFAULT_POOL_SIZE, Settings
from rankwise.store import schema, schema_version
from rankwise.store.history import History, history_changed
from rankwise.store.outages import all_busy, failed, lacks_schema
from rankwise.store.postgresql import Postgresql
from rankwise.store.reads import Read, Result
from rankwise.store.sqlite import Sqlite

log = logging.getLogger(__name__)

Dialect = Sqlite | Postgresql
Values = NDArray[Any] | Sequence[Any]

POOL_WAIT_SECONDS = 30


class Database:
    """One process's way to the database."""

    def __init__(self, url: str, pool_size: int = DEFAULT_POOL_SIZE) -> None:
        """`pool_size` is the most connections to open to PostgreSQL. Callers beyond it queue."""
        try:
            parsed = make_url(url)
        except (exc.ArgumentError, ValueError):
            raise _bad_url() from None
        # Reads need no transaction, which saves PostgreSQL two round trips; write() begins its own.
        options = {
            "isolation_level": "AUTOCOMMIT",
            "pool_use_lifo": True,
            "pool_size": pool_size,
            "pool_timeout": POOL_WAIT_SECONDS,
            "hide_parameters": True,
        }
        self.dialect: Dialect
        if parsed.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            self.dialect = Postgresql(parsed, options, self._connect)
        elif parsed.drivername == "sqlite" and parsed.database not in (None, "", ":memory:"):
            self.dialect = Sqlite(parsed, options)
        else:
            raise _bad_url()
        self.is_local = isinstance(self.dialect, Sqlite)
        """Whether a short read() needs no network, and so takes less time than waking a thread."""
        self.dialect.engine.update_execution_options(rankwise_dialect=self.dialect)
        self._readers = threading.Semaphore(self.dialect.readers)
        self.history = History(self.dialect.reconnect)
        self.epoch: int | None = None
        """The only epoch of the history in which it writes, if it came from `in_this_epoch`."""
        self._check_sql = f"SELECT version_num, {self.dialect.history_sql} FROM alembic_version"

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The database that a process's settings describe."""
        return cls(settings.database_url, settings.database_pool_size)

    def prepare(self) -> None:
        """Ready the database, or refuse, naming the cause, one that Rankwise cannot open or run on."""
        try:
            encoding = self.dialect.prepare()
        except exc.DBAPIError as error:
            detail = f"The database cannot be opened: {cause_of(error)}"
            raise Unavailable("database_unavailable", detail) from error
        if encoding not in ("UTF-8", "UTF8"):
            detail = f"The database's encoding is {encoding}. Create one with the encoding UTF8."
            raise Conflict("unsupported_database", detail)

    def in_this_epoch(self) -> Self:
        """This database, for work that keeps ids or keys between transactions. Once the history has changed,
        its writes and checks raise Unavailable."""
        bound = copy.copy(self)
        bound.epoch = self.history.epoch
        return bound

    def observe_history(self, mark: object) -> None:
        """Take note of what a query found for the dialect's `history_sql`."""
        self.history.observe(self.dialect.history_mark(mark))

    def check_epoch(self) -> None:
        """Raise Unavailable if this came from `in_this_epoch`, and that epoch is known to be over."""
        if self.epoch not in (None, self.history.epoch):
            raise history_changed()

    def check_history(self) -> None:
        """Ask the database whether its history has changed, and then `check_epoch`."""
        self.dialect.follow_replacement()
        ((mark,),) = self.dialect.point_read(f"SELECT {self.dialect.history_sql}", ())
        self.observe_history(mark)
        self.check_epoch()

    def check_current(self) -> None:
        """Look for a change of history. Raises Unavailable unless the schema is this release's."""
        self.dialect.follow_replacement()
        self._check(self.dialect.point_read(self._check_sql, ()))

    def check_ready(self) -> None:
        """Raise Unavailable unless the database answers, has this release's schema, and takes writes."""
        self.check_current()
        with self._connect() as connection:
            # A read-only PostgreSQL refuses FOR UPDATE, even of no rows.
            connection.execute(select(schema.datasets.c.id).limit(0).with_for_update()).all()

    def fetch(self, read: Read[Result]) -> Result:
        """Make a read in this thread. It does not queue behind the blocks of read()."""
        try:
            statement = next(read)
            while True:
                statement = read.send(self.dialect.point_read(*statement))
        except StopIteration as end:
            return cast(Result, end.value)

    async def fetch_on_loop(self, read: Read[Result]) -> Result:
        """Make a read on the event loop. It must be short, since on SQLite nothing else runs meanwhile."""
        try:
            statement = next(read)
            while True:
                statement = read.send(await self.dialect.point_read_on_loop(*statement))
        except StopIteration as end:
            return cast(Result, end.value)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection on which each statement sees the latest commit.

        The block may call write(). It must not wait for another read(), nor may a write()'s block.
        """
        if not self._readers.acquire(timeout=POOL_WAIT_SECONDS):
            raise all_busy()
        try:
            with self._connect() as connection:
                yield connection
        finally:
            self._readers.release()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, durable once the block ends. Raises Unavailable on another release's schema."""
        self.dialect.follow_replacement()
        with self.dialect.sole_writer(), self._connect() as connection:
            self._check(self.dialect.begin(connection, self._check_sql))
            yield connection
            connection.commit()

    @contextmanager
    def write_any_schema(self) -> Iterator[Connection]:
        """A transaction for making or changing the tables."""
        with self.dialect.sole_writer(), self._connect() as connection:
            self.dialect.begin(connection, "SELECT 1")
            yield connection
            connection.commit()

    @contextmanager
    def write_step(self) -> Iterator[Connection]:
        """One transaction of a long job. It then stands aside, or waiting writers would never get a turn."""
        with self.write() as connection:
            yield connection
        self.dialect.stand_aside()

    def close(self) -> None:
        """Close every connection."""
        self.dialect.close()

    def _check(self, rows: Sequence[Any]) -> None:
        version, mark = rows[0] if rows else (None, None)  # A restore fills the table late.
        self.observe_history(mark)
        if version != schema_version.current():
            detail = f"This process has stopped writing. {schema_version.mismatch(version)}"
            _log_once(detail)
            raise Unavailable("schema_mismatch", detail)
        self.check_epoch()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self.dialect.connect() as connection:
                yield connection
        except exc.TimeoutError as error:
            raise all_busy() from error
        except exc.DBAPIError as error:
            if not (
                isinstance(error, exc.OperationalError)
                or error.connection_invalidated
                or lacks_schema(error.orig)
            ):
                raise
            raise failed(error.orig) from error


def dialect_of(connection: Connection) -> Dialect:
    """The dialect of the Database that gave out this connection."""
    dialect: Dialect = connection.get_execution_options()["rankwise_dialect"]
    return dialect


def database_time(connection: Connection) -> int:
    """The time on the database's clock, which all replicas share."""
    return int(connection.exec_driver_sql(dialect_of(connection).clock_sql).scalar_one())


def upsert(
    connection: Connection,
    table: Table,
    dataset_id: int,
    columns: Mapping[str, Values],
    update: Sequence[str] = (),
    **shared: int,
) -> None:
    """Insert rows, or set the `update` and `shared` columns of those that exist. No row may occur twice."""
    if len(next(iter(columns.values()))):
        insert = f"INSERT INTO {table.name} ({', '.join(['dataset_id', *shared, *columns])})"
        changes = ", ".join(f"{column} = excluded.{column}" for column in (*update, *shared))
        conflict = f"ON CONFLICT ({', '.join(table.primary_key.columns.keys())}) DO UPDATE SET {changes}"
        dialect_of(connection).upsert(
            connection, table, insert, conflict, (dataset_id, *shared.values()), columns
        )


def lookup(
    connection: Connection, table: Table, dataset_id: int, by: Mapping[str, Values], fetch: Sequence[str]
) -> list[Any]:
    """For each row that matches an entry of `by`: (that entry's position, *fetch).

    The join order is forced, so the cost is one index probe an entry even on stale statistics.
    """
    if not len(next(iter(by.values()))):
        return []
    return dialect_of(connection).lookup(connection, table, dataset_id, by, fetch)


def remove(connection: Connection, table: Table, dataset_id: int, by: Mapping[str, Values]) -> None:
    """Delete the rows that match the entries of `by`, at the cost of one index probe each."""
    if len(next(iter(by.values()))):
        dialect_of(connection).remove(connection, table, dataset_id, by)


def of_dataset(table: Table, dataset_id: int) -> ColumnElement[bool]:
    """The condition for a dataset's rows, in a query that also has a list of keys or a subquery for them.

    It hides the id from the planner. For a dataset newer than its statistics, PostgreSQL would expect no
    rows, and read all of them rather than look the keys up.
    """
    return table.c.dataset_id == select(literal(dataset_id)).scalar_subquery()


def tuples_of(connection: Connection, query: Executable) -> list[Any]:
    """The driver's own tuples, which numpy takes directly, for a query whose columns need no conversion."""
    with connection.execute(query) as result:
        return list(result.cursor.fetchall())


def cause_of(error: exc.DBAPIError) -> str:
    """The driver's reason for an error, on one line and without the statement."""
    return str(error.orig).partition("\n")[0]


@lru_cache(maxsize=1)
def _log_once(message: str) -> None:
    log.error(message)


def _bad_url() -> Invalid:
    return Invalid(
        "bad_database_url",
        "RANKWISE_DATABASE_URL must look like sqlite:///rankwise.db or postgresql://user:password@host/name.",
    )
