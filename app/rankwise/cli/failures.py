"""Every failure leaves as one line on standard error, and a status that is not zero."""

import sys
from contextlib import suppress
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from rankwise.cli.output import printable
from rankwise.errors import RankwiseError


class OneLineFailures(TyperGroup):
    """A group of commands that report each failure in one line. A closed pipe is the exception: Typer ends
    quietly with status 1, as `| head` expects."""

    def main(self, *args: Any, **options: Any) -> NoReturn:
        """Run a command, and exit with its status."""
        options["standalone_mode"] = False
        try:
            sys.exit(super().main(*args, **options) or 0)
        except RankwiseError as error:
            _fail(error.detail)
        except typer.TyperException as error:
            _fail(" ".join(error.format_message().split()), error.exit_code)
        except OSError as error:
            _drop_unwritable_output()
            _fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror or str(error))
        except MemoryError:
            _fail("There is not enough memory.")

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Show the help if there are no arguments."""
        return super().parse_args(ctx, args or ["--help"])


def _drop_unwritable_output() -> None:
    """Python would otherwise try again as it exits, and complain a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        with suppress(OSError):
            sys.stdout.close()


def _fail(reason: str, status: int = 1) -> NoReturn:
    typer.echo(f"rankwise: {printable(reason)}", err=True)
    sys.exit(status)
