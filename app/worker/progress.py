"""Keeps a fit's lease alive, and times its stages."""

import threading
import time
from contextlib import suppress
from typing import Self

from app.errors import Unavailable
from app.store import fits
from app.store.database import Database
from app.store.fits import Lease, LeaseLost

RENEWAL_SECONDS = 1.0


class Progress:
    def __init__(self, database: Database, lease: Lease, lease_seconds: float) -> None:
        self.seconds: dict[str, float] = {}
        self._database, self._lease, self._lease_seconds = database, lease, lease_seconds
        self._stage: str | None = None
        self._began = time.perf_counter()
        self._lost = False
        self._done = threading.Event()
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def __enter__(self) -> Self:
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._renewer.join()

    def begin(self, stage: str) -> None:
        """Raises LeaseLost, to end work that could not be published anyway."""
        if self._lost:
            raise LeaseLost
        now = time.perf_counter()
        if self._stage:
            self.seconds[self._stage] = round(self.seconds.get(self._stage, 0) + now - self._began, 4)
        self._stage, self._began = stage, now

    def _renew(self) -> None:
        try:
            while not self._done.wait(min(RENEWAL_SECONDS, self._lease_seconds / 4)):
                with suppress(Unavailable), self._database.write() as connection:
                    fits.renew(connection, self._lease, self._lease_seconds, self._stage)
        except LeaseLost:
            self._lost = True
