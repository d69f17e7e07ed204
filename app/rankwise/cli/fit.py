"""`rankwise fit`, which fits in this process unless a worker has leased the fit first."""

from typing import TYPE_CHECKING, Annotated

from typer import Context, Option

from rankwise.cli.output import print_grades, print_json, progress_bar, say
from rankwise.cli.parameters import DATASET_SETTINGS, AsJson, Dataset, command_with

if TYPE_CHECKING:
    from rankwise.services.models import ModelVersion

FitCommand = command_with({DATASET_SETTINGS: ()})


def fit(
    context: Context,
    dataset: Dataset,
    purge: Annotated[
        bool,
        Option("--purge", help="Let --retain-days delete most events, or --event-types drop a type in use."),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Fit a dataset and publish its model. Settings given are kept, and `null` makes one automatic."""
    from rankwise.cli.own_fit import fit_now
    from rankwise.cli.validation import checked_id, validated
    from rankwise.cli.workspace import open_workspace
    from rankwise.dataset_settings import DatasetSettings
    from rankwise.services.models import FitState, list_models
    from rankwise.store import datasets
    from rankwise.store.configure import configure

    changes = validated(DatasetSettings, **context.meta[DATASET_SETTINGS])
    with open_workspace() as workspace, progress_bar("Fitting") as report:
        with workspace.database.read() as connection:
            datasets.get(connection, checked_id(dataset))  # or a mistyped name would be created
        configure(workspace.database, dataset, changes, purge=purge)
        finished = fit_now(workspace, dataset, report)
        listed = list_models(workspace.call(), dataset)
    if as_json:
        print_json(FitState.of(finished))
    else:
        versions = listed.models
        _print_model(next((v for v in versions if v.version == finished.model_version), versions[0]))
        if listed.pinned:
            say("It is not served, because another version is pinned.")


def _print_model(model: "ModelVersion") -> None:
    size = f"{model.users:,} users, {model.items:,} items, {model.ratings:,} ratings"
    method = f", {model.method} at rank {model.rank}" if model.method else ""
    say(f"Model {model.version}: {size}{method}, in {sum(model.seconds.values()):.1f} s.")
    if model.quality:
        how = "from the newest" if model.quality.split == "time" else "at random"
        say(f"On {model.quality.held_out:,} held-out ratings, drawn {how}:")
        print_grades(model.quality)
