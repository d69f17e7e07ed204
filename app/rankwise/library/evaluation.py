"""`rankwise.evaluate`: grades the models on a frame, by cross-validation."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import Field

from rankwise.data.splits import SplitKind
from rankwise.data.timeline import is_ordered
from rankwise.errors import Invalid
from rankwise.fit_settings import fit_options
from rankwise.library.arguments import checked, settings_and_options
from rankwise.library.dataset import Dataset, dataset_of
from rankwise.library.frames import Frame, to_polars
from rankwise.library.reading import read_frame
from rankwise.schemas import Schema
from rankwise.training.cross_validation import cross_validate, mean_quality
from rankwise.training.quality import Quality


class Folds(Schema):
    """How the rows are split."""

    folds: int = Field(ge=2, le=100)
    seed: int = Field(ge=0)
    split: SplitKind


@dataclass(frozen=True)
class Evaluation:
    """A dataset's size, and its grades on each fold and on all together."""

    users: int
    items: int
    ratings: int
    """The distinct pairs of a user and an item."""
    seed: int
    mean: Quality
    folds: list[Quality]


def evaluate(
    frame: Frame, *, folds: int = 5, split: SplitKind = "random", seed: int = 0, **settings: Any
) -> dict[str, Any]:
    """Grade the models on rows that they have not seen, beside the baselines.

    The frame and the `settings` are as for `fit`. With `split="time"`, the folds are periods of the newest
    tenth, and each fit sees only the past. The answer is that of `rankwise evaluate --json`.
    """
    how = checked(Folds, {"folds": folds, "seed": seed, "split": split})
    dataset_settings, options = settings_and_options(settings)
    rows = read_frame(to_polars(frame), options, dataset_settings)
    return asdict(evaluate_dataset(dataset_of(rows, dataset_settings), how))


def evaluate_dataset(
    dataset: Dataset, how: Folds, begin_stage: Callable[[int, str], None] = lambda *_: None
) -> Evaluation:
    """Cross-validate a dataset. `begin_stage` is told of each fold's stages."""
    data = dataset.data
    if data.interactions.size < how.folds:
        raise Invalid("too_few_ratings", f"{how.folds} folds need at least {how.folds} ratings.")
    if how.split == "time" and not is_ordered(data.interactions):
        raise Invalid("no_order", "The rows have no timestamps, or they carry no order. Split at random.")

    grades = cross_validate(data, fit_options(dataset.settings), how.folds, how.seed, begin_stage, how.split)
    pairs = int(data.interactions.last_of_pairs().sum())
    return Evaluation(len(data.users), len(data.items), pairs, how.seed, mean_quality(grades), grades)
