"""The commands that take a mistake out of a dataset."""

import shlex
from typing import Annotated

from typer import Argument

from rankwise.cli.output import print_json, say
from rankwise.cli.parameters import AsJson, Dataset


def imports(dataset: Dataset, as_json: AsJson = False) -> None:
    """List a dataset's newest imports, with the ids that `undo` takes."""
    from rankwise.cli.validation import checked_id
    from rankwise.cli.workspace import open_workspace
    from rankwise.services.imports import list_imports
    from rankwise.services.paging import Paged

    with open_workspace() as workspace:
        page = list_imports(workspace.call(), checked_id(dataset), Paged())
    if as_json:
        print_json(page)
        return
    for job in page.imports:
        noun = "events" if job.types else job.kind
        say(f"{job.id}  {job.created_at:%Y-%m-%d %H:%M} UTC  {job.status:<9}  {job.accepted:,} {noun}")
    if not page.imports:
        say(f"Nothing was imported into {dataset!r} in the last 30 days.")


def undo(
    dataset: Dataset,
    import_id: Annotated[str, Argument(metavar="IMPORT", help="Its id, which `rankwise imports` shows.")],
    as_json: AsJson = False,
) -> None:
    """Undo an import of the last 7 days."""
    from rankwise.cli.validation import checked_id
    from rankwise.cli.workspace import open_workspace
    from rankwise.services.imports import undo_import

    with open_workspace() as workspace:
        outcome = undo_import(workspace.call(), checked_id(dataset), checked_id(import_id))
    if as_json:
        print_json(outcome)
    else:
        say(f"Took out {outcome.removed:,} rows, and brought back {outcome.restored:,}.")
        say(f"Next: rankwise fit {shlex.quote(dataset)}")
