import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from rankwise.errors import Unavailable
from rankwise.store import sqlite
from rankwise.store.database import Database
from rankwise.store.migrate import migrate


@pytest.fixture(params=["one process", "two processes"])
def writers(request, tmp_path):
    """Two ways to one file. Those of two processes share only the lock file."""
    url = f"sqlite:///{tmp_path}/rankwise.db"
    with closing(Database(url)) as first, closing(Database(url)) as second:
        migrate(first)
        yield first, first if request.param == "one process" else second


def test_a_writer_waits_for_another_but_not_for_ever(writers, monkeypatch):
    monkeypatch.setattr(sqlite, "WAIT_SECONDS", 0.05)
    first, second = writers
    with first.dialect.sole_writer(), pytest.raises(Unavailable) as refusal, second.dialect.sole_writer():
        pass
    assert refusal.value.code == "database_busy"
    with second.write() as connection:
        assert connection.exec_driver_sql("SELECT 1").scalar() == 1


def test_a_long_job_lets_a_waiting_writer_in_between_its_steps(writers):
    (job, other), begun, written = writers, threading.Event(), threading.Event()

    def steps_until_written():
        for step in range(200):
            with job.write_step():
                begun.set()
                time.sleep(0.01)
            if written.is_set():
                return step
        return math.inf

    with ThreadPoolExecutor(1) as pool:
        steps = pool.submit(steps_until_written)
        begun.wait()
        with other.write():
            written.set()
    assert steps.result() < 20
