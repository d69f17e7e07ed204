"""The library gives the service's answers for the same rows."""

import pandas as pd
import polars as pl
import pytest

import rankwise
from tests.service import two_camps

START = 1_700_000_000
USERS = ["u0", "u1", "u7", "browser", "stranger"]
CATALOGUE = pl.DataFrame(
    {
        "item": [f"i{item}" for item in range(44)],
        "title": [f"{('Red', 'Blue')[item % 2]} thing {item}" for item in range(44)],
        "tags": [[("even", "odd")[item % 2]] for item in range(44)],
        "hidden": [item == 2 for item in range(44)],
        "price": [item % 7 for item in range(44)],
    }
)


def ratings():
    """With a stray, and with pairs that are rated again: earlier, later and at the same time."""
    rows = [(*row, START + 60 * (at * 37 % 997)) for at, row in enumerate(two_camps())]
    again = [
        (user, item, 6 - rating, time + at % 3 - 1) for at, (user, item, rating, time) in enumerate(rows[:60])
    ]
    rows += [*again, ("u1", "i0", 5000, START + 10**6)]
    return pl.DataFrame(rows, ["user", "item", "rating", "timestamp"], orient="row")


def events():
    """With every role, repeats, ids that come again, guests, and a user and an item that have no rating."""
    types = ["view", "purchase", "cart", "View", "purchase", "impression", "dislike", "return"]
    rows = [
        (
            user if at % 11 else None,
            item,
            1 + at % 2,
            START + 60 * at,
            types[at % 8],
            f"{user}-{at // 5}",
            None,
        )
        for at, (user, item, _) in enumerate(two_camps(seed=1))
    ]
    rows += rows[:40]
    rows += [("browser", item, 1, START + at, "view", None, "e1") for at, item in enumerate(["i4", "i4"])]
    rows += [("browser", "i41", 1, START + 9, "purchase", None, None)]
    columns = ["user", "item", "rating", "timestamp", "type", "session", "id"]
    return pl.DataFrame(rows, columns, orient="row", infer_schema_length=None)


def as_pandas(frame):
    return pd.DataFrame(frame.to_dict(as_series=False))


def about(values):
    return [pytest.approx(value, rel=1e-4) if isinstance(value, float) else value for value in values]


def column(table, name):
    return [None if pd.isna(value) else value for value in table[name]]


@pytest.mark.parametrize(
    ("parts", "feedback"),
    [([ratings], "ratings"), ([events], "events"), ([ratings, events], "ratings")],
    ids=["ratings", "events", "both"],
)
def test_a_frame_gets_the_answers_of_its_files(service, parts, feedback):
    frames = [part() for part in parts]
    for frame in frames:
        service.upload(frame.write_csv())
    service.upload(CATALOGUE.write_ndjson(), "/import/items")
    service.fit()

    rows = pl.concat(frames, how="diagonal")
    for convert, kind in ((pl.DataFrame, pl.DataFrame), (as_pandas, pd.DataFrame)):
        model = rankwise.fit(convert(rows), items=convert(CATALOGUE), feedback=feedback)

        for options in (
            {"limit": 44},
            {"limit": 5, "filter": "price < 4 AND 'odd' IN tags", "diversity": 0.3},
        ):
            table = model.recommend(USERS, **options)
            served = [
                {"user": user, **entry}
                for user in USERS
                for entry in service.get(f"/users/{user}/recommendations", **options)["items"]
            ]
            assert type(table) is kind
            for name in ("user", "item", "title", "score", "predicted_rating"):
                assert column(table, name) == about([entry[name] for entry in served])

        for axis, name in (("item", "i1"), ("item", "i43"), ("user", "u0")):
            near = service.get(f"/{axis}s/{name}/neighbors", rank=4)["neighbors"]
            assert column(model.neighbors(**{axis: name}, rank=4), axis) == [each["id"] for each in near]

        report = service.get("/precision", axis="items")
        own = model.precision(axis="items")
        assert own["recommended_rank"] == report["recommended_rank"]
        assert column(own["ranks"], "precision") == [row["precision"] for row in report["ranks"]]

        if feedback == "ratings":
            pairs = [{"user": user, "item": item} for user in USERS for item in ("i0", "i41", "nothing")]
            predicted = model.predict(convert(pl.DataFrame(pairs)))
            served = service.post("/predictions", {"pairs": pairs})["predictions"]
            for name in ("user", "item", "rating", "low", "high"):
                assert column(predicted, name) == about([entry[name] for entry in served])


@pytest.mark.parametrize("split", ["random", "time"])
def test_a_frame_of_ratings_and_events_is_graded_on_both_ratings_and_lists(split):
    rows = pl.concat([ratings(), events()], how="diagonal")
    mean = rankwise.evaluate(rows, feedback="ratings", folds=2, split=split)["mean"]
    alone = rankwise.evaluate(ratings(), folds=2, split=split)["mean"]
    assert mean["ratings"]["rmse"] == pytest.approx(alone["ratings"]["rmse"], rel=0.25)
    assert mean["ratings"]["rmse"] < mean["bias_baseline"]["rmse"]
    assert 0 < mean["lists"]["ndcg"] <= 1
