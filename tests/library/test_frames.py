"""Frames as people make them, and the errors that bad ones get."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import rankwise
from rankwise.errors import RankwiseError
from tests.service import LUNCH, two_camps

RATINGS = pl.DataFrame(LUNCH, ["user", "item", "rating"], orient="row")
NUMBERED = pd.DataFrame(
    [(int(user[1:]), int(item[1:]), rating) for user, item, rating in two_camps(20, 12)],
    columns=["user", "item", "rating"],
).assign(timestamp=lambda frame: 1_700_000_000 + 3600 * np.arange(len(frame)))


@pytest.fixture(scope="module")
def lunch():
    return rankwise.fit(RATINGS, items=pl.DataFrame({"item": ["Korean", "Pizza"], "price": [5, 9]}))


def changed(column, row, value):
    return RATINGS.with_columns(RATINGS[column].cast(pl.String).scatter(row, value))


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: frame.astype({"user": float, "item": "category", "rating": "Int64"}),
        lambda frame: frame.astype({"user": "string", "item": object, "rating": np.float32}),
        lambda frame: frame.assign(user=[user if user % 2 else str(user) for user in frame["user"]]),
        lambda frame: frame.assign(timestamp=pd.to_datetime(frame["timestamp"], unit="s")),
        lambda frame: frame.assign(
            timestamp=pd.to_datetime(frame["timestamp"], unit="s", utc=True).dt.tz_convert("Asia/Tokyo")
        ),
        lambda frame: frame[::-1][["timestamp", "rating", "item", "user"]].assign(note=None),
    ],
)
def test_the_types_and_the_order_of_a_pandas_frame_change_nothing(convert):
    expected = rankwise.fit(NUMBERED).recommend(["1", "2"])
    assert len(expected)
    pd.testing.assert_frame_equal(rankwise.fit(convert(NUMBERED)).recommend(np.array([1, 2.0])), expected)


def test_a_pandas_catalogue_keeps_its_lists_objects_and_gaps():
    items = pd.DataFrame(
        {
            "item": [1, 2, 3],
            "tags": [["a", "b"], None, ["b"]],
            "embedding": list(np.eye(3, dtype=np.float32)),
            "metadata": [{"size": 1}, {"colour": "red"}, None],
            "price": [1.5, np.nan, 20],
        }
    )
    found = rankwise.fit(NUMBERED, items).recommend("new", candidates=[1, 2], fields=["size,colour,price"])
    assert dict(zip(found["item"], found["metadata"], strict=True)) == {
        "1": '{"size":1,"price":1.5}',
        "2": '{"colour":"red"}',
    }


@pytest.mark.parametrize(
    ("frame", "arguments", "named"),
    [
        (RATINGS.drop("item"), {}, "item"),
        (RATINGS.drop("user"), {}, "user"),
        (RATINGS.drop("rating"), {}, "rating"),
        (RATINGS.clear(), {}, "no rows"),
        (changed("rating", 2, "good"), {}, "row 3 .* rating 'good'"),
        (changed("rating", 2, "inf"), {}, "row 3 .* rating 'inf'"),
        (changed("user", 4, None), {}, "row 5 .* user id is empty"),
        (changed("rating", 1, "11"), {"scale": (1, 10)}, "row 2 .* outside the scale"),
        (changed("rating", 1, "0"), {"feedback": "events"}, "row 2 .* not positive"),
        (RATINGS.with_columns(type=pl.lit("stare")), {}, "'stare'"),
        (RATINGS.with_columns(type=pl.when(user="A").then(pl.lit("view"))), {}, "`feedback`"),
        (
            changed("rating", 6, "good").with_columns(type=pl.when(user="A").then(pl.lit("view"))),
            {"feedback": "ratings"},
            "row 7 ",
        ),
        (RATINGS.with_columns(type=pl.lit("view")), {"feedback": "ratings"}, "no ratings"),
        (
            RATINGS,
            {"items": pl.DataFrame({"item": ["a", None, "b"], "title": list("ABC")})},
            "row 2 of the cat",
        ),
        (RATINGS, {"rnak": 3}, "rnak"),
        (RATINGS, {"rank": 0}, "rank"),
        (NUMBERED[["user", "user", "item"]], {}, "'user'"),
    ],
)
def test_bad_input_is_refused_by_its_column_or_row(frame, arguments, named):
    with pytest.raises(RankwiseError, match=named):
        rankwise.fit(frame, **arguments)


@pytest.mark.parametrize(
    ("ask", "named"),
    [
        (lambda model: model.recommend(["A", None]), "row 2"),
        (lambda model: model.recommend("A", filter="prize < 3"), "prize"),
        (lambda model: model.recommend("A", limit=0), "limit"),
        (lambda model: model.predict(RATINGS.drop("item")), "'item'"),
        (lambda model: model.neighbors(item="Sushi"), "Sushi"),
        (lambda model: model.neighbors(user="Z"), "'Z'"),
        (lambda model: model.neighbors(), "either"),
        (lambda model: model.precision(axis="foods"), "axis"),
    ],
)
def test_a_bad_question_is_refused_by_name(lunch, ask, named):
    with pytest.raises(RankwiseError, match=named):
        ask(lunch)


def test_an_empty_question_gets_an_empty_table_of_the_same_columns(lunch):
    assert lunch.recommend([]).schema == lunch.recommend("E").schema
    assert lunch.predict(RATINGS.clear()).schema == lunch.predict(RATINGS).schema


BEFORE = """
import logging, os, sys
import app, rankwise
assert "numpy" not in sys.modules
import numba, scipy.linalg, threadpoolctl

def state():
    settings = {name: value for name, value in vars(numba.config).items() if name.isupper()}
    threads = [pool["num_threads"] for pool in threadpoolctl.threadpool_info()]
    return settings, threads, logging.root.level, logging.root.handlers[:], sys.getswitchinterval()

before = state()
"""
AFTER = """
assert state() == before
assert app.OWN
assert not {"sqlalchemy", "fastapi", "starlette", "pandas"} & sys.modules.keys()
"""


def test_the_manuals_page_runs_in_a_project_that_it_leaves_alone(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    (tmp_path / "app").mkdir()
    (tmp_path / "app/__init__.py").write_text("OWN = True")
    (tmp_path / "main.py").write_text(
        BEFORE + "".join(re.findall(r"```python\n(.*?)```", page, re.S)) + AFTER
    )
    done = subprocess.run(
        [sys.executable, "main.py"], cwd=tmp_path, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 0, done.stderr
