"""Real `rankwise` processes that start at once, for tests whose subject is not the start.

A new interpreter spends over two seconds on imports. These processes are forked from one that has made them.
"""

import multiprocessing
import os
import subprocess
import sys

from rankwise.cli import main
from tests.processes import Processes

_forkserver = multiprocessing.get_context("forkserver")
_forkserver.set_forkserver_preload([__name__, "rankwise.api.application", "rankwise.worker.loop"])


class Forks(Processes):
    """It starts only `rankwise`. A variable that a library reads as it loads has no effect."""

    def start(self, *arguments, **environment):
        process = _Fork(arguments, self.folder, self.environment | environment)
        self._stack.callback(self._kill, process)
        self._stack.callback(process.kill)  # It may not lead a process group yet.
        return process


class _Fork:
    """What tests use of a `subprocess.Popen`."""

    def __init__(self, arguments, folder, environment):
        self._process = _forkserver.Process(target=_run, args=(arguments, folder, environment))
        self._process.start()
        self.pid = self._process.pid
        self.kill = self._process.kill
        self.terminate = self._process.terminate

    def send_signal(self, number):
        os.kill(self.pid, number)

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired("rankwise", timeout)
        return self.poll()


def _run(arguments, folder, environment):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = ["rankwise", *arguments]
    main()
