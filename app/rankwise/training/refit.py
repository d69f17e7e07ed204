"""The refit policy: when a fit may skip validation, and what it takes from the previous model."""

from copy import deepcopy
from typing import Any, TypedDict

import numpy as np

from rankwise.data.interactions import ABSENT, Index, InteractionLog, TrainingData
from rankwise.data.scale import observed_scale
from rankwise.models.lists.type_weights import types_in
from rankwise.models.model import Model
from rankwise.models.ratings.bayesian.model import Bayesian
from rankwise.models.ratings.bayesian.training import warm_start
from rankwise.training.imputation import TunedImputer
from rankwise.training.options import FitOptions
from rankwise.training.validate import Tuning

# A cold fit of fewer ratings is quick anyway, and depends on nothing but the ratings.
MIN_RATINGS = 200_000
# Since the last validation: the share of the ratings written or deleted, and the number of refits.
MAX_CHANGED_SHARE = 0.05
MAX_REFITS = 20
# A warm start is in standardised ratings, so it means little once their unit has moved by more than this.
MAX_UNIT_SHIFT = 0.05
SWEEPS = 1


class DatasetState(TypedDict):
    """A dataset as it stood at a fit. A model's summary keeps that of the last validation as `validated`."""

    settings: str
    change_count: int
    ratings: int


def may_build_on(summary: dict[str, Any], *, holds_erased: bool) -> bool:
    """Whether the model with this summary is worth reading, for its interactions and perhaps its tuning."""
    return summary["ratings"] >= MIN_RATINGS and "validated" in summary and not holds_erased


def carry_over(
    previous: Model,
    summary: dict[str, Any],
    version: int,
    now: DatasetState,
    data: TrainingData[InteractionLog],
    options: FitOptions,
) -> Tuning | None:
    """The tuning of the `previous` model, copied so that its memory can go. None if validation is due."""
    then: DatasetState | None = summary["validated"]
    if then is None:
        return None
    # Readmitting a user adds ratings to the table without writing any.
    changed = max(now["change_count"] - then["change_count"], now["ratings"] - then["ratings"])
    if (
        now["settings"] != then["settings"]
        or changed > MAX_CHANGED_SHARE * then["ratings"]
        or version - (summary["carried_from"] or version) >= MAX_REFITS
    ):
        return None
    return tuning_of(previous, data, options)


def tuning_of(previous: Model, data: TrainingData[InteractionLog], options: FitOptions) -> Tuning | None:
    """A warm start for `data` from a model fitted with the same options, or None if it does not suit.

    Above all it does not if a user has gone, whose ratings must then shape nothing.
    """
    gone = np.any(data.users.rows(previous.data.users.keys) == ABSENT)
    table, space = options.feedback(options.usable(data.interactions)), previous.space
    kept = len(space.values)
    if gone or kept != min(options.max_rank or max(kept, options.first_rank), table.height, table.width):
        return None
    if types_in(data.interactions) != types_in(previous.data.interactions):
        return None
    ratings = None
    if previous.ratings:
        imputer, start = deepcopy(previous.ratings.imputer), None
        unit = observed_scale(table.matrix()).unit
        if abs(unit / imputer.scale.unit - 1) > MAX_UNIT_SHIFT:
            return None
        if isinstance(imputer.model, Bayesian):
            users = Index.of(previous.data.users.keys[: len(space.user_vectors)])
            items = Index.of(previous.data.items.keys[: len(space.item_vectors)])
            rows = users.rows(data.users.keys[: table.height]), items.rows(data.items.keys[: table.width])
            start = warm_start(imputer.model, previous.ratings.user_factors, *rows)
        ratings = TunedImputer(imputer, start, SWEEPS)
    lists = previous.lists
    ranker, precision = deepcopy(lists.ranker), deepcopy(previous.precision)
    return Tuning(ratings, ranker, lists.trend.ordered, lists.normalizer.type_weights, precision)
