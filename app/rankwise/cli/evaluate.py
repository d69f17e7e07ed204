"""`rankwise evaluate`: grades the model on a file, by cross-validation."""

from typing import Annotated, Literal

from typer import Context, Option

from rankwise.cli.files import seekable
from rankwise.cli.importing import print_reading
from rankwise.cli.output import print_grades, print_json, progress_bar, say
from rankwise.cli.parameters import DATASET_SETTINGS, READ_OPTIONS, AsJson, Source, command_with
from rankwise.errors import Invalid

_SETTINGS = ("feedback", "event_types", "scale", "like_threshold", "method", "rank", "fill")
EvaluateCommand = command_with({DATASET_SETTINGS: _SETTINGS, READ_OPTIONS: ()})


def evaluate(
    context: Context,
    source: Source,
    folds: Annotated[int, Option(min=2, max=100, help="Each is held out of one fit.")] = 5,
    seed: Annotated[int, Option(min=0, help="Decides which ratings fall in which fold.")] = 0,
    split: Annotated[
        Literal["random", "time"],
        Option(
            help="With `time`, the folds are periods of the newest tenth, and each fit sees only the past."
        ),
    ] = "random",
    as_json: AsJson = False,
) -> None:
    """Cross-validate a ratings file, beside the baselines."""
    from rankwise.cli.validation import validated
    from rankwise.cli.workspace import throwaway_workspace
    from rankwise.data.timeline import is_ordered
    from rankwise.dataset_settings import DatasetSettings
    from rankwise.services.imports import ImportOutcome
    from rankwise.store import datasets
    from rankwise.training.cross_validation import cross_validate, mean_quality
    from rankwise.transfer.files.options import ReadOptions
    from rankwise.transfer.importing import ImportRules, import_file
    from rankwise.worker.fitting import fit_options
    from rankwise.worker.load import load_data

    settings = validated(DatasetSettings, **context.meta[DATASET_SETTINGS])
    options = validated(ReadOptions, **context.meta[READ_OPTIONS])
    with seekable(source) as opened, progress_bar("Reading") as report:
        # By way of a real import, so that repeated rows merge as they would in a dataset.
        with throwaway_workspace() as scratch:
            job = import_file(
                scratch.database, "file", opened, options, ImportRules(settings=settings), report
            )
            with scratch.database.read() as connection:
                dataset = datasets.get(connection, "file")
            data = load_data(scratch.database, dataset)
        if data is None or len(data.interactions.values) < folds:
            raise Invalid("too_few_ratings", f"{folds} folds need at least {folds} ratings.")
        if split == "time" and not is_ordered(data.interactions):
            raise Invalid(
                "no_order", "The file has no timestamps, or they carry no order. Leave out --split."
            )

        def begin_stage(fold: int, stage: str) -> None:
            report(f"Fold {fold + 1} of {folds}: {stage.replace('_', ' ')}", fold, folds)

        grades = cross_validate(data, fit_options(dataset.settings), folds, seed, begin_stage, split)
    reading, mean = ImportOutcome.of(job), mean_quality(grades)
    size = {
        "users": len(data.users),
        "items": len(data.items),
        "ratings": int(data.interactions.last_of_pairs().sum()),
    }
    if as_json:
        file = reading.model_dump(
            include={"superseded", "rejected", "skipped", "errors", "read_as", "unread", "values"}
        )
        print_json({**size, "seed": seed, "mean": mean, "folds": grades, "file": file})
        return
    say(", ".join(f"{count:,} {name}" for name, count in size.items()) + ".")
    print_reading(reading)
    say(f"The mean of {len(grades)} {'folds' if split == 'random' else 'periods in time'}, with seed {seed}:")
    print_grades(mean)
