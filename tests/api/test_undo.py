import itertools
import time
from io import BytesIO

import pytest
from sqlalchemy import func, select, update

from rankwise.dataset_settings import DatasetSettings
from rankwise.store import restoring, schema
from rankwise.store.replaced import KEPT
from rankwise.store.sweep import sweep
from rankwise.timestamps import DAY
from rankwise.transfer.files.options import ReadOptions
from rankwise.transfer.importing import ImportRules, import_file, resume_abandoned
from tests.service import listed

RATINGS = "user,item,rating\n"
EVENTS = "user,item,type,weight,timestamp,session,event_id\n"
NOW = int(time.time())


def undo(service, job, status=200):
    return service.delete(f"/imports/{job['id']}", status=status)


def snapshot(service):
    counts = {name: service.get()[name] for name in ("users", "items", "ratings", "events")}
    return counts, [service.get(f"/export{part}").text for part in ("", "/events", "/items")]


def kept_rows(service):
    with service.database.read() as connection:
        return sum(connection.scalar(select(func.count()).select_from(table)) for table in KEPT.values())


@pytest.fixture
def rated(service):
    service.upload(RATINGS + "a,x,1\na,y,2\nb,x,3\n")
    return service


def test_ratings_are_as_before_and_a_fit_is_due(rated):
    rated.configure(fit_every_hours=24)
    rated.fit()
    before = snapshot(rated)
    job = rated.upload(RATINGS + "a,x,5\na,y,2\nb,z,4\nc,x,4\n")

    undone = undo(rated, job)

    assert (undone["status"], undone["removed"], undone["restored"]) == ("undone", 3, 1)
    assert snapshot(rated) == before
    assert rated.get()["next_fit_at"] <= time.strftime("%Y-%m-%dT%H:%M:%S~", time.gmtime())
    assert undo(rated, job) == undone


def test_events_are_as_before(service):
    service.send(("a", "x", "buy", 1, NOW - 9, "s", "e1"), ("a", "y", None, 1, NOW - 8))
    service.upload(EVENTS + "a,x,play,40,,,\n")
    before = snapshot(service)
    rows = f"a,z,buy,2,{NOW},s,e1\na,y,buy,1,{NOW - 8},s,\na,x,play,2,,,\n,z,view,1,{NOW},guest,\n"

    undone = undo(service, service.upload(EVENTS + rows, undated="add"))

    assert (undone["removed"], undone["restored"]) == (4, 3)
    assert snapshot(service) == before


def test_a_catalogue_is_as_before_but_an_item_in_use_stays(rated):
    rated.post("/items", [{"item": "x", "title": "Tea", "embedding": [1, 2]}, {"item": "y", "tags": ["t"]}])
    before = snapshot(rated)
    feed = "item,title,price\nx,,3\nnew,New,4\n"
    undo(rated, rated.upload(feed, "/import/items", hide_missing=True))
    assert snapshot(rated) == before

    job = rated.upload(feed, "/import/items")
    rated.rate(("b", "new", 2))
    undo(rated, job)
    assert rated.get("/items/new")["title"] is None
    assert rated.stored("b") == {"x": 3, "new": 2}


def test_what_was_written_since_stays(rated):
    job = rated.upload(RATINGS + "a,x,5\na,y,5\nb,x,5\nc,z,5\n")
    rated.rate(("a", "x", 4), ("d", "z", 1))
    rated.delete("/users/a/ratings/y")
    undo(rated, job)
    assert [rated.stored(user) for user in "abd"] == [{"x": 4}, {"x": 3}, {"z": 1}]


@pytest.mark.parametrize(
    ("path", "header", "row", "read"),
    [
        ("/import", RATINGS, "a,x,{}\n", lambda shop: shop.stored("a")["x"]),
        ("/import", EVENTS, "a,x,buy,{0},170000000{0},s,e1\n", lambda shop: shop.events("a", "weight")[0][0]),
        ("/import/items", "item,title\n", "x,{}\n", lambda shop: int(shop.get("/items/x")["title"])),
    ],
    ids=["ratings", "events", "items"],
)
def test_imports_are_undone_in_any_order(service, path, header, row, read):
    values = [2, 2, 3]  # The second file repeats the first.
    for number, order in enumerate(itertools.permutations(range(3))):
        shop = service.other(f"shop{number}")
        shop.configure(feedback="events" if header == EVENTS else "ratings")
        _, *jobs = (shop.upload(header + row.format(value), path) for value in [1, *values])
        standing = dict(enumerate(values))
        for position in order:
            undo(shop, jobs[position])
            del standing[position]
            assert read(shop) == [1, *standing.values()][-1], order


def test_an_event_that_a_request_has_sent_too_stays(service):
    job = service.upload(EVENTS + f"a,x,buy,1,{NOW},s,\na,y,buy,1,{NOW},s,\n", feedback="events")
    service.send(("a", "x", "buy", 1, NOW, "s"))
    undo(service, job)
    assert service.events("a", "item") == [("x",)]


def test_nothing_erased_is_kept_or_comes_back(rated):
    rated.post("/items", {"item": "x", "title": "Tea"})
    jobs = [rated.upload(RATINGS + "a,y,5\nb,x,5\n"), rated.upload("item,title\nx,Mug\n", "/import/items")]
    assert kept_rows(rated) == 3
    rated.delete("/users/a")
    assert kept_rows(rated) == 2
    rated.delete("/items/x", purge=True)
    assert kept_rows(rated) == 0

    before = snapshot(rated)
    for job in jobs:
        undo(rated, job)
    assert snapshot(rated) == before


@pytest.mark.parametrize("swept", [False, True])
def test_an_expired_event_does_not_come_back(service, swept):
    service.send(("a", "x", "buy", 1, NOW - 90 * 86_400, "s", "e1"), ("a", "y", "buy", 1, NOW))
    job = service.upload(EVENTS + f"a,x,buy,1,{NOW},s,e1\n")
    service.configure(retain_days=30)
    if swept:
        sweep(service.database)
        service.configure(retain_days=None)
    undo(service, job)
    assert service.events("a", "item") == [("y",)]


@pytest.mark.parametrize(("event_id", "route"), [("e1", "/users/a/events/e1"), (None, "/users/a/ratings/x")])
def test_an_event_that_was_sent_again_and_deleted_does_not_come_back(service, event_id, route):
    event = ("a", "x", "buy", 1, NOW - 9, None, event_id)
    service.send(event, ("a", "y", "buy", 1, NOW - 9))
    job = service.upload(EVENTS + f"b,z,buy,1,{NOW - 9},,\n", replace_from=NOW - 60, replace_to=NOW)
    service.send(event)
    service.delete(route)

    undo(service, job)

    assert service.events("a", "item") == [("y",)]


def test_the_feedback_that_imports_set_goes_with_the_last_of_them(service):
    first = service.upload(RATINGS + "a,x,1\nb,y,1\n", feedback="events")
    second = service.upload(RATINGS + "c,x,1\n")
    service.fit()
    undo(service, first)
    assert service.get()["feedback"] == "events"
    undo(service, second)
    assert service.get()["feedback"] == "ratings"

    service.send(("a", "x", "view"))  # The first rows decide again.
    assert service.get()["feedback"] == "events"


@pytest.mark.parametrize(
    ("since", "scale"),
    [
        (lambda service: None, [1, 5]),
        (lambda service: service.configure(scale=[0, 20]), [0, 20]),
        (lambda service: service.rate(("d", "x", 8)), [1, 10]),
    ],
)
def test_the_scale_is_as_before_unless_it_was_set_or_needed_since(rated, since, scale):
    rated.configure(scale=[1, 5])
    jobs = []
    for top in (9, 10):
        rules = ImportRules(settings=DatasetSettings(scale=(1, top)))  # as the command line can
        file = BytesIO(f"{RATINGS}c,x,{top}\n".encode())
        jobs.append(import_file(rated.database, "shop", file, ReadOptions(), rules))
    since(rated)

    for job in jobs:
        undo(rated, {"id": job.id})

    assert rated.get()["scale"] == scale


def test_the_live_counts_follow_at_once(service, replica):
    service.send(*((f"u{n}", "tea", "buy", 1, NOW - n) for n in range(5)), ("u0", "mug", "buy", 1, NOW))
    service.fit()
    job = service.upload(EVENTS + "".join(f"v{n},mug,buy,1,{NOW},,\n" for n in range(20)))
    assert listed(replica.get("/popular")) == ["mug", "tea"]
    undo(service, job)
    assert listed(replica.get("/popular")) == ["tea", "mug"]


def test_a_worker_finishes_an_undo_that_was_cut_short(rated, monkeypatch):
    before = snapshot(rated)
    job = rated.upload(RATINGS + "a,x,5\nb,x,5\nc,z,5\n")
    monkeypatch.setattr("rankwise.store.user_runs.ROWS_PER_RUN", 1)
    steps = [restoring.restore_interactions]
    with monkeypatch.context() as patch:
        patch.setattr(restoring, "restore_interactions", lambda *arguments: steps.pop()(*arguments))
        undo(rated, job, status=500)
    assert (rated.stored("a")["x"], rated.stored("b")["x"]) == (1, 5)
    assert rated.upload(RATINGS + "a,x,4\n", status=409)["code"] == "import_running"

    resume_abandoned(rated.database, lease_seconds=-1)

    assert snapshot(rated) == before
    assert rated.get("/imports")["imports"][1]["removed"] == 3


def test_what_is_kept_is_swept_after_seven_days(rated):
    job = rated.upload(RATINGS + "a,x,5\n")
    for days, left in ((6, 1), (2, 0)):
        with rated.database.write() as connection:
            connection.execute(
                update(schema.imports).values(created_at=schema.imports.c.created_at - days * DAY)
            )
        sweep(rated.database)
        assert kept_rows(rated) == left
    assert undo(rated, job, status=409)["code"] == "cannot_undo"


def test_refusals(rated):
    job = rated.upload(RATINGS + "a,x,5\n")
    rated.configure(scale=[2, 5])
    assert undo(rated, job, status=409)["code"] == "scale_conflict"
    assert undo(rated.other("another"), job, status=404)["code"] == "import_not_found"
    rated.upload(RATINGS + "a,x,5\nb,x,bad\n", strict=True, status=422)
    assert undo(rated, rated.get("/imports")["imports"][0], status=409)["code"] == "cannot_undo"
