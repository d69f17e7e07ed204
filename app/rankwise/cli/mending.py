"""The commands that take a mistake out of a dataset."""

import shlex
from typing import Annotated

from typer import Argument, Option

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


def delete_events(
    dataset: Dataset,
    start: Annotated[str | None, Option("--from", metavar="TIME", help="Events from this time on.")] = None,
    end: Annotated[str | None, Option("--to", metavar="TIME", help="Events before this time.")] = None,
    item: Annotated[str | None, Option(help="Events on this item.")] = None,
    event_type: Annotated[str | None, Option("--type", help="Events of this type.")] = None,
    session: Annotated[str | None, Option(help="Events of this session.")] = None,
    user: Annotated[str | None, Option(help="Events of this user.")] = None,
    guests: Annotated[bool, Option("--guests", help="Events with no user.")] = False,
    purge: Annotated[bool, Option("--purge", help="Delete them for good.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only count them.")] = False,
    as_json: AsJson = False,
) -> None:
    """Delete the events that meet every condition given."""
    from rankwise.cli.validation import checked_id, validated
    from rankwise.cli.workspace import open_workspace
    from rankwise.services.events import EventSelection, delete_selected

    conditions = {
        "from": start,
        "to": end,
        "item": item,
        "type": event_type,
        "session": session,
        "user": user,
    }
    query = validated(EventSelection, **conditions, guests=guests, purge=purge, dry_run=dry_run)
    with open_workspace() as workspace:
        outcome = delete_selected(workspace.call(), checked_id(dataset), query)
    if as_json:
        print_json(outcome)
    else:
        say(f"{'Dry run: would delete' if dry_run else 'Deleted'} {outcome.deleted:,} events.")
