"""What a dataset's settings make of the first rows, and of a file's old events."""

import pytest

from rankwise import timestamps
from rankwise.store.retention import sweep_expired
from tests.service import camp, two_camps

PURCHASES = [(user, item, "purchase") for user, item, rating in two_camps(20, 20) if rating > 3]
FIRST_WRITES = {
    "catalogue": lambda shop: shop.post("/items", {"item": "i0", "title": "Tea"}),
    "catalogue file": lambda shop: shop.upload("item,title\ni0,Tea\n", "/import/items"),
    "scenario": lambda shop: shop.save_scenario("home", limit=3),
    "setting": lambda shop: shop.configure(event_types={"scroll": "view"}),
}


def send(shop):
    shop.track(PURCHASES)


def upload(shop):
    shop.upload("user,item,type\n" + "\n".join(map(",".join, PURCHASES)))


@pytest.mark.parametrize("write_events", [send, upload])
def test_events_that_follow_any_other_first_write_get_a_model(service, write_events):
    for name, first_write in FIRST_WRITES.items():
        shop = service.other(name)
        first_write(shop)
        write_events(shop)
        assert shop.get()["feedback"] == "events", name
    shop.fit()
    assert camp(shop.recommended("u0")[0]) == 0


@pytest.mark.parametrize("write_events", [send, upload])
def test_a_dataset_that_is_meant_for_ratings_stays_so(service, write_events):
    signs = {
        "feedback": lambda films: films.configure(feedback="ratings"),
        "scale": lambda films: films.configure(scale=[1, 5]),
        "rating": lambda films: films.rate(("u0", "i0", 4)),
    }
    for name, sign in signs.items():
        films = service.other(name)
        films.post("/items", {"item": "i0"})
        sign(films)
        films.configure(max_rank=8)
        write_events(films)
        assert films.get()["feedback"] == "ratings", name


def test_refused_events_and_a_dry_run_decide_nothing(service):
    service.post("/items", {"item": "i0"})
    service.send(("u0", "i0", "unheard-of"), status=422)
    service.upload("user,item,type\nu0,i0,view\n", dry_run=True)
    service.rate(("u0", "i0", 4))
    assert service.get()["feedback"] == "ratings"


def test_a_file_that_retention_would_mostly_delete_needs_purge(service):
    def file(item, *ages):
        today = timestamps.now() // timestamps.SECOND
        return "user,item,timestamp\n" + "".join(f"u,{item},{today - days * 86_400}\n" for days in ages)

    service.configure(feedback="events", retain_days=30)
    year = file("tea", 1, 29, 31, 200, 365)
    for dry_run in (True, False):
        assert "3 of the 5 events" in service.upload(year, dry_run=dry_run, status=409)["detail"]
    assert service.get()["events"] == 0

    report = service.upload(year, purge=True)
    assert (report["accepted"], report["expired"]) == (5, 3)
    sweep_expired(service.database)
    assert service.get()["events"] == 2
    assert service.upload(file("mug", 40))["expired"] == 1
    assert service.upload("user,item\nu,pot\n")["expired"] == 0
