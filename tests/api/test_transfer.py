import gzip

import pytest

from rankwise.store import imports
from rankwise.transfer import importing, rating_chunks
from tests.service import two_camps


def as_csv(rows):
    return "user,item,rating\n" + "".join(f"{user},{item},{rating}\n" for user, item, rating in rows)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("rankwise.transfer.rating_chunks.ROWS_PER_CHUNK", 100)
    monkeypatch.setattr("rankwise.transfer.rating_chunks.FILE_BYTES_PER_BUCKET", 3000)


def test_an_import_counts_every_row(service):
    report = service.upload("user,item,rating\na,x,1\na,x,2\na,y,oops\nb,x,0\n")
    assert (report["accepted"], report["superseded"], report["rejected"]) == (2, 1, 1)
    assert [error["line"] for error in report["errors"]] == [4]
    assert report["dataset_created"]
    assert service.get("/users/a/ratings")["ratings"] == [
        {"item": "x", "title": None, "rating": 2, "timestamp": None}
    ]
    assert service.get("/imports")["imports"] == [report]


@pytest.mark.usefixtures("small_chunks")
def test_the_last_of_a_pair_wins_across_chunks(service):
    rows = two_camps()
    report = service.upload(as_csv([(user, item, 0) for user, item, _ in rows] + rows))
    assert report["accepted"] == report["superseded"] == service.get()["ratings"] == len(rows)
    assert service.stored("u7") == {item: rating for user, item, rating in rows if user == "u7"}


def test_importing_a_file_twice_changes_nothing(service):
    service.upload(as_csv(two_camps()))
    service.fit()
    service.upload(as_csv(two_camps()))
    assert service.get()["up_to_date"]


def test_an_undated_file_leaves_newer_ratings_unless_told_to_overwrite(service):
    file = as_csv([("a", "x", 1), ("a", "y", 1)])
    service.upload(file)
    service.rate(("a", "x", 5))
    assert service.upload(file)["superseded"] == 1
    assert service.stored("a") == {"x": 5, "y": 1}
    service.upload(file, overwrite=True)
    assert service.stored("a") == {"x": 1, "y": 1}


def test_a_refused_file_stores_nothing_and_creates_no_dataset(service):
    service.upload("user,item,rating\n", status=422)
    service.upload("user,item,rating\na,x,good\n", status=422)
    service.upload(gzip.compress(as_csv(two_camps()).encode())[:-200], status=422)
    assert (
        "line 3" in service.upload("user,item,rating\na,x,1\na,y,oops\n", strict=True, status=422)["detail"]
    )
    assert service.upload(as_csv(two_camps()), dry_run=True)["accepted"] == len(two_camps())
    service.get(status=404)
    assert {job["status"] for job in service.get("/imports")["imports"]} == {"failed"}


@pytest.mark.usefixtures("small_chunks")
def test_a_worker_finishes_an_import_whose_process_died(service, database, monkeypatch):
    def merge_twice_then_die(*arguments, **options):
        if next(lives, None) is None:
            raise MemoryError
        return merge(*arguments, **options)

    lives, merge, rows = iter([1, 2]), rating_chunks.merge_keyed, two_camps()
    with monkeypatch.context() as patch:
        patch.setattr(rating_chunks, "merge_keyed", merge_twice_then_die)
        service.upload(as_csv(rows), status=500)
    assert 0 < service.get()["ratings"] < len(rows)
    assert service.configure(status=409, scale=[0, 9])["code"] == "import_running"
    merged_user = next(user for user, _, _ in rows if service.stored(user))
    assert service.delete(f"/users/{merged_user}", status=409)["code"] == "import_running"
    importing.resume_abandoned(database, lease_seconds=-1)
    with database.read() as connection:
        (job,) = imports.recent(connection, "shop", 10)
    assert (job.status, job.accepted, service.get()["ratings"]) == ("succeeded", len(rows), len(rows))


@pytest.mark.parametrize("file_format", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("feedback", ["ratings", "events"])
def test_export_then_import_gives_back_what_was_stored(service, file_format, feedback):
    copy = service.other("copy")
    for dataset in (service, copy):
        dataset.configure(feedback=feedback)
    service.rate(("=1+1", "007", 1 / 3), ("=1+1", "007", 2, 1000.25), (" Zoë", 'a,"b"', 4, 0))
    service.upload("user,item,rating\nNA,1e3,3\n")
    copy.upload(service.get("/export", format=file_format).content)
    assert copy.get()["ratings"] == service.get()["ratings"]
    for user in ("%3D1%2B1", "%20Zo%C3%AB", "NA"):
        assert copy.get(f"/users/{user}/ratings") == service.get(f"/users/{user}/ratings")


def test_export_can_be_limited_to_one_user(service, monkeypatch):
    monkeypatch.setattr("rankwise.store.interactions.ROWS_PER_BLOCK", 50)
    service.upload(as_csv(two_camps()))
    assert len(service.get("/export").text.splitlines()) == 1 + len(two_camps())
    assert len(service.get("/export", user="u3").text.splitlines()) == 1 + len(service.stored("u3"))
    assert service.get("/export", user="nobody").text.splitlines() == ["user,item,rating,timestamp"]
    service.other("none").get("/export", status=404)


ORDERS = "customer,product,quantity\nann,tea,2\n"


def test_feedback_is_set_only_when_the_file_is_stored(service):
    service.configure(max_rank=20)
    assert "`feedback`" in service.upload(ORDERS, status=422)["detail"]
    assert service.upload(ORDERS, feedback="events", dry_run=True)["accepted"] == 1
    service.upload(ORDERS + "bob,tea,0\n", feedback="events", strict=True, status=422)
    assert service.get()["feedback"] == "ratings"
    service.upload(ORDERS, feedback="events")
    assert (service.get()["feedback"], service.get()["max_rank"]) == ("events", 20)
    assert service.stored("ann") == {"tea": 2}


def test_events_are_not_imported_among_ratings(service):
    service.upload("user,item,rating\na,x,1\n")
    for dry_run in (True, False):
        refusal = service.upload(ORDERS, feedback="events", dry_run=dry_run, status=409)
        assert refusal["code"] == "feedback_conflict"


def test_an_import_under_way_has_no_file_that_a_kill_would_leave(service, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    seen, counted = [], rating_chunks._counted

    def watched(frames, progress):
        for frame in counted(frames, progress):
            yield frame
            seen.append(list(scratch.iterdir()))

    monkeypatch.setattr(rating_chunks, "_counted", watched)
    service.upload(gzip.compress(b"user,item,rating\na,x,1\n"))
    assert seen == [[]]


DATED = "user,item,rating,date\nA,tea,1,2020-01-02\nA,tea,2,2020-01-01\nA,jam,2,2020-01-01\n"
UNDATED = "user,item,rating\nA,tea,5\nA,jam,5\nB,tea,1\nB,tea,2\nB,ham,2\n"
PLAYS = "user,item,type,date,event_id\nA,x,play,2020-01-01,\nA,x,play,2020-01-01,\nB,x,play,2020-01-02,e\n"
MORE_PLAYS = PLAYS + "B,x,view,2020-01-03,e\nC,x,play,2020-01-01,\n"
ORDER_LINES = "order_id,customer_id,sku,title\n1,A,x,Tea\n2,B,x,Tea\n2,B,y,Jam\n"


@pytest.mark.parametrize(
    ("route", "stored", "steps"),
    [
        (
            "/import",
            "ratings",
            [(DATED, {}, 2, 2), (UNDATED, {}, 2, 2), (UNDATED, {"overwrite": True}, 4, 0)],
        ),
        ("/import", "events", [(PLAYS, {}, 3, 2), (MORE_PLAYS, {}, 4, 1)]),
        (
            "/import/items",
            "items",
            [("id,title\nx,A\nx,B\n", {}, 1, 1), (ORDER_LINES, {"item_column": "sku"}, 2, 1)],
        ),
    ],
)
def test_a_dry_run_gives_the_report_of_the_import(service, route, stored, steps):
    total = 0
    for file, options, accepted, added in steps:
        foretold = service.upload(file, route, dry_run=True, **options)
        report = service.upload(file, route, **options)
        total += added

        differing = {name for name in report if report[name] != foretold[name]}
        assert differing <= {"id", "status", "created_at", "dataset_created"}
        assert (report["accepted"], report["added"], service.get()[stored]) == (accepted, added, total)


def test_a_report_counts_the_ratings_replaced_and_a_dry_run_foretells_them(service):
    service.upload("user,item,rating\nA,tea,1\nA,cake,2\nB,tea,3\n")
    service.rate(("B", "cake", 4))
    rows = "user,item,rating\nA,tea,5\nA,cake,2\nB,cake,5\nC,tea,5\nA,soup,5\n"
    assert service.upload(rows, dry_run=True)["replaced"] == 1
    assert service.upload(rows, dry_run=True, overwrite=True)["replaced"] == 2
    assert service.upload("user,item,rating\nZ,jam,1\n", dry_run=True)["replaced"] == 0
    assert service.stored("A") == {"tea": 1, "cake": 2}
    assert service.upload(rows)["replaced"] == service.get("/imports")["imports"][0]["replaced"] == 1
