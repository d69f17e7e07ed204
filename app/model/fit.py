"""One whole fit: from a table of ratings to everything that requests read."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from app.model.compute.blocks import single_threaded_blas
from app.model.holdout import hold_out
from app.model.imputation.choice import ImputerOptions, finish_imputer
from app.model.imputation.imputer import Imputer
from app.model.lists.affinity import Affinity
from app.model.lists.choice import ListChoice
from app.model.lists.tuning import fit_affinity
from app.model.matrices.sparse import SparseRows
from app.model.neighbors.precision import Precision, measure_precision
from app.model.neighbors.space import Space, fit_space
from app.model.pattern import Pattern, fit_pattern
from app.model.popularity import Popularity, measure_popularity
from app.model.rehearsal import Rehearsal, rehearse
from app.model.suspects.ranking import rank_suspects
from app.model.suspects.report import Suspects
from app.model.table import FitOptions, Table

# A smaller value counts as 0 among neighbours, since float32 cannot hold its reciprocal for long.
SMALLEST = 1e-30

Impute = Callable[[SparseRows, Pattern, ImputerOptions], Imputer]


@dataclass(frozen=True)
class RatingModel:
    imputer: Imputer
    tastes: NDArray[np.float32]
    lowest: float
    highest: float


@dataclass(frozen=True)
class Model:
    table: Table
    popularity: Popularity
    space: Space
    precision: Precision
    affinity: Affinity
    ratings: RatingModel | None
    suspects: Suspects | None
    """Both are None for events."""

    def design_values(self, ratings: NDArray[np.float32]) -> NDArray[np.float32]:
        return _design_values(ratings, events=self.ratings is None)


@single_threaded_blas()
def fit(
    table: Table, options: FitOptions, begin_stage: Callable[[str], None] = lambda _: None
) -> tuple[Model, Rehearsal | None]:
    """There is no rehearsal on a table too small to hold ratings out of."""
    holdout = hold_out(options.learnable(table.ratings))
    rehearsal = rehearse(holdout, options, begin_stage) if holdout else None
    del holdout
    trial, lists = (rehearsal.ratings, rehearsal.lists.choice) if rehearsal else (None, None)
    impute = None if options.events else partial(finish_imputer, trial=trial)
    return finish(table, options, impute, lists, None, begin_stage), rehearsal


@single_threaded_blas()
def finish(
    table: Table,
    options: FitOptions,
    impute: Impute | None,
    lists: ListChoice | None,
    precision: Precision | None,
    begin_stage: Callable[[str], None],
) -> Model:
    """Fit on all the ratings, once the choices are made. `precision` is measured unless it is given."""
    ratings = options.learnable(table.ratings)
    threshold = options.threshold_for(ratings.values)
    begin_stage("pattern")
    pattern, rating_model = fit_pattern(ratings), None
    if impute:
        begin_stage("ratings")
        rating_model = _rating_model(ratings, impute(ratings, pattern, options.imputer))
    begin_stage("lists")
    affinity = fit_affinity(ratings, pattern, threshold, lists)
    del pattern  # It is as large as the space that comes next.
    begin_stage("svd")
    design = ratings.with_values(_design_values(ratings.values, events=options.events))
    space = fit_space(design, options.max_rank)
    if precision is None:
        begin_stage("precision")
        precision = measure_precision(design, space)
    popularity = measure_popularity(ratings.columns, ratings.values, ratings.width, threshold)
    begin_stage("suspects")
    suspects = None if options.events else rank_suspects(ratings, popularity)
    return Model(table, popularity, space, precision, affinity, rating_model, suspects)


def _rating_model(ratings: SparseRows, imputer: Imputer) -> RatingModel:
    lowest, highest = (float(str(end)) for end in (ratings.values.min(), ratings.values.max()))
    return RatingModel(imputer, imputer.fold_in(ratings), lowest, highest)


def _design_values(ratings: NDArray[np.float32], *, events: bool) -> NDArray[np.float32]:
    """The entries of the design matrix A."""
    if (tiny := (ratings != 0) & (ratings > -SMALLEST) & (ratings < SMALLEST)).any():
        ratings = np.where(tiny, np.float32(0), ratings)
    return np.log1p(ratings) if events else ratings
