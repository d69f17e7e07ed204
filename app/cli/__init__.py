"""The `rankwise` command. Each command imports what it needs when it runs, so that --help is quick."""

import sys

import typer

from app.cli import processes
from app.errors import RankwiseError

cli = typer.Typer(
    help="A recommendation service that says what a rank costs. Settings come from RANKWISE_* variables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (processes.serve, processes.api, processes.worker):
    cli.command()(command)


def main() -> None:
    try:
        cli(prog_name="rankwise")
    except RankwiseError as error:
        sys.exit(f"rankwise: {error.detail}")
