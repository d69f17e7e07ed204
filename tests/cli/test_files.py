import csv
import errno
import io
import os
import subprocess
from pathlib import Path

import pytest

from rankwise.transfer import exporting
from tests.databases import on_sqlite
from tests.processes import RANKWISE
from tests.service import LUNCH

pytestmark = on_sqlite

RATINGS = "user,item,rating\nann,tea,4\nann,cake,9\nbob,tea,oops\n"


def table(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_an_import_reports_as_the_api_does(rankwise, service):
    Path("ratings.csv").write_text(RATINGS)
    assert rankwise.json("import", "shop", "ratings.csv", "--dry-run") == service.upload(
        RATINGS, dry_run=True
    )
    service.get(status=404)
    assert rankwise.json("import", "shop", "ratings.csv") == service.get("/imports")["imports"][0]
    assert service.stored("ann") == {"tea": 4, "cake": 9}


def test_a_first_import_names_its_bad_rows_and_the_next_step(rankwise, monkeypatch):
    monkeypatch.setenv("RANKWISE_DATABASE_URL", "sqlite:///new.db")
    summary = rankwise("import", "shop", "-", stdin=RATINGS)
    assert summary.startswith("Stored 2 ratings in the new dataset 'shop'.")
    assert all(part in summary for part in ("1 rejected", "line 4:", "4 to 9", "rankwise fit shop"))


def test_options_override_the_reading(rankwise, service):
    options = "--header false --delimiter pipe --user-column 3 --item-column 2 --rating-column 1"
    codes = "--missing-values 0 --missing-values 99"
    rankwise("import", "shop", "-", *options.split(), *codes.split(), stdin="5|tea|a\n0|jam|a\n99|ham|a\n")
    assert service.stored("a") == {"tea": 5}


def test_undated_rows_replace_dated_ratings_only_with_overwrite(rankwise, service):
    service.rate(("ann", "tea", 1))
    rankwise("import", "shop", "-", stdin=RATINGS)
    assert service.stored("ann")["tea"] == 1
    rankwise("import", "shop", "-", "--overwrite", stdin=RATINGS)
    assert service.stored("ann")["tea"] == 4


def test_events_are_imported_as_events(rankwise, service):
    outcome = rankwise.json("import", "shop", "-", "--feedback", "events", stdin="user,item\nann,tea\n")
    assert outcome["dataset_created"]
    assert (service.get()["feedback"], service.stored("ann")) == ("events", {"tea": 1})


def test_a_scale_lasts_only_if_the_import_is_stored(rankwise, service):
    command = ("import", "shop", "-", "--scale", 1, 5, "--rating-column", "rating")
    assert rankwise.json(*command, "--dry-run", stdin=RATINGS)["rejected"] == 2
    assert "Nothing was stored" in rankwise.refusal(*command, "--strict", stdin=RATINGS)
    service.get(status=404)
    service.configure(scale=[0, 10])
    rankwise.refusal(*command, "--strict", stdin=RATINGS)
    assert service.get()["scale"] == [0, 10]
    rankwise(*command, stdin=RATINGS)
    assert (service.get()["scale"], service.stored("ann")) == ([1, 5], {"tea": 4})


def test_one_persons_export_is_stored_under_their_name(rankwise, service):
    rankwise("import", "shop", "-", "--user", "ann", stdin="Title,Rating\ntea,4\n")
    assert service.stored("ann") == {"tea": 4}


def test_a_catalogue_may_hide_what_it_lacks(rankwise, service):
    service.rate(*LUNCH)
    summary = rankwise(
        "import", "shop", "-", "--items", "--hide-missing", stdin="item,title\nPizza,Luigi's\n"
    )
    assert "3 hidden" in summary
    assert [(item["item"], item["title"]) for item in service.get("/items")["items"]] == [
        ("Pizza", "Luigi's")
    ]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl", "out.parquet"])
def test_an_export_imports_back(rankwise, service, name):
    service.rate(*LUNCH)
    assert rankwise.json("export", "shop", name)["bytes"] == Path(name).stat().st_size
    assert rankwise.json("import", "copy", name)["read_as"]["format"] == Path(name).suffix[1:]
    assert sorted(rankwise("export", "copy", "-").split()) == sorted(service.get("/export").text.split())


def test_each_export_is_that_of_the_api(rankwise, lunch):
    exports = {
        "--user E": lunch.get("/export", user="E"),
        "--what items --format jsonl": lunch.get("/export/items", format="jsonl"),
        "--what vectors --axis items --rank 2": lunch.get("/export/vectors", axis="items", rank=2),
        "--what recommendations --limit 1": lunch.get("/export/recommendations", limit=1),
    }
    for options, reply in exports.items():
        assert rankwise("export", "shop", "-", *options.split()).splitlines() == reply.text.splitlines()
    assert [row["item"] for row in table(exports["--user E"].text)] == ["Pizza", "Chinese"]


def test_a_failed_export_leaves_what_was_there(rankwise, monkeypatch):
    def disk_fills(*_, **__):
        yield b"half"
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("out.csv").write_text("precious")
    assert "no dataset" in rankwise.refusal("export", "shop", "out.csv")
    monkeypatch.setattr(exporting, "export_interactions", disk_fills)
    for name in ("out.csv", "new.csv"):
        assert "No space left" in rankwise.refusal("export", "shop", name)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"out.csv": "precious"}


def test_a_mistake_about_a_file_is_one_line(rankwise, service):
    service.rate(*LUNCH)
    mistakes = {
        "import shop absent.csv": "absent.csv: No such file",
        "import shop .": "Is a directory",
        "import shop - --encoding morse": "--encoding",
        "import shop - --hide-missing": "--hide-missing: does not apply",
        "import shop - --items --layout wide": "--layout: does not apply",
        "import shop - --scale 5 1": "low below high",
        "export shop absent/out.csv": "absent/out.csv: No such file",
        "export shop out.xlsx": "--format",
        "export shop out.csv --rank 2": "--what vectors",
        "export shop out.csv --what vectors": "rankwise fit shop",
        "export shop - --json": "--format jsonl",
    }
    for command, named in mistakes.items():
        assert named in rankwise.refusal(*command.split()), command


def test_a_file_that_is_no_database_is_one_line(rankwise, monkeypatch):
    Path("ratings.csv").write_text(RATINGS)
    monkeypatch.setenv("RANKWISE_DATABASE_URL", "sqlite:///ratings.csv")
    assert "not a database" in rankwise.refusal("export", "shop", "-")


def test_a_closed_pipe_ends_an_export_quietly(service, processes):
    service.rate(*LUNCH)
    reader, writer = os.pipe()
    os.close(reader)
    command = [RANKWISE, "export", "shop", "-"]
    buffered = processes.environment | {"PYTHONUNBUFFERED": ""}
    ended = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, env=buffered)
    os.close(writer)
    assert (ended.returncode, ended.stderr) == (1, b"")


def test_typed_events_go_in_and_out(rankwise, service):
    log = "user,item,kind,plays\nann,tea,scroll,2\n"
    options = "--feedback", "events", "--type-column", "kind", "--event-types", "scroll=view"
    assert "1 scroll (as view)" in rankwise("import", "shop", "-", *options, stdin=log)
    rankwise("import", "shop", "-", *options, "--undated", "add", stdin=log)
    assert '"ann","tea",4.0,,"scroll"' in rankwise("export", "shop", "-", "--what", "events", "--user", "ann")


def test_where_chooses_the_rows_and_the_unread_columns_are_named(rankwise, service):
    rows = "user,item,rating,shop\nann,tea,4,north\nann,jam,2,south\n"
    summary = rankwise("import", "shop", "-", "--where", "shop = 'north'", stdin=rows)
    assert "Unread   shop" in summary
    assert "1 skipped" in summary
    assert service.stored("ann") == {"tea": 4}


def test_events_after_a_catalogue_make_a_dataset_of_events_and_old_ones_are_counted(rankwise, service):
    rankwise("import", "shop", "-", "--items", stdin="item,title\ntea,Tea\n")
    service.configure(retain_days=30)
    log = "user,item,event,date\nann,tea,view,2020-05-01\n"
    assert "1 expired" in rankwise("import", "shop", "-", "--purge", stdin=log)
    assert service.get()["feedback"] == "events"
