"""Seeded ratings shaped like a film site's, and events shaped like a shop's: skewed popularity and activity,
and tastes behind both."""

import numpy as np
import polars as pl

from rankwise.data.interactions import Interactions
from rankwise.linalg.sparse import SparseRows
from rankwise.timestamps import DAY, SECOND

TASTES = 48
USERS_PER_BATCH = 2_000
MIN_RATINGS = 20
FIRST_SECOND, SPAN_SECONDS = 1_600_000_000, 100_000_000
DEPARTMENTS = 200
EVENTS_PER_SESSION = 5
SHOP_DAYS = 90


def generate_ratings(
    users: int = 70_000, items: int = 10_700, ratings: int = 10_000_000, seed: int = 0
) -> SparseRows:
    """About `ratings` half-star ratings. Taste decides both what a user rates and how they rate it."""
    random = np.random.default_rng(seed)
    strengths = np.arange(1, TASTES + 1) ** -0.5
    traits = (random.standard_normal((TASTES, items)) * strengths[:, None]).astype(np.float32)
    traits /= np.linalg.norm(strengths)
    log_popularity = (-1.6 * np.log(random.permutation(items) + items / 100)).astype(np.float32)
    quality = random.normal(0, 0.4, items)
    activity = random.lognormal(0, 1.2, users)
    counts = MIN_RATINGS + np.round(activity / activity.sum() * max(ratings - MIN_RATINGS * users, 0))
    counts = np.minimum(counts, items).astype(np.int64)

    columns, values = [], []
    for first in range(0, users, USERS_PER_BATCH):
        batch = counts[first : first + USERS_PER_BATCH]
        affinities = random.standard_normal((len(batch), TASTES), np.float32) @ traits
        # The first to arrive in a race of exponential clocks are a weighted sample without replacement.
        clocks = random.standard_exponential(affinities.shape, np.float32)
        clocks *= np.exp(-log_popularity - 1.2 * affinities)
        for count, affinity, clock in zip(batch, affinities, clocks, strict=True):
            rated = np.sort(np.argpartition(clock, count - 1)[:count])
            opinion = random.normal(3.2, 0.4) + quality[rated] + 0.5 * affinity[rated]
            columns.append(rated.astype(np.int32))
            values.append(np.clip(np.round(2 * random.normal(opinion, 0.7)) / 2, 0.5, 5).astype(np.float32))
    return SparseRows(np.append(0, np.cumsum(counts)), np.concatenate(columns), np.concatenate(values), items)


def with_dates(ratings: SparseRows, seed: int = 0) -> Interactions:
    """The ratings, dated. Each user is active for a stretch of three years, and tends to take hits first."""
    random, users = np.random.default_rng(seed), ratings.entry_rows()
    begins = random.random(ratings.height)
    lengths = (1 - begins) * random.random(ratings.height)
    obscurity = np.argsort(np.argsort(-ratings.column_counts())) / ratings.width
    progress = 0.3 * obscurity[ratings.columns] + 0.7 * random.random(len(users))
    seconds = FIRST_SECOND + (SPAN_SECONDS * (begins[users] + lengths[users] * progress)).astype(np.int64)
    return Interactions(ratings.starts, ratings.columns, ratings.values, ratings.width, seconds * SECOND)


def generate_events(
    users: int, items: int, events: int, until: int = FIRST_SECOND, seed: int = 0
) -> pl.DataFrame:
    """The views, carts and purchases of the SHOP_DAYS before the second `until`, oldest first.

    A session stays in one department, which is usually its user's favourite. Nothing here is as large as
    users times items, so the catalogue may be very large.
    """
    random = np.random.default_rng(seed)
    sessions = events // EVENTS_PER_SESSION
    activity = random.lognormal(0, 1, users)
    visitors = random.choice(users, sessions, p=activity / activity.sum())
    strays = random.random(sessions) < 0.3
    departments = np.where(strays, random.integers(0, DEPARTMENTS, sessions), visitors % DEPARTMENTS)
    starts = until - 3600 - random.integers(0, SHOP_DAYS * DAY // SECOND, sessions)

    session = random.integers(0, sessions, events)
    rank_in_department = (random.random(events) ** 3 * (items // DEPARTMENTS)).astype(np.int64)
    columns = {
        "user": visitors[session],
        "item": rank_in_department * DEPARTMENTS + departments[session],
        "type": random.choice(["view", "cart", "purchase"], events, p=[0.7, 0.1, 0.2]),
        "timestamp": starts[session] + random.integers(0, 1800, events),
        "session": session,
    }
    return pl.DataFrame(columns).sort("timestamp", maintain_order=True)


def generate_catalogue(items: int) -> pl.DataFrame:
    """A title, two tags, a brand and a price for each item."""
    return pl.DataFrame({"item": range(items)}).with_columns(
        title=pl.format("Item {}", "item"),
        tags=pl.format("t{}|u{}", pl.col("item") % 20, pl.col("item") % 7),
        brand=pl.format("b{}", pl.col("item") % 50),
        price=pl.col("item") * 37 % 100,
    )
