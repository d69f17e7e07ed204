"""One whole fit: from a table of ratings to everything that requests read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.model.holdout import hold_out
from app.model.imputation.choice import finish_imputer
from app.model.imputation.imputer import Imputer
from app.model.lists.affinity import Affinity
from app.model.lists.tuning import fit_affinity
from app.model.pattern import fit_pattern
from app.model.popularity import Popularity, measure_popularity
from app.model.precision import Precision, measure_precision
from app.model.rehearsal import Rehearsal, rehearse
from app.model.space import Space, fit_space
from app.model.sparse import SparseRows
from app.model.suspects.ranking import rank_suspects
from app.model.suspects.report import Suspects
from app.model.table import FitOptions, Table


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


def fit(
    table: Table, options: FitOptions, begin_stage: Callable[[str], None] = lambda _: None
) -> tuple[Model, Rehearsal | None]:
    """There is no rehearsal on a table too small to hold ratings out of."""
    ratings = table.ratings
    holdout = hold_out(ratings)
    rehearsal = rehearse(holdout, options, begin_stage) if holdout else None
    del holdout
    threshold = options.threshold_for(ratings.values)
    rating_model, affinity = _finish(ratings, options, threshold, rehearsal, begin_stage)
    begin_stage("svd")
    design = ratings.with_values(_design_values(ratings.values, events=options.events))
    space = fit_space(design, options.max_rank)
    begin_stage("precision")
    precision = measure_precision(design, space)
    popularity = measure_popularity(ratings.columns, ratings.values, ratings.width, threshold)
    begin_stage("suspects")
    suspects = None if options.events else rank_suspects(ratings, popularity)
    return Model(table, popularity, space, precision, affinity, rating_model, suspects), rehearsal


def _finish(
    ratings: SparseRows,
    options: FitOptions,
    threshold: float | None,
    rehearsal: Rehearsal | None,
    begin_stage: Callable[[str], None],
) -> tuple[RatingModel | None, Affinity]:
    begin_stage("pattern")
    pattern, rating_model = fit_pattern(ratings), None
    if not options.events:
        begin_stage("ratings")
        imputer = finish_imputer(ratings, pattern, options.imputer, rehearsal.ratings if rehearsal else None)
        lowest, highest = (float(str(end)) for end in (ratings.values.min(), ratings.values.max()))
        rating_model = RatingModel(imputer, imputer.fold_in(ratings), lowest, highest)
    begin_stage("lists")
    return rating_model, fit_affinity(
        ratings, pattern, threshold, rehearsal.lists.choice if rehearsal else None
    )


def _design_values(ratings: NDArray[np.float32], *, events: bool) -> NDArray[np.float32]:
    """The entries of the design matrix A."""
    return np.log1p(ratings) if events else ratings
