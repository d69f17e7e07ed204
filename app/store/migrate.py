"""Brings a database up to the current schema."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import exc, func, select

from app.errors import Conflict
from app.store.database import Database, cause_of

_ADVISORY_LOCK = int.from_bytes(b"rankwise")


def migrate(database: Database) -> None:
    """Safe to call from several processes at once: the first migrates and the others wait."""
    database.check_usable()
    if database.is_sqlite:
        # The switch to WAL ignores the busy timeout and cannot be part of a transaction.
        with database.sole_writer(), database.read() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL")
    with database.write() as connection:
        if not database.is_sqlite:
            connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK)))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(_scripts()).replace("%", "%%"))
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            detail = f"This database was made by a newer Rankwise or by another program: {error}"
            raise Conflict("unknown_schema", detail) from error
        except exc.DBAPIError as error:
            detail = (
                f"Rankwise could not set up its tables: {cause_of(error)}. "
                "It needs a database of its own, in which it may create them."
            )
            raise Conflict("migration_failed", detail) from error


def _scripts() -> Path:
    """A wheel carries the migrations beside this file; a checkout has them at its top."""
    packaged = Path(__file__).with_name("migrations")
    return packaged if packaged.is_dir() else Path(__file__).parents[2] / "migrations"
