"""Ratings files as tables, for the benchmarks that take real data."""

from pathlib import Path

import numpy as np
import polars as pl

from rankwise.cli.workspace import throwaway_workspace
from rankwise.data.interactions import Index, Interactions, TrainingData, Type
from rankwise.dataset_settings import DatasetSettings
from rankwise.linalg.sparse import SparseRows
from rankwise.store import datasets
from rankwise.transfer.files.options import ReadOptions
from rankwise.transfer.files.ratings import open_ratings
from rankwise.transfer.importing import ImportRules, import_file
from rankwise.worker.load import load_data


def read_log(path: Path, *, events: bool = False) -> Interactions:
    """A file's rows with their times. Users and items are numbered in name order."""
    with open_ratings(path, ReadOptions(), events=events, scale=None) as file:
        frame = pl.concat(file.frames())
    frame = frame if events else frame.unique(["user", "item"], keep="last")
    users, items = (frame[name].rank("dense").to_numpy().astype(np.int32) - 1 for name in ("user", "item"))
    types = np.full(len(frame), Type.PURCHASE if events else Type.RATING, np.uint8)
    shape = int(users.max()) + 1, int(items.max()) + 1
    return Interactions.of(
        users, items, frame["rating"].to_numpy(), frame["timestamp"].to_numpy(), types, shape
    )


def imported(path: Path, *, events: bool, item_column: str | None = None) -> Interactions:
    """A file as a fit sees it after an import, with its types, sessions and guests."""
    return imported_data(path, events=events, item_column=item_column).interactions


def imported_data(path: Path, *, events: bool, item_column: str | None = None) -> TrainingData:
    """The same, with which of its users are guests."""
    with throwaway_workspace() as scratch, path.open("rb") as file:
        rules = ImportRules(settings=DatasetSettings(feedback="events" if events else "ratings"))
        import_file(scratch.database, "file", file, ReadOptions(item_column=item_column), rules)
        with scratch.database.read() as connection:
            dataset = datasets.get(connection, "file")
        return load_data(scratch.database, dataset)


def read_ratings(path: Path) -> SparseRows:
    return read_log(path).matrix()


def data_of(table: SparseRows | Interactions) -> TrainingData:
    users, items = (Index.of(np.arange(size, dtype=np.int32)) for size in (table.height, table.width))
    return TrainingData(
        users, items, Interactions.of_matrix(table) if isinstance(table, SparseRows) else table
    )
