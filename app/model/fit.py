"""One whole fit: from a table of ratings to everything that requests read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from app.model.classic import Classic, fit_classic
from app.model.index import Index
from app.model.precision import Precision, measure_precision
from app.model.space import Space, fit_space
from app.model.sparse import SparseRows


@dataclass(frozen=True)
class Table:
    """Ratings, or summed event weights, with a row per user and a column per item."""

    users: Index
    items: Index
    ratings: SparseRows


@dataclass(frozen=True)
class FitOptions:
    events: bool = False
    rank: int | None = None
    fill: Literal["user_mean", "item_mean"] | float = "user_mean"
    max_rank: int = 128


@dataclass(frozen=True)
class Model:
    table: Table
    events: bool
    item_support: NDArray[np.int64]
    lowest: float
    highest: float
    space: Space
    precision: Precision
    imputer: Classic | None
    tastes: NDArray[np.float32] | None


def design_values(ratings: NDArray[np.float32], *, events: bool) -> NDArray[np.float32]:
    """The entries of the design matrix A."""
    return np.log1p(ratings) if events else ratings


def fit(table: Table, options: FitOptions, begin_stage: Callable[[str], None] = lambda _: None) -> Model:
    ratings = table.ratings
    design = ratings.with_values(design_values(ratings.values, events=options.events))
    begin_stage("svd")
    space = fit_space(design, options.max_rank)
    begin_stage("precision")
    precision = measure_precision(design, space)
    begin_stage("ratings")
    imputer = None if options.events else fit_classic(ratings, options.rank, options.fill)
    return Model(
        table=table,
        events=options.events,
        item_support=ratings.column_counts(),
        lowest=float(ratings.values.min()),
        highest=float(ratings.values.max()),
        space=space,
        precision=precision,
        imputer=imputer,
        tastes=imputer.fold_in(ratings) if imputer else None,
    )
