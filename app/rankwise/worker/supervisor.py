"""Keeps a worker process running beside the API, and never lets it outlive the API."""

import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Self

log = logging.getLogger(__name__)

WATCH_SECONDS = 1.0
RESTART_SECONDS = 1.0
STOP_SECONDS = 10.0


class Supervisor:
    """Runs a worker process for as long as its `with` block, and restarts it if it dies."""

    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        self._watcher.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._watcher.join()

    def _watch(self) -> None:
        # -P keeps a package named `app` in the working folder from shadowing ours.
        command = [sys.executable, "-P", "-m", "rankwise", "worker", "--supervised"]
        while not self._stopping.is_set():
            with subprocess.Popen(command, stdin=subprocess.PIPE) as worker:
                while worker.poll() is None and not self._stopping.wait(WATCH_SECONDS):
                    pass
                _stop(worker)
            if not self._stopping.wait(RESTART_SECONDS):
                log.warning("The worker ended with status %d; starting another", worker.returncode)


def _stop(worker: subprocess.Popen[bytes]) -> None:
    worker.terminate()
    try:
        worker.wait(STOP_SECONDS)
    except subprocess.TimeoutExpired:
        worker.kill()


def end_after(wait_for_parent: Callable[[], object]) -> None:
    """In a child: stop as on SIGTERM once the parent is gone, even if it went by SIGKILL."""

    def watch() -> None:
        wait_for_parent()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
