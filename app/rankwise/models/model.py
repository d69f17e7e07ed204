"""Everything that one fit makes, and that requests read."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rankwise.data.interactions import TrainingData
from rankwise.models.lists.charts import Chart
from rankwise.models.lists.model import ListModel
from rankwise.models.neighbors.precision.report import Precision
from rankwise.models.neighbors.svd import NeighborSvd
from rankwise.models.popularity import Popularity
from rankwise.models.ratings.imputer import Imputer
from rankwise.models.suspects.report import Suspects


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
    space: NeighborSvd
    precision: Precision
    lists: ListModel
    chart: Chart | None
    ratings: RatingModel | None
    suspects: Suspects | None
