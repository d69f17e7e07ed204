"""The calls of the Python library, on frames of ratings."""

import polars as pl

import rankwise
from benchmarks.generated import generate_catalogue, generate_ratings
from benchmarks.speed.breadth.timings import Timings, median_seconds
from benchmarks.speed.measure import timed

# Users, items and ratings.
SIZES = {"small": (1_000, 1_700, 100_000), "large": (20_000, 10_000, 2_000_000)}


def timings(size: str) -> Timings:
    ratings = generate_ratings(*SIZES[size], seed=1)
    frame = pl.DataFrame({"user": ratings.entry_rows(), "item": ratings.columns, "rating": ratings.values})
    seconds, model = timed(lambda: rankwise.fit(frame, items=generate_catalogue(ratings.width)))
    yield "fit", seconds

    everyone = range(ratings.height)
    yield "recommend, to one user", median_seconds(model.recommend)
    yield "recommend, to everyone", timed(lambda: model.recommend(everyone))[0]
    yield (
        "recommend, to everyone, with a filter",
        timed(lambda: model.recommend(everyone, filter="price < 20"))[0],
    )
    yield (
        "recommend, to 1,000, with max_per",
        timed(lambda: model.recommend(range(1000), max_per={"brand": 1}))[0],
    )
    yield "predict, one pair", median_seconds(lambda n: model.predict(frame[n]))
    yield "predict, every pair of the frame", timed(lambda: model.predict(frame))[0]
    yield "neighbors of an item", median_seconds(lambda n: model.neighbors(item=n))
    yield "neighbors of a user", median_seconds(lambda n: model.neighbors(user=n))
    yield "precision", median_seconds(lambda _: model.precision())
    yield "evaluate", timed(lambda: rankwise.evaluate(frame))[0]
