"""A fit that needs no rehearsal, since an earlier model was fitted on nearly the same table."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

import numpy as np

from app.model.fit import Model, finish
from app.model.imputation.bayesian import Bayesian
from app.model.imputation.choice import resume_imputer
from app.model.imputation.imputer import Imputer
from app.model.imputation.posterior import Posterior
from app.model.imputation.scale import observed_scale
from app.model.imputation.warm_start import warm_start
from app.model.index import ABSENT
from app.model.lists.choice import ListChoice
from app.model.neighbors.precision import Precision
from app.model.table import FitOptions, Table

SWEEPS = 1
# A warm start is in standardised ratings, so it means little once their unit has moved by more than this.
MAX_UNIT_SHIFT = 0.05


@dataclass(frozen=True)
class Inheritance:
    """What a refit takes from an earlier model, copied so that the model's memory can go."""

    imputer: Imputer | None
    start: Posterior | None
    lists: ListChoice
    precision: Precision


def inherit(earlier: Model, lists: ListChoice, table: Table, options: FitOptions) -> Inheritance | None:
    """`earlier` was fitted with the same `options`, and the choice `lists`. None if it does not suit
    `table`. Above all it does not if a user has gone, whose ratings must then shape nothing."""
    gone = np.any(table.users.rows(earlier.table.users.keys) == ABSENT)
    if gone or len(earlier.space.values) != min(options.max_rank, len(table.users), len(table.items)):
        return None
    imputer = start = None
    if earlier.ratings:
        imputer = deepcopy(earlier.ratings.imputer)
        unit = observed_scale(options.learnable(table.ratings).values).unit
        if abs(unit / imputer.scale.unit - 1) > MAX_UNIT_SHIFT:
            return None
        if isinstance(imputer.model, Bayesian):
            rows = earlier.table.users.rows(table.users.keys), earlier.table.items.rows(table.items.keys)
            start = warm_start(imputer.model, earlier.ratings.tastes, *rows)
    return Inheritance(imputer, start, lists, deepcopy(earlier.precision))


def refit(
    table: Table, options: FitOptions, given: Inheritance, begin_stage: Callable[[str], None] = lambda _: None
) -> Model:
    impute = None
    if given.imputer:
        impute = partial(resume_imputer, earlier=given.imputer, start=given.start, sweeps=SWEEPS)
    return finish(table, options, impute, given.lists, given.precision, begin_stage)
