import pytest
from sqlalchemy import func, select

from rankwise.errors import NotFound
from rankwise.store import fits, schema
from rankwise.store.sweep import sweep
from rankwise.transfer.exporting import export_interactions
from rankwise.worker.fitting import run_fit
from tests.service import LUNCH


def test_put_changes_only_the_settings_that_it_names(service):
    assert service.configure(scale=[1, 5], rank=3)["dataset_created"]
    state = service.configure(rank=None, max_rank=20)
    assert (state["scale"], state["rank"], state["max_rank"], state["method"]) == ([1, 5], None, 20, "auto")
    assert not state["dataset_created"]


def test_put_needs_no_body(service):
    assert service.call("PUT")["dataset_created"]


def test_senseless_settings_are_refused(service):
    service.configure(scale=[1, 5], max_rank=8)
    for settings in (
        {"scale": [5, 1]},
        {"rank": 0},
        {"fill": "x"},
        {"neighbor_rank": 9},
        {"like_threshold": 6},
    ):
        assert next(iter(settings)) in service.configure(status=422, **settings)["detail"]


def test_settings_that_conflict_with_stored_data_are_a_409(service):
    service.rate(*LUNCH)
    assert service.configure(status=409, scale=[1, 5])["code"] == "scale_conflict"
    assert service.configure(status=409, feedback="events")["code"] == "feedback_conflict"
    assert service.configure(scale=[1, 10])["scale"] == [1, 10]


def test_the_state_tells_whether_the_model_is_up_to_date(service):
    service.load(LUNCH)
    state = service.get()
    assert (state["users"], state["items"], state["ratings"], state["model_version"]) == (5, 4, 18, 1)
    assert state["up_to_date"]
    assert service.configure(max_rank=None)["up_to_date"]
    assert not service.configure(max_rank=2)["up_to_date"]


def test_datasets_are_listed_in_pages(service):
    for name in "abc":
        service.other(name).configure()
    service.prefix = "/v1/datasets"
    pages = service.pages("", "datasets", limit=2)
    assert [[state["name"] for state in page] for page in pages] == [["a", "b"], ["c"]]


def test_a_dataset_created_again_serves_nothing_of_the_old_one(service, replica):
    service.load(LUNCH)
    replica.get("/users/A/neighbors")
    service.delete()
    replica.get(status=404)
    service.rate(("A", "Soup", 1), ("Z", "Soup", 1))
    replica.get("/users/A/neighbors", status=503)
    assert replica.stored("A") == {"Soup": 1}
    assert service.fit()["model_version"] == 1
    assert [found["id"] for found in replica.get("/users/A/neighbors")["neighbors"]] == ["Z"]


def test_the_sweep_leaves_no_row_of_a_deleted_dataset_and_every_row_of_another(
    service, database, monkeypatch
):
    def row_counts():
        with database.read() as connection:
            return [
                connection.scalar(select(func.count()).select_from(t)) for t in schema.metadata.sorted_tables
            ]

    monkeypatch.setattr("rankwise.store.sweep.ROWS_PER_STEP", 2)
    service.other("kept").load(LUNCH)
    before = row_counts()
    service.load(LUNCH)
    service.upload("user,item,rating\na,b,1\n")
    service.delete()
    sweep(database)
    assert row_counts() == before


def test_the_number_of_datasets_is_limited(service, monkeypatch):
    monkeypatch.setattr("rankwise.store.datasets.MAX_DATASETS", 1)
    service.configure()
    assert service.other("second").configure(status=409)["code"] == "too_many_datasets"
    service.delete()
    service.other("second").configure()


def test_a_deleted_datasets_imports_do_not_pass_to_its_successor(service):
    service.upload("user,item,rating\na,x,1\n")
    service.upload("user,item,rating\na,x,secret\n", status=422)
    service.delete()
    service.configure()
    assert service.get("/imports")["imports"] == []


def test_a_fit_of_the_old_feedback_is_not_published(service, database):
    service.configure(feedback="events")
    service.rate(("a", "x", 60))
    with database.write() as connection:
        lease = fits.claim(connection, fits.due(connection)[0], 60)
    service.delete("/users/a/ratings/x")
    service.configure(feedback="ratings")
    service.rate(("a", "x", 3))
    run_fit(database, lease, 60)
    assert service.get()["model_version"] is None


def test_an_export_fails_if_its_dataset_is_deleted_meanwhile(service, database):
    service.rate(*LUNCH)
    stream = export_interactions(database, "shop", "csv", None, events=False)
    service.delete()
    sweep(database)
    with pytest.raises(NotFound):
        list(stream)


def test_the_revision_rises_with_every_kind_of_change(service):
    seen = []
    for change in (
        lambda: service.rate(("A", "Pizza", 1)),
        lambda: service.rate(("A", "Pizza", 2)),
        lambda: service.post("/items", {"item": "Pizza", "title": "Luigi's"}),
        lambda: service.save_scenario("home"),
        lambda: service.configure(scale=[1, 5]),
    ):
        change()
        seen.append(service.get()["revision"])
    assert seen == sorted(set(seen))
