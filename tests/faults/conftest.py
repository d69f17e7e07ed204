import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.processes import free_port


class Cluster:
    """A PostgreSQL server of the test's own, which it may stop or starve of disk."""

    def __init__(self, folder, standby_of=None):
        self.data = folder / ("standby" if standby_of else "data")
        self.port = free_port()
        self.url = f"postgresql://rankwise@127.0.0.1:{self.port}/postgres"
        self.data.mkdir(mode=0o700)
        if os.geteuid() == 0:
            shutil.chown(self.data, "postgres")
        if standby_of:
            self.run("pg_basebackup", "-D", self.data, "-d", standby_of.url, "-R", "-N", "-c", "fast")
        else:
            self.run(
                "initdb", "-D", self.data, "-U", "rankwise", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"
            )
        self.start()

    @staticmethod
    def run(program, *arguments, check=True):
        programs = os.environ.get("RANKWISE_TEST_POSTGRESQL_PROGRAMS")
        if not programs:
            pytest.skip("RANKWISE_TEST_POSTGRESQL_PROGRAMS is not set")
        owner = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
        command = [Path(programs) / program, *arguments]
        subprocess.run(command, user=owner, cwd="/", check=check, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self.data}"
        self.run("pg_ctl", "start", "-D", self.data, "-w", "-l", os.devnull, "-o", options)

    def promote(self):
        self.run("pg_ctl", "promote", "-D", self.data, "-w")

    def crash(self):
        self.run("pg_ctl", "stop", "-D", self.data, "-m", "immediate", check=False)


@pytest.fixture
def folder():
    """Unlike `tmp_path`, one that the `postgres` account can enter."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)


@pytest.fixture
def small_disk(folder):
    mount = ["mount", "-t", "tmpfs", "-o", "size=96m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.fixture
def cluster(folder):
    cluster = Cluster(folder)
    yield cluster
    cluster.crash()


@pytest.fixture
def standby(cluster, folder):
    """A server that streams from `cluster`."""
    standby = Cluster(folder, standby_of=cluster)
    yield standby
    standby.crash()
