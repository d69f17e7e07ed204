"""Ratings files as tables, for the benchmarks that take real data."""

from pathlib import Path

import numpy as np
import polars as pl

from app.data.interactions import Index, Interactions, TrainingData
from app.linalg.sparse import SparseRows
from app.transfer.files.options import ReadOptions
from app.transfer.files.ratings import open_ratings


def read_ratings(path: Path) -> SparseRows:
    with open_ratings(path, ReadOptions(), events=False, scale=None) as file:
        frame = pl.concat(file.frames()).unique(["user", "item"], keep="last")
    users, items = (frame[name].rank("dense").to_numpy() - 1 for name in ("user", "item"))
    return SparseRows.from_entries(users, items, frame["rating"], (users.max() + 1, items.max() + 1))


def data_of(ratings: SparseRows) -> TrainingData:
    users, items = (Index.of(np.arange(size, dtype=np.int32)) for size in (ratings.height, ratings.width))
    return TrainingData(users, items, Interactions.of_matrix(ratings))
