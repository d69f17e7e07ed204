"""Notices when the database's past may no longer be the one that this process has seen.

After a restore, or a failover to a standby that was behind, ids, keys and revisions are given out a second
time, so comparing them no longer shows what is stale. Each dialect has a *mark*, which then changes. It comes
back with the first query of every request and write, and so costs no round trip.
"""

import logging
import threading
from collections.abc import Callable

from rankwise.errors import Unavailable

log = logging.getLogger(__name__)


class History:
    """Counts the changes of the database's history. What was read in one `epoch` is void in the next."""

    def __init__(self, reconnect: Callable[[], None]) -> None:
        self.epoch = 0
        self._reconnect = reconnect
        self._mark: object = None
        self._lock = threading.Lock()

    def observe(self, mark: object) -> None:
        """Take note of the mark that a query brought back. A half-restored database has none."""
        if mark is None:
            raise Unavailable("database_unavailable", "The database is being restored. Try again.")
        if mark == self._mark:
            return
        with self._lock:
            if self._mark not in (None, mark):
                log.warning("The database was restarted, restored or replaced, so all caches are dropped")
                self._reconnect()  # Other connections may still lead to the former server.
                self.epoch += 1
            self._mark = mark


def history_changed() -> Unavailable:
    """The error for work that rests on what it read in an earlier epoch."""
    detail = "The database was restarted, restored or replaced meanwhile. Try again."
    return Unavailable("database_unavailable", detail)
