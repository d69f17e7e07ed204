"""Generated sites whose structure is known, so that a test can say what a sensible list holds.

Items belong to genres. Each user mostly keeps to one genre, and often goes on from an item to its sequel. An
item is named by its genre and its place in that genre's popularity, so `tea-0` is a best-seller.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

GENRES = ("tea", "garden", "romance", "horror", "toys", "tools")
MINUTE = 60
DAY = 86_400
DAYS = 60
START = 1_700_000_000
NOW = START + (DAYS + 1) * DAY
LOYALTY = 0.85
SEQUEL_SHARE = 0.3
VISITS = 5


class Row(NamedTuple):
    """A rating, if `kind` is a number, or else an event of that type. A guest has a session and no user."""

    user: str | None
    item: str
    kind: str | int
    time: int | None = None
    session: str | None = None


@dataclass(frozen=True)
class Site:
    """`feedback` is ratings, events (purchases and views), both (ratings and views), or views."""

    feedback: str
    size: str = "small"

    def __str__(self):
        return f"{self.feedback}-{self.size}"

    @property
    def users(self):
        return {"small": 180, "larger": 600}[self.size]

    @property
    def genre_size(self):
        return {"small": 20, "larger": 40}[self.size]

    @property
    def has_ratings(self):
        return self.feedback in ("ratings", "both")

    @property
    def like(self):
        """The `kind` of a row that speaks for its item."""
        return {"events": "purchase", "views": "view"}.get(self.feedback, 5)

    @property
    def dislike(self):
        return 1 if self.has_ratings else "dislike"

    @property
    def catalogue(self):
        return [described(f"{genre}-{place}") for genre in GENRES for place in range(self.genre_size)]

    @property
    def items(self):
        return [entry["item"] for entry in self.catalogue]

    def fans(self, genre):
        return [f"u{user}" for user in range(GENRES.index(genre), self.users, len(GENRES))]

    @cached_property
    def rows(self):
        """The log, which ends shortly before NOW."""
        random = np.random.default_rng(0)
        rows = [row for user in range(self.users) for row in self._rows_of(user, random)]
        return sorted(rows, key=lambda row: row.time)

    def _rows_of(self, user, random):
        name = f"u{user}"
        own_genre = GENRES[user % len(GENRES)]
        taken = []
        for time in np.sort(random.integers(START, START + DAYS * DAY, VISITS)).tolist():
            if self.feedback in ("events", "both"):
                yield Row(name, self._draw(own_genre, taken, random), "view", time - MINUTE)
            for _ in range(random.integers(1, 3)):
                item = self._draw(own_genre, taken, random)
                taken.append(item)
                stars = random.integers(4, 6) if genre_of(item) == own_genre else random.integers(1, 4)
                yield Row(name, item, int(stars) if self.has_ratings else self.like, time)

    def _draw(self, own_genre, taken, random):
        """An item that the user has not had."""
        while True:
            genre = own_genre if random.random() < LOYALTY else random.choice(GENRES)
            place = int((self.genre_size + 1) ** random.random()) - 1
            if taken and genre == genre_of(taken[-1]) and random.random() < SEQUEL_SHARE:
                place = (int(taken[-1].split("-")[1]) + 1) % self.genre_size
            if f"{genre}-{place}" not in taken:
                return f"{genre}-{place}"


SITES = [Site(feedback, size) for size in ("small", "larger") for feedback in ("ratings", "events", "both")]
SMALL_SITES = SITES[:3]
SHOP = Site("events")
LARGER_SHOP = Site("events", "larger")
SITE_OF_VIEWS = Site("views")


def genre_of(item):
    return item.split("-")[0]


def described(item):
    """An item's entry in the catalogue."""
    return {"item": item, "title": item.replace("-", " no. "), "tags": [genre_of(item)]}
