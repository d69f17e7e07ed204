"""What a running fit shows of itself: that it is alive, its stage, and how long each stage took."""

import threading
import time
from contextlib import suppress
from typing import Self

from rankwise.errors import Unavailable
from rankwise.store import fits
from rankwise.store.database import Database
from rankwise.store.fits import Lease, LeaseLost

RENEWAL_SECONDS = 1.0


class Progress:
    """Keeps a fit's lease alive, and times its stages."""

    def __init__(self, database: Database, lease: Lease, lease_seconds: float) -> None:
        self._database = database
        self._lease = lease
        self._lease_seconds = lease_seconds
        self._lost = False
        self._done = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self.restart_clock()

    def __enter__(self) -> Self:
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._renewer.join()

    def restart_clock(self) -> None:
        """Forget the stages so far, as the fitting of a model begins."""
        self.seconds: dict[str, float] = {}
        self._stage: str | None = None
        self._stage_began = time.perf_counter()
        self._cpu_before = time.process_time()

    @property
    def cpu_seconds(self) -> float:
        """The time of all this process's threads since the clock was started."""
        return time.process_time() - self._cpu_before

    def begin(self, stage: str) -> None:
        """Start the next stage. Raises LeaseLost, to end work that could not be published anyway."""
        if self._lost:
            raise LeaseLost
        self._database.check_epoch()
        now = time.perf_counter()
        if self._stage:
            total = self.seconds.get(self._stage, 0) + now - self._stage_began
            self.seconds[self._stage] = round(total, 4)
        self._stage = stage
        self._stage_began = now

    def _renew(self) -> None:
        try:
            while not self._done.wait(min(RENEWAL_SECONDS, self._lease_seconds / 4)):
                with suppress(Unavailable), self._database.write() as connection:
                    fits.renew(connection, self._lease, self._lease_seconds, self._stage)
        except LeaseLost:
            self._lost = True
