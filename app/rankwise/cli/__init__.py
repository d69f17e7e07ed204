"""The `rankwise` command. Each command imports what it needs when it runs, so that --help is quick."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Callable
from functools import wraps

import typer

from rankwise.cli import (
    demo,
    evaluate,
    exporting,
    fit,
    health,
    importing,
    lists,
    mending,
    precision,
    processes,
    queries,
)
from rankwise.cli.failures import OneLineFailures
from rankwise.cli.parameters import ListCommand

_QUERIES: set[str] = set()


def with_few_kernels(command: Callable[..., None]) -> Callable[..., None]:
    """A command that loads only the kernels that it calls, and so never waits for the rest to compile."""

    @wraps(command)
    def run(**arguments: object) -> None:
        from rankwise.linalg.jit import loading_on_demand

        with loading_on_demand():
            command(**arguments)

    return run


def query(command: Callable[..., None]) -> Callable[..., None]:
    """A command that gives one answer, and spends most of its time starting. It loads few kernels, and
    collects no garbage, since nearly all that it makes is modules."""

    @wraps(command)
    def run(**arguments: object) -> None:
        gc.disable()
        try:
            with_few_kernels(command)(**arguments)
        finally:
            gc.freeze()  # or the next allocation would start the collection that was put off
            gc.enable()

    _QUERIES.add(command.__name__)
    return run


cli = typer.Typer(
    cls=OneLineFailures,
    help="A recommendation service that says what a rank costs. Settings come from RANKWISE_* variables.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help pages take twice as long to appear
)
cli.command()(demo.demo)
cli.command("import", cls=importing.ImportCommand)(with_few_kernels(importing.import_file))
cli.command()(query(mending.imports))
cli.command()(with_few_kernels(mending.undo))
cli.command()(with_few_kernels(mending.delete_events))
cli.command(cls=ListCommand)(with_few_kernels(exporting.export))
cli.command(cls=fit.FitCommand)(fit.fit)
cli.command()(query(queries.predict))
for command in (lists.recommend, lists.trending, lists.related, lists.again):
    cli.command(cls=ListCommand)(query(command))
cli.command(cls=queries.NeighborsCommand)(query(queries.neighbors))
cli.command()(query(precision.precision))
cli.command(cls=evaluate.EvaluateCommand)(evaluate.evaluate)
cli.command()(query(health.health))
cli.command()(exporting.backup)
for process in (processes.serve, processes.api, processes.worker):
    cli.command()(process)


def limit_threads() -> None:
    """Size every thread pool by the CPU quota, or by RANKWISE_THREADS if that is lower.

    Libraries read these variables as they load, so this runs before any is imported. Children inherit them.
    """
    from loky import cpu_count

    if (threads := os.environ.get("RANKWISE_THREADS", "")).isdecimal():  # Settings refuses any other
        os.environ["LOKY_MAX_CPU_COUNT"] = threads
    for name in ("OMP_NUM_THREADS", "POLARS_MAX_THREADS"):  # OpenBLAS and MKL both follow the first
        os.environ.setdefault(name, str(cpu_count()))


def main() -> None:
    """Run the command that the process's arguments name."""
    limit_threads()
    gc.set_threshold(processes.GC_THRESHOLD)
    atexit.register(gc.freeze)  # A last collection would take a third of a second, to no purpose.
    # Unwind as for Ctrl-C, so that leases are handed back and temporary files removed.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        cli(prog_name="rankwise")
    except SystemExit as end:
        if not end.code and _QUERIES.intersection(sys.argv[1:2]):
            # Each line was flushed as it was printed. Taking the modules apart would be a tenth of the time.
            os._exit(0)
        raise
