import sys
from pathlib import Path

from tests.databases import on_sqlite
from tests.service import LUNCH, camp, listed

pytestmark = on_sqlite


def test_json_is_the_answer_of_the_api(rankwise, camps):
    group = {"users": ["u0", "u1"], "strategy": "least_misery", "candidates": ["i1", "i2"]}
    answers = {
        "predict shop u0 -n 3": camps.get("/users/u0/predictions", limit=3),
        "predict shop u0 i1 i2": camps.get("/users/u0/predictions", item=["i1", "i2"]),
        "recommend shop u0 --explain --tag third1 --exclude i4": camps.get(
            "/users/u0/recommendations", explain=True, tag="third1", exclude="i4"
        ),
        "recommend shop u0 --include-rated --without-tag third0 --rank-by rating": camps.get(
            "/users/u0/recommendations", include_rated=True, without_tag="third0", rank_by="rating"
        ),
        "recommend shop u0 u1 --strategy least_misery --candidate i1 --candidate i2": camps.post(
            "/recommendations", group
        ),
        "recommend shop --rated i1=5 --rated i3": camps.post(
            "/recommendations", {"ratings": [{"item": "i1", "rating": 5}, {"item": "i3"}]}
        ),
        "trending shop --filter title<>'' --boost 1=1=3": camps.get(
            "/trending", filter="title<>''", boost='{"when": "1=1", "by": 3}'
        ),
        "related shop i1 --kind next --max-per tags=2": camps.get(
            "/items/i1/related", kind="next", max_per='{"tags": 2}'
        ),
        "trending shop --user u0 --no-include-rated": camps.get("/trending", user="u0", include_rated=False),
        "related shop i1 --candidate new --candidate i2 --keep": camps.get(
            "/items/i1/related", candidates=["new", "i2"], keep=True
        ),
        "again shop u0 --diversity 0.5 --fields price": camps.get(
            "/users/u0/again", diversity=0.5, fields="price"
        ),
        "neighbors shop --user u0 --rank 3": camps.get("/users/u0/neighbors", rank=3),
        "neighbors shop --item i0 --tag third2": camps.get("/items/i0/neighbors", tag="third2"),
        "precision shop --axis items --ranks 2,5": camps.get("/precision", axis="items", ranks="2,5"),
    }
    for command, answer in answers.items():
        assert rankwise.json(*command.split()) == answer, command
    assert {camp(item) for item in listed(answers["recommend shop --rated i1=5 --rated i3"])[:5]} == {1}


def test_lists_and_their_export_take_a_scenario_and_log_nothing(rankwise, camps):
    camps.save_scenario("home", limit=2, tag=["third1"], explain=True)
    for command in ("recommend shop u0", "again shop u0", "trending shop", "related shop i0"):
        answer = rankwise.json(*command.split(), "--scenario", "home")
        assert [int(item[1:]) % 3 for item in listed(answer)] == [1, 1], command
        assert ("because" in answer["items"][0]) == ("u0" in command)
    assert "Variant: default." in rankwise("recommend", "shop", "u0", "--scenario", "home")
    exported = rankwise("export", "shop", "-", "--what", "recommendations", "--scenario", "home")
    assert exported == camps.get("/export/recommendations", scenario="home").text
    assert "no scenario 'other'" in rankwise.refusal("trending", "shop", "--scenario", "other")
    assert camps.get("/scenarios/home/stats")["variants"][0]["lists"] == 0


def test_a_shared_list_takes_the_variant_of_the_user_named(rankwise, camps):
    camps.save_scenario("home", variants={name: {"share": 0.1} for name in "abcdefghij"})
    for user in ("u0", "u1", "u2"):
        variant = camps.get(f"/users/{user}/recommendations", scenario="home")["variant"]
        for command in ("trending shop", "related shop i0"):
            assert rankwise.json(*command.split(), "--scenario", "home", "--user", user)["variant"] == variant


def test_predictions_are_a_table(rankwise, lunch):
    header, _, *rows = rankwise.rows("predict", "shop", "E")
    assert header == ["Item", "Rating", "Basis"]
    assert sorted(rows) == [["Hamburger", "6.26", "model"], ["Korean", "4.32", "model"]]


def test_a_group_sees_each_members_rating(rankwise, lunch):
    header, _, row, _ = rankwise.rows("recommend", "shop", "A", "E", "--candidate", "Korean")
    assert header == ["Item", "Rating", "A", "E"]
    assert row == ["Korean", "6.66", "*9.00", "4.32"]


def test_a_stranger_is_told_that_the_list_is_not_personal(rankwise, lunch):
    assert "Not personal" in rankwise("recommend", "shop", "stranger")


def test_precision_marks_the_recommended_rank(rankwise, lunch):
    rank = lunch.get("/precision", target=1)["recommended_rank"]
    rows = rankwise.rows("precision", "shop", "--target", 1)
    (marked,) = (row for row in rows if row[0] == f"*{rank}")
    assert marked[1] == "100.0%"
    assert rankwise("precision", "shop").startswith(lunch.get("/precision")["advice"][:40])


def test_precision_is_plotted(rankwise, lunch):
    assert rankwise.json("precision", "shop", "--plot", "kept.png") == lunch.get("/precision")
    assert Path("kept.png").read_bytes().startswith(b"\x89PNG")
    assert ".png" in rankwise.refusal("precision", "shop", "--plot", "kept.doc")


def test_without_matplotlib_a_plot_says_what_to_install(rankwise, lunch, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert "rankwise[plot]" in rankwise.refusal("precision", "shop", "--plot", "kept.png")


def test_ids_and_titles_stay_text(rankwise, service):
    service.load([*LUNCH, ("[/b]", "[red]:pizza:", 9)])
    service.post("/items", {"item": "[red]:pizza:", "title": "[/]\x1b[2J\x9b\u202e\nCafé"})
    table = rankwise("recommend", "shop", "[/b]", "A")
    assert all(text in table for text in ("[/b]", "[red]:pizza:", r"[/]\x1b[2J\x9b\u202e\nCafé"))
    assert rankwise("recommend", "shop", "A", "--json").isascii()


def test_a_dataset_with_no_model_says_what_to_run(rankwise, service):
    service.rate(*LUNCH)
    for command in ("predict shop E", "recommend shop E", "neighbors shop --user E", "precision shop"):
        assert "`rankwise fit shop`" in rankwise.refusal(*command.split())


def test_a_mistake_is_one_line_that_names_it(rankwise, lunch):
    mistakes = {
        "predict nowhere E": "no dataset 'nowhere'",
        "predict shop": "USER",
        "predict shop ..": "USER: an id",
        "predict shop E --limit 0": "--limit",
        "predict shop E --colour": "--colour",
        "recommend shop E --rank-by luck": "--rank-by",
        "recommend shop --rated Pizza=lots": "--rated",
        "neighbors shop": "--user or --item",
        "neighbors shop --user nobody": "nobody",
        "neighbors shop --user E --tag hot": "Filters",
        "precision shop --target 2": "--target",
        "precision shop --plot absent/kept.png": "absent/kept.png: No such file",
    }
    for command, named in mistakes.items():
        assert named in rankwise.refusal(*command.split()), command


def test_null_makes_a_setting_automatic_again(rankwise, lunch):
    rankwise("fit", "shop", "--max-rank", 2)
    rankwise("fit", "shop", "--max-rank", "null")
    assert (lunch.get()["max_rank"], lunch.get()["model"]["max_rank"]) == (None, 4)
