import pytest

from tests.planted import walks
from tests.service import two_camps

pytestmark = pytest.mark.parametrize("database_url", ["postgresql://not a database"])

ROWS = two_camps()
FILE = "user,item,rating\n" + "".join(f"{user},{item},{rating}\n" for user, item, rating in ROWS)


def test_a_file_is_graded_beside_the_baselines_with_no_database(rankwise):
    report = rankwise.json("evaluate", "-", "--folds", 2, stdin=FILE + FILE.splitlines()[1])
    mean, folds = report["mean"], report["folds"]
    assert (report["ratings"], report["file"]["superseded"]) == (len(ROWS), 1)
    assert mean["ratings"]["rmse"] == pytest.approx(sum(fold["ratings"]["rmse"] for fold in folds) / 2)
    assert mean["ratings"]["rmse"] < 0.7 * mean["bias_baseline"]["rmse"]
    assert mean["lists"]["ndcg"] > mean["popularity_baseline"]["ndcg"]


def test_events_are_graded_on_lists_alone(rankwise):
    table = rankwise("evaluate", "-", "--folds", 2, "--feedback", "events", stdin=FILE)
    assert all(name in table for name in ("nDCG", "Rankwise", "Popularity"))
    assert "RMSE" not in table


def test_each_fold_needs_a_rating(rankwise):
    assert "at least 5" in rankwise.refusal("evaluate", "-", stdin="user,item,rating\nann,tea,4\n")


def test_a_dated_file_can_be_graded_forward_in_time(rankwise):
    dated = "user,item,rating,timestamp\n" + "".join(",".join(map(str, row)) + "\n" for row in walks())
    options = "evaluate", "-", "--folds", 2, "--feedback", "events", "--split", "time"
    assert all(text in rankwise(*options, stdin=dated) for text in ("2 periods in time", "Trending"))
    assert "no timestamps" in rankwise.refusal(*options, stdin=FILE)
