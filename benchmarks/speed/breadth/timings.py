"""How a request or a command is timed."""

from collections.abc import Callable, Iterator
from statistics import median

from benchmarks.speed.measure import timed
from rankwise.cli.health import FOUND_TROUBLE
from tests.processes import Processes

REPEATS = 7

Timings = Iterator[tuple[str, float]]
"""The name of each thing timed, and its seconds."""


def median_seconds(request: Callable[[int], object]) -> float:
    """The usual time of a request, which is given the number of its repeat, from 1."""
    return median(timed(lambda n=n: request(n))[0] for n in range(1, REPEATS + 1))


def time_commands(processes: Processes, *commands: str) -> Timings:
    """Run each once, in order."""
    for command in commands:
        seconds, finished = timed(lambda command=command: processes.run(*command.split()))
        assert finished.returncode in (0, FOUND_TROUBLE), finished.stderr
        yield f"rankwise {command.replace('shop ', '').replace('out.csv ', '')}", seconds
