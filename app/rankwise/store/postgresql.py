"""All that is particular to PostgreSQL: its bulk statements, poolers and failovers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import URL, ColumnElement, Connection, Table, create_engine, event, exc, func, select, types
from sqlalchemy.dialects import postgresql
from sqlalchemy.engine import ExceptionContext

from rankwise.errors import Conflict
from rankwise.store import deadlines
from rankwise.store.async_pool import AsyncPool
from rankwise.store.deadlines import Deadline
from rankwise.store.outages import all_busy, failed, lacks_schema
from rankwise.store.pools import Generations
from rankwise.store.reads import Read

if TYPE_CHECKING:
    from psycopg import AsyncConnection

# Without these, a server that has vanished is waited for until TCP gives up.
_DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "10", "tcp_user_timeout": "30000"}
_ENCODING = {"client_encoding": "utf8"}
_SERVING = "SELECT pg_backend_pid()"
_READ_ONLY_SQLSTATE = "25006"
_IDLE = 0  # libpq's status of a connection that is in no transaction
_SCHEMA_LOCK = int.from_bytes(b"rankwise")
# For each type of column: the function that gives its bytes, and how numpy reads them.
_BINARY: dict[type, tuple[str, str]] = {
    types.SmallInteger: ("int2send", ">i2"),
    types.Integer: ("int4send", ">i4"),
    types.BigInteger: ("int8send", ">i8"),
    types.Double: ("float8send", ">f8"),
}
# A subquery hides the id. For a dataset newer than its statistics, the planner would expect no rows, and
# scan the whole dataset for each entry by any index that starts with `dataset_id`.
_OF_DATASET = "dataset_id = (SELECT %s)"
# Writers queue on a dataset's row and must then see each other's commits, whatever the server's default
# isolation. The timeout is so that a frozen process cannot keep that row locked.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '15s'"


class _RetryingConnection(Connection):
    """A connection that is replaced if it is lost or silent outside a transaction, where the statement can
    safely be sent once more. Such statements are reads, or the BEGIN of a write."""

    def execute(self, *arguments: Any, **options: Any) -> Any:
        return self._send(partial(super().execute, *arguments, **options))

    def scalar(self, *arguments: Any, **options: Any) -> Any:
        return self.execute(*arguments, **options).scalar()

    def exec_driver_sql(self, *arguments: Any, **options: Any) -> Any:
        return self._send(partial(super().exec_driver_sql, *arguments, **options))

    def _send(self, statement: Callable[[], Any]) -> Any:
        driver: Any = self.connection.driver_connection
        if driver.pgconn.transaction_status != _IDLE:
            return statement()
        try:
            with Deadline(driver, deadlines.READ_SECONDS):
                return statement()
        except exc.DBAPIError as error:
            if not error.connection_invalidated:
                raise
        self.rollback()  # lets SQLAlchemy reconnect
        with Deadline(self.connection.driver_connection, deadlines.SLOW_READ_SECONDS):
            return statement()


class Postgresql:
    """How Rankwise speaks to PostgreSQL. Each member does the job of its namesake in `Sqlite`."""

    # A standby, or a server restored from its files, started at another time. A dump is restored into new
    # files, and gets its indexes last, so until its rows are all there this is null.
    history_sql = (
        "date_part('epoch', pg_postmaster_start_time()) || pg_relation_filepath(to_regclass('pk_datasets'))"
    )
    clock_sql = "SELECT (extract(epoch FROM clock_timestamp()) * 1e6)::bigint"
    find_users_sql = (
        "SELECT string_agg(concat_ws(',', asked.n - 1, u.key, u.revision), ',')"
        " FROM json_array_elements_text(%s::json) WITH ORDINALITY AS asked (name, n),"
        " LATERAL (SELECT key, revision FROM users WHERE name = asked.name AND dataset_id ="
        " d.id OFFSET 0) AS u"
    )
    keys_sql = "SELECT json_array_elements_text(%s::json)::integer AS key"
    join_texts = "string_agg"
    placeholder = "%s"

    def __init__(
        self, url: URL, options: Mapping[str, Any], connect: Callable[[], AbstractContextManager[Connection]]
    ) -> None:
        url = url.set(drivername="postgresql+psycopg", query=_DEFAULTS | dict(url.query) | _ENCODING)
        on_loop = max(1, options["pool_size"] // 4)
        in_threads = options["pool_size"] - on_loop
        self.engine = create_engine(url, max_overflow=0, **{**options, "pool_size": in_threads})
        self._generations = Generations(self.engine)
        self.insert: Any = postgresql.insert
        # With part of the pool kept from long reads, they can neither starve writes and point reads nor
        # deadlock.
        self.readers: int = in_threads * 3 // 4
        self._connect = connect
        self._on_loop = AsyncPool(self._connect_on_loop, on_loop, options["pool_timeout"])
        self.spare_on_loop: int = on_loop - 1
        # The address may lead to a new primary by now, and reads must not stay behind the writes.
        event.listen(self.engine, "connect", lambda *_: self._on_loop.close())
        event.listen(self.engine, "connect", _prepare_only_if_direct, insert=True)
        event.listen(self.engine, "handle_error", self._reconnect_after_failover)
        event.listen(self.engine, "do_execute", _execute_as_asked)

    def records_sql(self, columns: Mapping[str, str]) -> str:
        """A query from a JSON list of objects to a row for each."""
        fields = ", ".join(f"{name} {kind}" for name, kind in columns.items())
        return f"SELECT * FROM json_to_recordset(%s::json) AS records ({fields})"

    def probe_sql(self, table: str, condition: str, index: str | None = None) -> str:
        """A join by lookups. OFFSET 0 keeps the planner from choosing another kind."""
        return f"CROSS JOIN LATERAL (SELECT * FROM {table} WHERE {condition} OFFSET 0) AS found"

    def among_users(self, table: Table, dataset_id: int, block: range) -> ColumnElement[bool]:
        """A range. A join with the users might read the whole table, or all those users for each row."""
        return table.c.user_key.between(block[0], block[-1])

    def connect(self) -> Connection:
        """A connection from the pool."""
        return _RetryingConnection(self.engine)

    def begin(self, connection: Connection, query: str) -> Sequence[Any]:
        """Begin a write, and in the same round trip fetch the rows of a `query` made inside it."""
        options = {"rankwise_last_result": True}
        with connection.exec_driver_sql(f"{_BEGIN}; {query}", execution_options=options) as result:
            return list(result.cursor.fetchall())

    def history_mark(self, found: object) -> object:
        """The value of `history_sql` says it all."""
        return found

    def follow_replacement(self) -> None:
        """Nothing, since a server that is replaced ends its connections."""

    def point_read(self, statement: str, parameters: Sequence[object]) -> list[Any]:
        """One read that does not queue behind long ones."""
        with self._connect() as connection, self.receiving_bytes(connection):
            return _fetch(connection, statement, parameters)

    async def point_read_on_loop(self, statement: str, parameters: Sequence[object]) -> list[Any]:
        """The same on the event loop, which does other work while it waits."""
        try:
            return await self._on_loop.read(statement, parameters)
        except TimeoutError as error:
            raise all_busy() from error
        except self.engine.dialect.loaded_dbapi.Error as error:
            if isinstance(error, self.engine.dialect.loaded_dbapi.OperationalError) or lacks_schema(error):
                raise failed(error) from error
            raise

    def upsert(
        self,
        connection: Connection,
        table: Table,
        insert: str,
        conflict: str,
        shared: Sequence[int],
        columns: Mapping[str, Any],
    ) -> None:
        """Write many rows. Each column travels as one array."""
        unnest, arrays = _unnest(table, columns)
        connection.exec_driver_sql(
            f"{insert} SELECT {'%s, ' * len(shared)}* FROM {unnest} {conflict}", (*shared, *arrays)
        )

    def lookup(
        self,
        connection: Connection,
        table: Table,
        dataset_id: int,
        by: Mapping[str, Any],
        fetch: Sequence[str],
    ) -> list[Any]:
        """Probe many keys. OFFSET 0 keeps the planner from choosing a join of its own."""
        unnest, arrays = _unnest(table, by)
        match = "".join(f" AND {column} = wanted.{column}" for column in by)
        fetched = ", found.".join(["wanted.n - 1", *fetch])
        statement = (
            f"SELECT {fetched} FROM {unnest} WITH ORDINALITY AS wanted ({', '.join(by)}, n),"
            f" LATERAL (SELECT * FROM {table.name} WHERE {_OF_DATASET}{match} OFFSET 0) AS found"
        )
        return _fetch(connection, statement, (*arrays, dataset_id))

    def remove(self, connection: Connection, table: Table, dataset_id: int, by: Mapping[str, Any]) -> None:
        """Delete many rows, found as `lookup` finds them."""
        unnest, arrays = _unnest(table, by)
        match = "".join(f" AND {column} = wanted.{column}" for column in by)
        found = (
            f"SELECT found.ctid FROM {unnest} AS wanted ({', '.join(by)}),"
            f" LATERAL (SELECT ctid FROM {table.name} WHERE {_OF_DATASET}{match} OFFSET 0) AS found"
        )
        connection.exec_driver_sql(
            f"DELETE FROM {table.name} WHERE ctid = ANY (ARRAY({found}))", (*arrays, dataset_id)
        )

    def scan(
        self, table: Table, dataset_id: int, user_keys: list[int], since: int, columns: Sequence[str]
    ) -> Read[list[NDArray[Any]]]:
        """Read some users' rows. Each user comes as one row of bytes, since rows are what costs."""
        statement, kind = _scan_sql(table, tuple(columns))
        keys = np.array(user_keys, np.int32)
        runs = [run for (run,) in (yield statement, (dataset_id, since, _as_array(keys)))]
        rows = np.frombuffer(b"".join(runs), kind)
        return [keys.repeat([len(run) // rows.itemsize for run in runs]), *(rows[c] for c in columns)]

    @contextmanager
    def receiving_bytes(self, connection: Connection) -> Iterator[None]:
        """Fetch bytes as they are. As hexadecimal text they take four times as long."""
        connection.execution_options(rankwise_binary=True)
        try:
            yield
        finally:
            connection.execution_options(rankwise_binary=False)

    def sole_writer(self) -> AbstractContextManager[None]:
        """No lock, since writers lock only their dataset's row."""
        return nullcontext()

    def stand_aside(self) -> None:
        """No pause, since row locks are granted in turn."""

    def prepare(self) -> str:
        """Return the text encoding."""
        with self.engine.connect() as connection:
            return str(connection.exec_driver_sql("SHOW server_encoding").scalar_one())

    def lock_schema(self, connection: Connection) -> None:
        """Keep other processes from migrating, by a transaction's lock, which a pooler keeps too."""
        connection.execute(select(func.pg_advisory_xact_lock(_SCHEMA_LOCK)))

    def hold_off_writers(self, connection: Connection) -> None:
        """Wait for the writes under way, and make later ones wait. Each begins by reading this table."""
        connection.exec_driver_sql("LOCK TABLE alembic_version")

    def back_up(self, connection: Connection, path: Path) -> None:
        """Refuse, since PostgreSQL has tools of its own."""
        raise Conflict("not_sqlite", "Back PostgreSQL up with its own tools: pg_dump --format=custom.")

    def reconnect(self) -> None:
        """Use none of the connections that are open now again."""
        self._on_loop.close()
        self._generations.retire_all()

    def close(self) -> None:
        """Close every connection."""
        self._on_loop.close()
        self.engine.dispose()

    async def _connect_on_loop(self) -> "AsyncConnection[Any]":
        from psycopg import AsyncConnection  # On SQLite, a command need not wait for it.

        _, arguments = self.engine.dialect.create_connect_args(self.engine.url)
        connection = await AsyncConnection.connect(autocommit=True, **arguments)
        _allow_preparing(connection, await (await connection.execute(_SERVING, prepare=False)).fetchone())
        return connection

    def _reconnect_after_failover(self, context: ExceptionContext) -> None:
        """Drop both pools: their sessions would stay read-only, or on the demoted server."""
        if getattr(context.original_exception, "sqlstate", None) == _READ_ONLY_SQLSTATE:
            context.is_disconnect = True
        if context.is_disconnect:
            self._on_loop.close()


def _prepare_only_if_direct(connection: Any, _record: object) -> None:
    _allow_preparing(connection, connection.execute(_SERVING, prepare=False).fetchone())
    connection.rollback()


def _allow_preparing(connection: Any, serving: object) -> None:
    """A prepared statement belongs to one session, which a pooler such as PgBouncer changes between
    transactions. A pooler shows itself by announcing a process id that is not the `serving` one."""
    if serving != (connection.info.backend_pid,):
        connection.prepare_threshold = None


def _execute_as_asked(cursor: Any, statement: str, _parameters: object, context: Any) -> bool:
    """Apply Rankwise's own execution options. Returns whether the statement has been executed."""
    options = context.execution_options if context else {}
    if options.get("rankwise_binary"):
        cursor.format = type(cursor.format).BINARY
    if not options.get("rankwise_last_result"):
        return False
    cursor.execute(statement)
    while cursor.nextset():
        pass
    return True


def _fetch(connection: Connection, statement: str, parameters: Sequence[object]) -> list[Any]:
    with connection.exec_driver_sql(statement, tuple(parameters)) as result:
        return list(result.cursor.fetchall())


@cache
def _scan_sql(table: Table, columns: tuple[str, ...]) -> tuple[str, np.dtype[np.void]]:
    """The statement of a scan, and the layout of a row in its bytes."""
    kinds = {name: _BINARY[type(table.c[name].type)] for name in columns}
    row = " || ".join(f"{send}({name})" for name, (send, _) in kinds.items())
    statement = (
        f"SELECT (SELECT coalesce(string_agg({row}, ''), '') FROM {table.name}"
        f" WHERE {_OF_DATASET} AND user_key = wanted.key AND revision > %s)"
        " FROM unnest(%s::integer[]) WITH ORDINALITY AS wanted (key, n) ORDER BY wanted.n"
    )
    return statement, np.dtype([(name, kind) for name, (_, kind) in kinds.items()])


def _unnest(table: Table, columns: Mapping[str, Any]) -> tuple[str, list[Any]]:
    return _unnest_sql(table, tuple(columns)), [*map(_as_array, columns.values())]


@cache
def _unnest_sql(table: Table, columns: tuple[str, ...]) -> str:
    dialect = postgresql.dialect()  # type: ignore[no-untyped-call]
    names = (table.c[name].type.compile(dialect).partition(" COLLATE")[0] for name in columns)
    return f"unnest({', '.join(f'%s::{name}[]' for name in names)})"


def _as_array(values: Any) -> str | list[Any]:
    if not isinstance(values, np.ndarray) or values.dtype == object:
        return list(values)
    # Numbers are spelled alike in JSON and in an array literal, and orjson outruns psycopg's dumper.
    text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY).decode()
    return "{" + text[1:-1] + "}"
