"""`rankwise import`: stores a file of ratings, events or items, and says how it was read."""

import shlex
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Option

from rankwise.cli.files import seekable
from rankwise.cli.output import print_json, progress_bar, say
from rankwise.cli.parameters import (
    CATALOGUE_OPTIONS,
    DATASET_SETTINGS,
    READ_OPTIONS,
    AsJson,
    Dataset,
    Source,
    command_with,
)

ImportCommand = command_with(
    {DATASET_SETTINGS: ("feedback", "scale", "event_types"), READ_OPTIONS: (), CATALOGUE_OPTIONS: ()}
)
ERRORS_SHOWN = 10
COUNTS_SHOWN = ("replaced", "matched", "superseded", "skipped", "hidden", "deleted", "expired", "rejected")


def import_file(
    context: Context,
    dataset: Dataset,
    source: Source,
    items: Annotated[bool, Option("--items", help="The file is a catalogue of items.")] = False,
    strict: Annotated[bool, Option("--strict", help="Store nothing if any row is bad.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Let undated rows replace dated ratings.")] = False,
    undated: Annotated[
        Literal["replace", "add"] | None, Option(help="What undated events do to the stored totals.")
    ] = None,
    hide_missing: Annotated[bool, Option("--hide-missing", help="Hide items that the file lacks.")] = False,
    purge: Annotated[
        bool,
        Option(
            "--purge",
            help="Import even if retain_days or --replace-from will delete most events, or a type in use "
            "loses its role.",
        ),
    ] = False,
    replace_from: Annotated[
        str | None, Option(metavar="TIME", help="Delete the events from this time on that the file lacks.")
    ] = None,
    replace_to: Annotated[str | None, Option(metavar="TIME", help="The end of that period.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Report the reading, and store nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Store a file of ratings, events or items, creating the dataset."""
    from rankwise.cli.validation import checked_id, validated
    from rankwise.cli.workspace import open_workspace
    from rankwise.dataset_settings import DatasetSettings
    from rankwise.services import imports

    checked_id(dataset)
    changes = validated(DatasetSettings, **context.meta[DATASET_SETTINGS])
    given = context.meta[READ_OPTIONS] | context.meta[CATALOGUE_OPTIONS]
    given |= {
        "overwrite": overwrite or None,
        "undated": undated,
        "hide_missing": hide_missing or None,
        "purge": purge or None,
        "replace_from": replace_from,
        "replace_to": replace_to,
        "strict": strict,
        "dry_run": dry_run,
    }
    store = (
        partial(imports.import_items, query=validated(imports.ItemImportOptions, **given))
        if items
        else partial(imports.import_file, query=validated(imports.ImportOptions, **given))
    )
    with seekable(source) as file, progress_bar("Reading") as report, open_workspace() as workspace:
        outcome = store(workspace.call(), dataset, file=file, changes=changes, progress=report)
    if as_json:
        print_json(outcome)
    else:
        print_outcome(outcome, dataset)


if TYPE_CHECKING:
    from rankwise.services.imports import ImportOutcome


def print_outcome(outcome: "ImportOutcome", dataset: str) -> None:
    """Say what an import stored, how it read the file, and what to run next."""
    dry_run = outcome.status == "dry_run"
    place = f"the new dataset {dataset!r}" if outcome.dataset_created else repr(dataset)
    noun = "events" if outcome.types else outcome.kind
    say(f"{'Dry run: would store' if dry_run else 'Stored'} {outcome.accepted:,} {noun} in {place}.")
    print_reading(outcome)
    if outcome.id:
        say(f"  {'Undo':<8} rankwise undo {shlex.quote(dataset)} {outcome.id}")
    if outcome.kind == "ratings" and not dry_run:
        say(f"Next: rankwise fit {shlex.quote(dataset)}")


def print_reading(outcome: "ImportOutcome") -> None:
    """Say how a file was read, and which rows were bad."""
    reading = dict(vars(outcome.read_as)) if outcome.read_as else {}
    columns = reading.pop("columns", None) or {
        name.removesuffix("_column"): [reading.pop(name)] for name in [*reading] if name.endswith("_column")
    }
    facts = {
        "Read as": [f"{name} {value!r}" for name, value in reading.items() if value is not None],
        "Columns": [f"{field} = {' + '.join(names)}" for field, names in columns.items() if any(names)],
        "Unread": outcome.unread,
        "Types": [f"{each.rows:,} {each.type or 'untyped'} (as {each.role})" for each in outcome.types],
        "Guests": [f"{outcome.guests:,} rows"] if outcome.guests else [],
        "Also": [f"{count:,} {name}" for name in COUNTS_SHOWN if (count := getattr(outcome, name))],
    }
    if outcome.added not in (None, outcome.accepted):
        facts["Also"].insert(0, f"{outcome.added:,} new")
    if values := outcome.values:
        common = " ".join(f"{each.value:g}" for each in values.most_common[:5])
        facts["Values"] = [
            f"{values.min:g} to {values.max:g}",
            f"mean {values.mean:.2f}",
            f"commonest {common}",
        ]
    for label in ("Read as", "Columns", "Unread", "Values", "Types", "Guests", "Also"):
        if facts.get(label):
            say(f"  {label:<8} {', '.join(facts[label])}")
    for error in outcome.errors[:ERRORS_SHOWN]:
        say(f"  line {error.line}: {error.reason}")
    if outcome.rejected > ERRORS_SHOWN:
        say(f"  and {outcome.rejected - ERRORS_SHOWN:,} more")
