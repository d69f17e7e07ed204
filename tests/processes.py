"""Real `rankwise` processes on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx2

from tests.service import Client

RANKWISE = str(Path(sys.executable).with_name("rankwise"))
DASK = str(Path(sys.executable).with_name("dask"))


def eventually(condition, seconds=120, pause=0.05):
    """The first true value of `condition`. The limit is generous because kernels may have to compile."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Processes:
    def __init__(self, database_url, folder):
        self.folder = folder
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RANKWISE_")}
        self.environment = inherited | {"RANKWISE_DATABASE_URL": database_url, "RANKWISE_LEASE_SECONDS": "2"}
        self._stack = ExitStack()

    def start(self, *arguments, program=RANKWISE, **environment):
        process = subprocess.Popen(
            [program, *arguments],
            cwd=self.folder,
            env=self.environment | environment,
            start_new_session=True,
        )
        self._stack.callback(self._kill, process)
        return process

    def run(self, *arguments, **environment):
        options = {"cwd": self.folder, "env": self.environment | environment, "timeout": 180}
        return subprocess.run([RANKWISE, *map(str, arguments)], capture_output=True, text=True, **options)

    def serve(self, command="serve", *arguments, port=None, **environment):
        port = port or free_port()
        process = self.start(command, "--port", str(port), *arguments, **environment)
        http = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=180, trust_env=False)
        self._stack.enter_context(http)

        def ready():
            assert process.poll() is None, "the server ended"
            with suppress(httpx2.TransportError):
                return http.get("/readyz").is_success

        eventually(ready)
        return process, Client(http)

    def dask_scheduler(self, port):
        options = (
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
        )
        process = self.start("scheduler", *options, program=DASK, DASK_LOGGING__DISTRIBUTED="error")
        eventually(lambda: listens(port))
        return process

    def dask_worker(self, port, **environment):
        options = "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"
        # Dask's nanny, which would restart a killed worker, also sets this.
        environment |= {"DASK_LOGGING__DISTRIBUTED": "error", "MALLOC_TRIM_THRESHOLD_": "65536"}
        return self.start("worker", f"tcp://127.0.0.1:{port}", *options, program=DASK, **environment)

    @staticmethod
    def group(process):
        """The live processes that `process` leads, itself included."""
        table = subprocess.run(["ps", "-A", "-o", "pid=,pgid=,stat="], capture_output=True, text=True).stdout
        rows = [line.split() for line in table.splitlines()]
        return {int(pid) for pid, leader, state in rows if int(leader) == process.pid and state[0] != "Z"}

    def close(self):
        self._stack.close()

    @staticmethod
    def _kill(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
