"""What commands print. Ids and titles stay text: never Rich markup, never a terminal escape."""

import json
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from rankwise.training.quality import Quality


# Controls, line breaks, undecodable bytes, and the marks that reorder the text around them.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_UNSAFE_DIRECTIONS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
_UNBOUNDED_WIDTH = 100_000
Report = Callable[[str, int, int | None], None]
"""Takes the stage, how much of it is done, and its size if that is known."""


class Figure(str):
    """A cell that is aligned to the right and never wrapped."""


def figure(value: float | None, spec: str = ".2f") -> Figure | None:
    """A number as a table's cell."""
    return None if value is None else Figure(format(value, spec))


def printable(text: str) -> str:
    """Text with every character that could steer a terminal written as an escape."""
    return "".join(ascii(character)[1:-1] if _unsafe(character) else character for character in text)


def say(line: str) -> None:
    """Print a line safely."""
    typer.echo(printable(line))


def print_json(answer: object) -> None:
    """Print an answer as JSON, in ASCII only, so that it too is safe on a terminal."""
    from pydantic_core import to_jsonable_python

    typer.echo(json.dumps(to_jsonable_python(answer, inf_nan_mode="null"), indent=2))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str | None]]) -> None:
    """Print rows as a table. Columns with nothing in them are left out. In a pipe, each row stays on one
    line."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    columns = [column for column in zip(headers, *rows, strict=True) if any(column[1:])]
    if not columns:
        say("Nothing matches.")
        return
    for header, *cells in columns:
        figures = any(isinstance(cell, Figure) for cell in cells)
        widest = max(len(cell or "") for cell in cells) if figures else None
        title = Text(printable(header))
        table.add_column(title, justify="right" if figures else "left", min_width=widest, overflow="fold")
    for row in zip(*(column[1:] for column in columns), strict=True):
        table.add_row(*(Text(printable(cell or "")) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = _UNBOUNDED_WIDTH
    console.print(table)


def _unsafe(character: str) -> bool:
    return (
        unicodedata.category(character) in _UNSAFE_CATEGORIES
        or unicodedata.bidirectional(character) in _UNSAFE_DIRECTIONS
    )


@contextmanager
def progress_bar(first_stage: str) -> Iterator[Report]:
    """Show the progress of long work on standard error, if that is a terminal."""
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


def print_grades(quality: "Quality") -> None:
    """Print a model's figures as a table, beside its baselines."""
    models = {
        "Rankwise": (quality.ratings, quality.lists),
        "Bias baseline": (quality.bias_baseline, None),
        "Popularity": (None, quality.popularity_baseline),
        "Trending": (None, quality.trending_baseline),
    }
    rows = []
    for name, (errors, lists) in models.items():
        rated = (errors.rmse, errors.mae, errors.interval_coverage) if errors else (None,) * 3
        listed = (lists.ndcg, lists.recall, lists.coverage) if lists else (None,) * 3
        if errors or lists:
            rows.append([name, *(figure(value, ".4f") for value in (*rated, *listed))])
    print_table(["", "RMSE", "MAE", "In interval", "nDCG@10", "Recall@10", "Coverage"], rows)
