"""`rankwise evaluate`: grades the model on a file, by cross-validation."""

from dataclasses import asdict
from typing import Annotated, Literal

from typer import Context, Option

from rankwise.cli.files import seekable
from rankwise.cli.importing import print_reading
from rankwise.cli.output import print_grades, print_json, progress_bar, say
from rankwise.cli.parameters import DATASET_SETTINGS, READ_OPTIONS, AsJson, Source, command_with

_SETTINGS = ("feedback", "event_types", "scale", "like_threshold", "method", "rank", "fill")
_READING = {"superseded", "rejected", "skipped", "errors", "read_as", "unread", "values"}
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
    from rankwise.dataset_settings import DatasetSettings
    from rankwise.library.dataset import dataset_of
    from rankwise.library.evaluation import Folds, evaluate_dataset
    from rankwise.library.reading import read_table
    from rankwise.services.imports import ImportOutcome
    from rankwise.transfer.files.formats import open_table
    from rankwise.transfer.files.options import ReadOptions

    settings = validated(DatasetSettings, **context.meta[DATASET_SETTINGS])
    options = validated(ReadOptions, **context.meta[READ_OPTIONS])
    with seekable(source) as opened, progress_bar("Reading") as report:
        with open_table(opened, options) as table:
            rows = read_table(table, options, settings, events=settings.feedback == "events")
        dataset = dataset_of([rows], settings)
        counts = {"accepted": len(rows.frame) - dataset.superseded, "superseded": dataset.superseded}
        reading = ImportOutcome.of({"kind": "ratings", **counts, **asdict(rows.report)})
        del rows  # The fits need the memory.

        def begin_stage(fold: int, stage: str) -> None:
            report(f"Fold {fold + 1} of {folds}: {stage.replace('_', ' ')}", fold, folds)

        graded = evaluate_dataset(dataset, Folds(folds=folds, seed=seed, split=split), begin_stage)

    if as_json:
        print_json({**vars(graded), "file": reading.model_dump(include=_READING)})
        return
    say(f"{graded.users:,} users, {graded.items:,} items, {graded.ratings:,} ratings.")
    print_reading(reading)
    parts = "folds" if split == "random" else "periods in time"
    say(f"The mean of {len(graded.folds)} {parts}, with seed {seed}:")
    print_grades(graded.mean)
