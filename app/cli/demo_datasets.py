"""Loads and fits what `rankwise demo` serves."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from app.cli.films import generate_films
from app.cli.output import Report
from app.cli.own_fit import fit_now
from app.cli.workspace import Workspace
from app.dataset_settings import DatasetSettings
from app.store import datasets, items, ratings
from app.store.configure import configure
from app.store.database import Database
from app.timestamps import UNDATED

LUNCH, FILMS = "lunch", "generated-films"

_FOODS = ("Korean", "Pizza", "Hamburger", "Chinese")
_LUNCH_TABLE = {
    "A": (9, 2, 1, 8),
    "B": (8, 5, 6, 10),
    "C": (7, 9, 8, 9),
    "D": (2, 3, 4, 8),
    "E": (None, 9, None, 7),
}


def load_demo(workspace: Workspace, report: Report) -> None:
    """Store and fit the demo's datasets."""
    database, films = workspace.database, generate_films()
    lunch = [
        (user, food, rating)
        for user, row in _LUNCH_TABLE.items()
        for food, rating in zip(_FOODS, row, strict=True)
        if rating is not None
    ]
    _store(database, LUNCH, DatasetSettings(), lunch)
    _store(database, FILMS, DatasetSettings(scale=(1, 5)), films.ratings)
    with database.write() as connection:
        items.write(connection, datasets.get(connection, FILMS, lock=True), [*map(asdict, films.catalogue)])
    for name in (LUNCH, FILMS):
        fit_now(workspace, name, report)


def _store(
    database: Database, name: str, settings: DatasetSettings, rows: Sequence[tuple[str, str, int]]
) -> None:
    configure(database, name, settings)
    users, rated, values = zip(*rows, strict=True)
    batch = ratings.RatingBatch(users, rated, np.array(values, np.float64), np.full(len(rows), UNDATED))
    with database.write() as connection:
        ratings.merge(connection, datasets.get(connection, name, lock=True), batch)
