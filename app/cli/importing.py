from contextlib import ExitStack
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
    from app.cli.import_settings import configured_for_import, rehearsal_database
    from app.cli.validation import checked_id, validated
    from app.cli.workspace import open_workspace
    from app.dataset_settings import DatasetSettings
    from app.transfer import importing

    checked_id(dataset)
    changes = validated(DatasetSettings, **context.meta[DATASET_SETTINGS])
    given = context.meta[READ_OPTIONS] | context.meta[CATALOGUE_OPTIONS]
    given |= {"overwrite": overwrite or None, "hide_missing": hide_missing or None}
    options = validated(ItemImportOptions, **given) if items else validated(ImportOptions, **given)
    rules = importing.ImportRules(strict=strict, overwrite=overwrite, hide_missing=hide_missing)

    with ExitStack() as stack:
        path = stack.enter_context(seekable(source))
        report = stack.enter_context(progress_bar("Reading"))
        database = stack.enter_context(open_workspace()).database
        if dry_run and changes.model_fields_set and not items:
            database = stack.enter_context(rehearsal_database(database, dataset, changes))
        created = not dry_run and stack.enter_context(configured_for_import(database, dataset, changes))
        if isinstance(options, ItemImportOptions):
            read_items = importing.check_items if dry_run else importing.import_items
            outcome = ImportOutcome.of(read_items(database, dataset, path, options, rules, report))
        else:
            read_ratings = importing.check_ratings if dry_run else importing.import_ratings
            outcome = ImportOutcome.of(read_ratings(database, dataset, path, options, rules, report))
    outcome.dataset_created |= created
    if as_json:
        print_json(outcome)
    else:
        print_outcome(outcome, dataset)
