"""A progress bar for long work: on standard error, and only if that is a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Report = Callable[[str, int, int | None], None]
"""Takes the stage, how much of it is done, and its size if that is known."""


@contextmanager
def progress_bar(first_stage: str) -> Iterator[Report]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    label = TextColumn("{task.description}", markup=False)
    with Progress(
        *(label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    ) as bar:
        bar.add_task(first_stage, total=None)

        def report(stage: str, done: int, total: int | None) -> None:
            (task,) = bar.tasks
            task.total, task.finished_time = total, None  # `update` cannot return to an unknown total
            bar.update(task.id, description=stage[:1].upper() + stage[1:], completed=done)

        yield report
