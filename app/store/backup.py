"""A consistent copy of a SQLite database, taken while it is in use."""

import os
from pathlib import Path

from app.errors import Conflict
from app.store.database import Database


def back_up(database: Database, path: Path) -> None:
    if not database.is_sqlite:
        raise Conflict("not_sqlite", "Back PostgreSQL up with its own tools: pg_dump --format=custom.")
    if path.exists():
        raise Conflict("backup_exists", f"{path} exists already. Name a new file.")
    draft = path.with_name(f"{path.name}.partial")
    try:
        draft.write_bytes(b"")
        draft.chmod(0o600)
        with database.read() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.rename(path)
    finally:
        draft.unlink(missing_ok=True)
