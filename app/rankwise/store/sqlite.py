"""All that is particular to SQLite: its bulk statements, and its locking across processes."""

import fcntl
import os
import sqlite3
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache, partial
from io import FileIO
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import (
    URL,
    ColumnElement,
    Connection,
    Double,
    Integer,
    Table,
    create_engine,
    event,
    exc,
    select,
)
from sqlalchemy.dialects import sqlite

from rankwise.errors import Conflict, Unavailable
from rankwise.store.outages import failed
from rankwise.store.pools import Generations
from rankwise.store.reads import Read
from rankwise.store.schema import users

OLDEST_VERSION = (3, 35)  # the first with RETURNING
WAIT_SECONDS = 30
POLL_SECONDS = 0.001
CACHE_KIB = 8 * 1024
# Between checkpoints, a page that many commits change is copied to the database only once.
CHECKPOINT_PAGES = 4000
# SQLite opens the table's cursors anew for each statement, which costs as much as writing a row.
_ROWS_PER_STATEMENT = 100
# SQLite prints a float slowly and with digits missing, so floats travel as whole numbers of this fraction.
_STEPS_PER_UNIT = 10_000.0


class Sqlite:
    """How Rankwise speaks to SQLite. Table and column names come from the schema; every value is a bound
    parameter."""

    readers = sys.maxsize  # There is no server to protect, so every thread may have a connection.
    # How many reads on the event loop may be slow ones, and still leave room to admit requests.
    spare_on_loop = 1
    # Restoring into the open file raises this counter.
    history_sql = "(SELECT schema_version FROM pragma_schema_version)"
    clock_sql = "SELECT CAST((julianday('now') - 2440587.5) * 86400e6 AS INTEGER)"
    # From a JSON list of names to "position,key,revision,…" of those in the dataset `d`.
    find_users_sql = (
        "SELECT group_concat(asked.key || ',' || u.key || ',' || u.revision) FROM json_each(?) AS asked"
        " CROSS JOIN users AS u WHERE u.name = asked.value AND u.dataset_id = d.id"
    )
    # From a JSON list of numbers to a row for each.
    keys_sql = "SELECT value AS key FROM json_each(?)"
    join_texts = "group_concat"
    placeholder = "?"

    def __init__(self, url: URL, options: Mapping[str, Any]) -> None:
        # Every process must derive the same lock file, by whatever link it reached the database.
        self._file = str(Path(str(url.database)).resolve())
        self.engine = create_engine(url.set(database=self._file), max_overflow=-1, **options)
        self._generations = Generations(self.engine)
        self.insert: Any = sqlite.insert
        event.listen(self.engine, "connect", configure)
        self._threads, self._lock_file = threading.Lock(), Path(f"{self._file}-lock")
        self._last_touched = 0
        self._idle: list[sqlite3.Connection] = []
        self._inode: int | None = None

    def records_sql(self, columns: Mapping[str, str]) -> str:
        """A query from a JSON list of objects to a row for each. `columns` gives their types by name."""
        fields = ", ".join(f"json_extract(value, '$.{name}') AS {name}" for name in columns)
        return f"SELECT {fields} FROM json_each(?)"

    def probe_sql(self, table: str, condition: str, index: str | None = None) -> str:
        """A join that looks up, for each row before it, the rows of a table that meet a condition.
        With no statistics, SQLite may prefer a long run of the primary key, unless it is told the `index`."""
        return f"CROSS JOIN {table} {f'INDEXED BY {index}' if index else ''} ON {condition}"

    def among_users(self, table: Table, dataset_id: int, block: range) -> ColumnElement[bool]:
        """The condition for the rows of a block of users' keys. With a subquery, each user's rows are
        searched by the rest of their key."""
        within = users.c.key.between(block[0], block[-1])
        return table.c.user_key.in_(select(users.c.key).where(users.c.dataset_id == dataset_id, within))

    def connect(self) -> Connection:
        """A connection from the pool."""
        return self.engine.connect()

    def begin(self, connection: Connection, query: str) -> Sequence[Any]:
        """Begin a write, and return the rows of a `query` made inside it."""
        connection.exec_driver_sql("BEGIN IMMEDIATE")
        driver: Any = connection.connection.driver_connection  # SQLAlchemy would cost more than the query.
        try:
            return list(driver.execute(query))
        except sqlite3.OperationalError as error:
            raise failed(error) from error

    def history_mark(self, found: object) -> object:
        """What stays the same until the database's history changes, given the value of `history_sql`."""
        if self._inode is None:
            self.follow_replacement()
        return self._inode, found

    def follow_replacement(self) -> None:
        """Reopen the file if another has taken its name. Open connections would go on writing to the deleted
        one."""
        try:
            inode = Path(self._file).stat().st_ino
            if self._inode not in (None, inode):
                self.reconnect()
                self.prepare()
        except (OSError, exc.DBAPIError) as error:
            raise failed(error) from error
        self._inode = inode

    def point_read(self, statement: str, parameters: Sequence[object]) -> list[Any]:
        """The rows of one read in the driver's own SQL. It skips SQLAlchemy's pool, which costs more than
        the read."""
        idle = self._idle
        try:
            try:
                connection = idle.pop()
            except IndexError:
                configure(connection := sqlite3.connect(self._file, check_same_thread=False), None)
            try:
                return connection.execute(statement, parameters).fetchall()
            finally:
                idle.append(connection)
        except sqlite3.OperationalError as error:
            raise failed(error) from error

    async def point_read_on_loop(self, statement: str, parameters: Sequence[object]) -> list[Any]:
        """The same on the event loop. It waits for no writer, and takes less time than waking a thread."""
        return self.point_read(statement, parameters)

    def upsert(
        self,
        connection: Connection,
        table: Table,
        insert: str,
        conflict: str,
        shared: Sequence[int],
        columns: Mapping[str, Any],
    ) -> None:
        """Run `insert` … `conflict` over many rows, each of which starts with the `shared` values."""
        # Numbered parameters serve every row, and each plain one takes the next free number.
        row, width = (
            f"({', '.join(f'?{n + 1}' for n in range(len(shared)))}{', ?' * len(columns)})",
            len(columns),
        )
        flat: list[Any] = [None] * width * len(next(iter(columns.values())))
        for position, values in enumerate(columns.values()):
            flat[position::width] = _as_list(values)
        step = width * _ROWS_PER_STATEMENT
        groups = [(*shared, *flat[at : at + step]) for at in range(0, len(flat), step)]
        for alike in filter(None, (groups[:-1], groups[-1:])):  # The last may be shorter.
            rows = ", ".join([row] * ((len(alike[0]) - len(shared)) // width))
            connection.exec_driver_sql(f"{insert} VALUES {rows} {conflict}", alike)

    def lookup(
        self,
        connection: Connection,
        table: Table,
        dataset_id: int,
        by: Mapping[str, Any],
        fetch: Sequence[str],
    ) -> list[Any]:
        """Run `database.lookup`. The entries travel as one JSON list."""
        if len(by) == 1:  # a flat list saves parsing each entry again
            ((column, values),) = by.items()
            entries, match = _as_list(values), f" AND found.{column} = wanted.value"
        else:
            entries = list(zip(*map(_as_list, by.values()), strict=True))
            match = "".join(
                f" AND found.{c} = json_extract(wanted.value, '$[{n}]')" for n, c in enumerate(by)
            )
        # The driver lets other threads in at each row, so whole numbers come back as one row of JSON.
        numbers, fetched = (
            all(isinstance(table.c[c].type, Integer) for c in fetch),
            ", found.".join(["wanted.key", *fetch]),
        )
        statement = (
            f"SELECT {f'json_group_array(json_array({fetched}))' if numbers else fetched}"
            f" FROM json_each(?) AS wanted CROSS JOIN {table.name} AS found WHERE found.dataset_id = ?{match}"
        )
        with connection.exec_driver_sql(statement, (orjson.dumps(entries).decode(), dataset_id)) as result:
            rows = result.cursor.fetchall()
        return list(map(tuple, orjson.loads(rows[0][0])) if numbers else rows)

    def remove(self, connection: Connection, table: Table, dataset_id: int, by: Mapping[str, Any]) -> None:
        """Run `database.remove`."""
        match = "".join(f" AND {column} = ?" for column in by)
        entries = [(dataset_id, *entry) for entry in zip(*map(_as_list, by.values()), strict=True)]
        connection.exec_driver_sql(f"DELETE FROM {table.name} WHERE dataset_id = ?{match}", entries)

    def scan(
        self, table: Table, dataset_id: int, user_keys: list[int], since: int, columns: Sequence[str]
    ) -> Read[list[NDArray[Any]]]:
        """The user key and the numeric `columns` of these users' rows that changed after the revision
        `since`. Each user comes as one row of text, since rows are what costs, unless some float is too
        fine for that."""
        parameters = dataset_id, orjson.dumps(user_keys).decode(), since
        as_text, as_rows, floats = _scan_sql(table, tuple(columns))
        if rows := (yield as_text, parameters):
            users, counts, *texts = zip(*rows, strict=True)
            found = [np.fromstring(",".join(filter(None, runs)), np.int64, sep=",") for runs in texts]
            if len(set(map(len, found))) == 1:
                values = (v / _STEPS_PER_UNIT if real else v for v, real in zip(found, floats, strict=True))
                return [np.array(users).repeat(counts), *values]
            rows = yield as_rows, parameters
        exact = np.fromiter(rows, [("", "f8" if real else "i8") for real in [False, *floats]])
        return [exact[name] for name in exact.dtype.names or ()]

    def receiving_bytes(self, connection: Connection) -> AbstractContextManager[None]:
        """A block whose queries fetch large binary values."""
        return nullcontext()

    @contextmanager
    def sole_writer(self) -> Iterator[None]:
        """One lock across threads and processes, held from BEGIN until after COMMIT.

        SQLite before 3.51.3 can lose a commit that races a checkpoint on another connection. Checkpoints
        run inside COMMIT, so this lock keeps the two apart.
        """
        with ExitStack() as held:
            file = held.enter_context(self._lock_file.open("ab", buffering=0))
            _wait_for(partial(self._threads.acquire, timeout=POLL_SECONDS), file)
            held.callback(self._threads.release)
            _wait_for(partial(_try_lock, file), file)
            held.callback(fcntl.flock, file, fcntl.LOCK_UN)
            yield

    def stand_aside(self) -> None:
        """Give any waiting writers, which poll for the lock, a turn between the steps of a long job."""
        if (touched := self._lock_file.stat().st_mtime_ns) != self._last_touched:
            self._last_touched = touched
            time.sleep(3 * POLL_SECONDS)

    def prepare(self) -> str:
        """Refuse a library that is too old, switch the file to WAL, and return its text encoding."""
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            raise Conflict(
                "unsupported_database",
                f"Rankwise needs SQLite {'.'.join(map(str, OLDEST_VERSION))} or newer, and this Python has "
                f"{sqlite3.sqlite_version}. Use another Python, or PostgreSQL.",
            )
        # The switch ignores the busy timeout and cannot be part of a transaction.
        with self.engine.connect() as connection, self.sole_writer():
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            return str(connection.exec_driver_sql("PRAGMA encoding").scalar_one())

    def lock_schema(self, connection: Connection) -> None:
        """Keep other processes from migrating, as every write does already."""

    def hold_off_writers(self, connection: Connection) -> None:
        """Keep other processes from writing until this transaction ends, as every write does already."""

    def back_up(self, connection: Connection, path: Path) -> None:
        """Write a consistent copy, which takes its name only once it is whole and on disk."""
        if path.exists():
            raise Conflict("backup_exists", f"{path} exists already. Name a new file.")
        draft = path.with_name(f"{path.name}.partial")
        try:
            draft.write_bytes(b"")
            draft.chmod(0o600)
            connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            draft.rename(path)
        finally:
            draft.unlink(missing_ok=True)

    def reconnect(self) -> None:
        """Use none of the connections that are open now again."""
        self._generations.retire_all()
        idle = self._idle
        self._idle = []  # A read under way returns its connection to the old list, which is let go.
        with suppress(IndexError):  # Such a read may also take the last one.
            while idle:
                idle.pop().close()

    def close(self) -> None:
        """Close every connection."""
        self.reconnect()
        self.engine.dispose()


def _wait_for(acquire: Callable[[], bool], lock_file: FileIO) -> None:
    """Poll for a lock. Touching the lock file tells a long job, in any process, that a writer waits."""
    deadline = time.monotonic() + WAIT_SECONDS
    while not acquire():
        if time.monotonic() > deadline:
            raise Unavailable("database_busy", "Another writer has held the database too long. Try again.")
        os.utime(lock_file.fileno())


def _try_lock(file: FileIO) -> bool:
    """`flock` has no timeout, so a failed try takes a pause."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        time.sleep(POLL_SECONDS)
        return False
    return True


def configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.executescript(
        f"""
        PRAGMA busy_timeout = {WAIT_SECONDS * 1000};
        PRAGMA synchronous = FULL;
        PRAGMA cache_size = -{CACHE_KIB};
        PRAGMA wal_autocheckpoint = {CHECKPOINT_PAGES};
        PRAGMA foreign_keys = ON;
        PRAGMA journal_size_limit = {64 * 2**20};
        """
    )


@cache
def _scan_sql(table: Table, columns: tuple[str, ...]) -> tuple[str, str, list[bool]]:
    """The statements of a scan as text and as rows, and which of its columns are floats."""
    asked = "user_key IN (SELECT value FROM json_each(?))"
    source = f"FROM {table.name} WHERE dataset_id = ? AND {asked} AND revision > ?"
    floats = [isinstance(table.c[name].type, Double) for name in columns]
    printed = ", ".join(
        f"group_concat({_in_steps(c) if real else c})" for c, real in zip(columns, floats, strict=True)
    )
    as_text = f"SELECT user_key, count(*), {printed} {source} GROUP BY user_key"
    return as_text, f"SELECT user_key, {', '.join(columns)} {source}", floats


def _in_steps(column: str) -> str:
    """NULL for a value that is no whole number of steps."""
    steps = f"CAST(round({column} * {_STEPS_PER_UNIT}) AS INTEGER)"
    return f"CASE WHEN {steps} / {_STEPS_PER_UNIT} = {column} THEN {steps} END"


def _as_list(values: Any) -> list[Any]:
    return list(values.tolist() if isinstance(values, np.ndarray) else values)
