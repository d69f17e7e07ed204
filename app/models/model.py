"""Everything that one fit makes, and that requests read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.data.interactions import TrainingData
from app.models.charts import Chart
from app.models.imputer import Imputer
from app.models.list_model import ListModel
from app.models.neighbors import Space
from app.models.popularity import Popularity
from app.models.precision.report import Precision
from app.models.suspects.report import Suspects


@dataclass(frozen=True)
class RatingModel:
    """What predicts ratings, with the factors (users, f) that it keeps of each fitted user."""

    imputer: Imputer
    user_factors: NDArray[np.float32]


@dataclass(frozen=True)
class Model:
    """One version of a dataset's model. An events dataset has neither `ratings` nor `suspects`."""

    data: TrainingData
    popularity: Popularity
    space: Space
    precision: Precision
    lists: ListModel
    chart: Chart | None
    ratings: RatingModel | None
    suspects: Suspects | None
