import pytest

from tests.api.test_undo import snapshot, undo

HEADER = "user,item,type,timestamp,session\n"
MAY_1 = {"replace_from": "2026-05-01", "replace_to": "2026-05-02"}
NOON = "2026-05-01T12:00:00Z"
LINE = f"a,tea,buy,{NOON},order-1\n"


@pytest.fixture
def shop(service):
    service.send(
        ("a", "tea", "purchase", 1, "2026-05-01T12:00:01.5Z", "visit-7"),  # LINE, as the site sent it
        ("a", "tea", "view", 1, NOON),
        (None, "mug", None, 1, "2026-05-01T00:00:00Z", "order-2"),
        ("a", "pot", "buy", 1, "2026-05-02T00:00:00Z"),
    )
    return service


def test_a_live_event_and_its_line_count_once(shop):
    before = snapshot(shop)
    assert shop.upload(HEADER + LINE, dry_run=True, **MAY_1)["deleted"] == 2
    assert snapshot(shop) == before

    job = shop.upload(HEADER + LINE, **MAY_1)

    assert (job["accepted"], job["deleted"], shop.get()["events"]) == (1, 2, 3)
    assert shop.events("a", "item", "type") == [("pot", "buy"), ("tea", "buy"), ("tea", "view")]
    assert undo(shop, job)["restored"] == 2
    assert snapshot(shop) == before


def test_the_same_file_again_changes_nothing(shop):
    shop.upload(HEADER + LINE, **MAY_1)
    before = snapshot(shop)
    assert shop.upload(HEADER + LINE, **MAY_1)["deleted"] == 0
    assert snapshot(shop) == before


def test_undoing_one_night_leaves_what_the_next_said_of_the_period(shop):
    before = snapshot(shop)
    first, second = (shop.upload(HEADER + LINE, **MAY_1) for _ in range(2))
    synced = snapshot(shop)
    undo(shop, first)
    assert snapshot(shop) == synced
    undo(shop, second)
    assert snapshot(shop) == before


def test_no_undo_brings_back_what_an_erasure_or_a_selection_covered(shop):
    shop.send(("b", "pot", "buy", 1, NOON, "order-2"))
    job = shop.upload(HEADER + LINE, **MAY_1)
    shop.delete("/users/b")  # and so the guest of order-2
    shop.delete("/events", status=200, session="visit-7", purge=True)
    assert (job["deleted"], undo(shop, job)["restored"]) == (3, 0)


@pytest.mark.parametrize(("lacking", "listed", "status"), [(100, 1, 200), (101, 100, 409), (101, 101, 200)])
def test_deleting_most_of_a_period_needs_purge(service, lacking, listed, status):
    service.send(*((f"u{n}", "tea", "buy", 1, NOON) for n in range(lacking + listed)))
    file = HEADER + "".join(f"u{n},tea,buy,{NOON},\n" for n in range(listed))
    service.upload(file, status=status, dry_run=True, **MAY_1)
    service.upload(file, status=status, **MAY_1)
    assert service.get()["events"] == listed + lacking * (status == 409)
    service.upload(file, purge=True, **MAY_1)
    assert service.get()["events"] == listed


def test_a_doubtful_file_or_period_changes_nothing(shop):
    before = snapshot(shop)
    assert shop.upload(HEADER + LINE * 3 + f"b,,buy,{NOON},\n", status=422, **MAY_1)["code"] == "bad_rows"
    assert shop.upload("user,item\na,tea\n", status=422, **MAY_1)["code"] == "missing_column"
    shop.upload(HEADER + LINE, status=422, replace_from="2026-05-01")
    shop.upload(HEADER + LINE, status=422, replace_from="2026-05-01", replace_to="2026-05-01")
    assert snapshot(shop) == before
    ratings = f"user,item,rating,date\na,tea,4,{NOON}\n"
    assert "for events" in shop.other("films").upload(ratings, status=422, **MAY_1)["detail"]
