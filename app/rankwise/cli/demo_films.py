"""Generates the demo's film ratings. Every film, viewer and rating is invented."""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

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
