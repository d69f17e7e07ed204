"""The worker's rounds: finish abandoned imports, run a due fit, sweep, and show that it is alive."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from rankwise import memory
from rankwise.errors import NotFound, Unavailable
from rankwise.settings import ClusterPolicy
from rankwise.store import fits, heartbeat, selection
from rankwise.store.database import Database
from rankwise.store.sweep import sweep
from rankwise.transfer.importing import resume_abandoned
from rankwise.worker.fitting import run_fit

log = logging.getLogger(__name__)

POLL_SECONDS = 0.25
TIDY_SECONDS = 5.0
RETRY_SECONDS = 1.0
BEAT_SECONDS = 5


def work_forever(database: Database, lease_seconds: float, policy: ClusterPolicy | None) -> NoReturn:
    """Run the worker's rounds until the process is stopped."""
    tidy_at = 0.0
    while True:
        if time.monotonic() >= tidy_at:
            with _surviving():
                database.check_current()
                resume_abandoned(database, lease_seconds)
                selection.resume_abandoned(database, lease_seconds)
            with _surviving():
                sweep(database)
            tidy_at = time.monotonic() + TIDY_SECONDS
        with _surviving():
            if fit_next(database, lease_seconds, policy):
                tidy_at = 0.0
            else:
                time.sleep(POLL_SECONDS)


@contextmanager
def _surviving() -> Iterator[None]:
    """Neither an outage nor one dataset's trouble may stop the work for the others."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, Unavailable):
            log.exception("The worker's round failed")
        time.sleep(RETRY_SECONDS)


def fit_next(database: Database, lease_seconds: float, policy: ClusterPolicy | None = None) -> bool:
    """Run the fit that has waited longest. Returns whether any was due."""
    with database.read() as connection:
        due = fits.due(connection)
    if not due:
        return False
    lease = None
    with suppress(NotFound), database.write() as connection:
        lease = fits.claim(connection, due[0], lease_seconds)
    if lease:
        run_fit(database, lease, lease_seconds, policy)
        memory.trim()
    return True


def start_heartbeat(database: Database, path: Path | None) -> None:
    """Show that this process runs, for as long as the database is ready for it: in the database, and by
    touching any `path`."""

    def beat() -> None:
        while True:
            with _surviving():
                database.check_ready()
                if path:
                    path.touch()
                heartbeat.beat(database)
            time.sleep(BEAT_SECONDS)

    threading.Thread(target=beat, daemon=True).start()
