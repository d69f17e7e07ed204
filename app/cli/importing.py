"""`rankwise import`: stores a file of ratings or items."""

from typing import Annotated

from typer import Context, Option

from app.cli.files import seekable
from app.cli.import_summary import print_outcome
from app.cli.output import print_json
from app.cli.parameters import AsJson, Dataset, Source
from app.cli.progress import progress_bar
from app.cli.schema_options import CATALOGUE_OPTIONS, DATASET_SETTINGS, READ_OPTIONS, command_with

ImportCommand = command_with(
    {DATASET_SETTINGS: ("feedback", "scale"), READ_OPTIONS: (), CATALOGUE_OPTIONS: ()}
)


def import_file(
    context: Context,
    dataset: Dataset,
    source: Source,
    items: Annotated[bool, Option("--items", help="The file is a catalogue of items.")] = False,
    strict: Annotated[bool, Option("--strict", help="Store nothing if any row is bad.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Let undated rows replace dated ratings.")] = False,
    hide_missing: Annotated[bool, Option("--hide-missing", help="Hide items that the file lacks.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Report the reading, and store nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """Store a file of ratings or items, creating the dataset."""
    from app.api.routes.transfer import ImportOptions, ImportOutcome, ItemImportOptions
    from app.cli.validation import checked_id, validated
    from app.cli.workspace import open_workspace
    from app.dataset_settings import DatasetSettings
    from app.transfer import importing

    checked_id(dataset)
    changes = validated(DatasetSettings, **context.meta[DATASET_SETTINGS])
    given = context.meta[READ_OPTIONS] | context.meta[CATALOGUE_OPTIONS]
    given |= {"overwrite": overwrite or None, "hide_missing": hide_missing or None}
    options = validated(ItemImportOptions, **given) if items else validated(ImportOptions, **given)
    rules = importing.ImportRules(
        strict=strict, overwrite=overwrite, hide_missing=hide_missing, settings=changes
    )

    run = importing.check_file if dry_run else importing.import_file
    with seekable(source) as file, progress_bar("Reading") as report, open_workspace() as workspace:
        outcome = ImportOutcome.of(run(workspace.database, dataset, file, options, rules, report))
    if as_json:
        print_json(outcome)
    else:
        print_outcome(outcome, dataset)
