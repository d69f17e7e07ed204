"""A sign of life for container health checks, since a worker has no port."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from app.errors import Unavailable
from app.store.database import Database, database_time

BEAT_SECONDS = 5


def start_heartbeat(database: Database, path: Path) -> None:
    """Touch `path` for as long as this process runs and the database answers."""

    def beat() -> None:
        while True:
            with suppress(Unavailable), database.read() as connection:
                database_time(connection)
                path.touch()
            time.sleep(BEAT_SECONDS)

    threading.Thread(target=beat, daemon=True).start()
