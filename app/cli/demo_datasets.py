"""The datasets that `rankwise demo` serves. Every film, viewer and rating in them is invented."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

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
VIEWERS = 600
FILMS_PER_GENRE = 40
# A title is an opening and an ending of its main genre, so that a list can be judged by eye.
_GENRES = {
    "sci-fi": (
        "Signal from|Last Orbit of|The Androids of|Nine Moons over|Drifting to|Cold Sleep on",
        "Vexara|Quillon IV|Station Orrm|Tessik Prime|Ulmira|Zenthe|Outpost Kreel",
    ),
    "romance": (
        "A Kiss in|Love Letters to|Two Hearts in|One June in|A Wedding at|Waltzing in",
        "Belmarrow|Port Avelle|Lindenmere|Rosecombe|Villa Serrine|Amberlea|Casterelle",
    ),
    "horror": (
        "The Curse of|Whispers under|The Thing in|No One Leaves|The Crypt at|Screams from",
        "Grimsallow|Mordwick Hall|Harrowfen|Dreadmarsh|Skarn Abbey|Witherholt|Gloamley",
    ),
    "comedy": (
        "Oops, I Sold|Babysitting|Who Invited|Too Much|Road Trip with|Stuck with",
        "Uncle Wobbit|Aunt Fizzby|Mayor Plonkett|the Dimblewits|Dr Snorple|Chef Bumbo|Gran Tootle",
    ),
    "western": (
        "Showdown at|The Sheriff of|Six Riders to|Last Stage to|Outlaws of|Dust over",
        "Spurlock Flat|Tinhorn Mesa|Fort Brackle|Mulejaw Pass|Rio Cendra|Dry Tallow|Coyote Sump",
    ),
    "crime": (
        "Alibi on|The Heist on|A Body on|The Fixer of|Stakeout on|Dirty Money on",
        "Varnick Street|Pier Ninety|Calloway Row|Drossel Avenue|Kessick Wharf|Tolliver Lane|Marl Bridge",
    ),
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


@dataclass(frozen=True)
class Film:
    """An entry of the generated catalogue."""

    item: str
    title: str
    tags: list[str]


@dataclass(frozen=True)
class Films:
    """The generated catalogue, and its ratings as (viewer, item, stars)."""

    catalogue: list[Film]
    ratings: list[tuple[str, str, int]]


def generate_films(seed: int = 0) -> Films:
    """Invent a dataset. Viewers have a taste for each genre, and it guides both what they watch and how
    they rate it."""
    random = np.random.default_rng(seed)
    catalogue = _invent_catalogue(random)
    stars, watched = _invent_opinions(random, catalogue)
    ratings = [
        (f"viewer-{viewer + 1}", catalogue[film].item, int(stars[viewer, film]))
        for viewer, film in np.argwhere(watched).tolist()
    ]
    return Films(catalogue, ratings)


def _invent_catalogue(random: np.random.Generator) -> list[Film]:
    catalogue: list[Film] = []
    for genre, (openings, endings) in _GENRES.items():
        titles = [" ".join(parts) for parts in product(openings.split("|"), endings.split("|"))]
        for title in random.choice(titles, FILMS_PER_GENRE, replace=False):
            second = [str(random.choice([*_GENRES]))] if random.random() < 0.25 else []
            tags = [*dict.fromkeys([genre, *second]), "generated"]
            catalogue.append(Film(f"film-{len(catalogue) + 1}", str(title), tags))
    return catalogue


def _invent_opinions(
    random: np.random.Generator, catalogue: list[Film]
) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Both (viewers, films): the stars each would give, and whether they have."""
    genres = np.array([[genre in film.tags for genre in _GENRES] for film in catalogue], np.float64)
    genres /= np.linalg.norm(genres, axis=1, keepdims=True)
    liking = random.normal(size=(VIEWERS, len(_GENRES))) @ genres.T
    quality, fame = random.normal(size=(2, len(catalogue)))
    generosity, appetite = random.normal(size=(2, VIEWERS, 1))
    opinion = 3 + 0.7 * liking + 0.4 * quality + 0.3 * generosity + random.normal(0, 0.5, liking.shape)
    odds = np.exp(-2.4 + 1.2 * liking + 0.6 * fame + 0.3 * quality + 0.4 * appetite)
    return opinion.round().clip(1, 5), random.random(liking.shape) < odds / (1 + odds)
