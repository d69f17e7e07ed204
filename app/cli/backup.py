"""`rankwise backup`."""

from pathlib import Path
from typing import Annotated

import typer


def backup(file: Annotated[Path, typer.Argument(help="A new file.")]) -> None:
    """Copy the SQLite database, safely even while it is served."""
    from app.cli.workspace import open_workspace

    with open_workspace() as workspace, workspace.database.read() as connection:
        workspace.database.dialect.back_up(connection, file)
