from dataclasses import replace

import numpy as np
import pytest
from sqlalchemy import func, select, update

from rankwise.store import datasets, fits, schedule, schema
from rankwise.store.sweep import sweep
from rankwise.training.fit import fit
from rankwise.worker.fitting import run_fit
from rankwise.worker.loop import fit_next
from tests.service import LUNCH


def end_rest(database):
    with database.write() as connection:
        connection.execute(update(schema.datasets).values(rest_until=0))
        for dataset in datasets.page(connection, 0, 100):
            datasets.reschedule(connection, dataset)


def claim(database, seconds):
    with database.write() as connection:
        return fits.claim(connection, fits.due(connection)[0], seconds)


def test_a_fit_is_due_after_a_change_and_a_rest_but_never_otherwise(service, database, monkeypatch):
    monkeypatch.setattr(schedule, "MIN_REST", 10**9)
    service.configure()
    assert not fit_next(database, 60)
    service.rate(*LUNCH)
    assert fit_next(database, 60)
    service.rate(("E", "Korean", 3))
    assert not fit_next(database, 60)
    end_rest(database)
    assert fit_next(database, 60)
    end_rest(database)
    assert not fit_next(database, 60)
    assert service.get()["model_version"] == 2


def test_requests_share_a_fit_only_if_it_holds_their_writes(service, database):
    service.rate(*LUNCH)
    queued = service.post("/fits", status=202)
    claim(database, 60)
    assert service.post("/fits", status=202)["id"] == queued["id"]
    service.rate(("E", "Korean", 3))
    assert service.post("/fits", status=202)["id"] != queued["id"]
    assert not fit_next(database, 60)


@pytest.mark.parametrize("fault", ["crash", "not finite"])
def test_a_failed_fit_keeps_the_last_model_and_says_why(service, database, monkeypatch, fault):
    def faulty_fit(*arguments):
        if fault == "crash":
            raise MemoryError("crash")
        model, validation = fit(*arguments)
        return replace(
            model, ratings=replace(model.ratings, user_factors=model.ratings.user_factors * np.nan)
        ), validation

    service.load(LUNCH)
    service.rate(("E", "Korean", 3))
    monkeypatch.setattr("rankwise.worker.fitting.fit", faulty_fit)
    assert fault in service.fit(expect="failed")["error"]
    assert fault in service.get()["last_fit"]["error"]
    assert service.get("/users/E/predictions")["model_version"] == 1
    end_rest(database)
    assert not fit_next(database, 60)


def test_a_worker_that_lost_its_lease_cannot_publish(service, database):
    service.rate(*LUNCH)
    late = claim(database, -1)
    current = claim(database, 60)
    run_fit(database, late, 60)
    assert service.get()["model_version"] is None
    run_fit(database, current, 60)
    assert [model["version"] for model in service.get("/models")["models"]] == [1]


def test_a_fit_that_keeps_killing_its_worker_is_given_up(service, database):
    service.rate(*LUNCH)
    assert [bool(claim(database, -1)) for _ in range(4)] == [True, True, True, False]
    assert "memory" in service.get()["last_fit"]["error"]


def test_a_dataset_deleted_during_its_fit_leaves_no_model_to_its_successor(service, database):
    service.rate(*LUNCH)
    lease = claim(database, 60)
    service.delete()
    service.rate(("a", "x", 1))
    run_fit(database, lease, 60)
    assert service.get()["model_version"] is None


def test_an_emptied_dataset_stops_serving_its_model(service):
    service.load([("a", "x", 1)])
    service.delete("/users/a/ratings/x")
    assert "no ratings" in service.fit(expect="failed")["error"]
    assert service.get("/users/a/predictions")["model_version"] is None


def test_only_five_versions_are_kept(service, database):
    service.load(LUNCH)
    for _ in range(6):
        service.fit()
    sweep(database)
    versions = service.get("/models")["models"]
    assert [(model["version"], model["served"]) for model in versions] == [
        (n, n == 7) for n in (7, 6, 3, 2, 1)
    ]
    assert {"load", "svd", "precision"} <= versions[0]["seconds"].keys()
    with database.read() as connection:
        assert connection.scalar(select(func.count()).select_from(schema.model_chunks)) == 5


def test_a_tenant_that_keeps_asking_or_failing_starves_no_other(service, database):
    greedy, failing, quiet = (service.other(name) for name in ("greedy", "failing", "quiet"))
    greedy.load(LUNCH)
    failing.configure()
    quiet.rate(*LUNCH)
    for _ in range(2):
        greedy.post("/fits", status=202)
        failing.post("/fits", status=202)
        assert fit_next(database, 60)
    assert quiet.get()["model_version"] == 1


def test_events_in_a_dataset_for_ratings_are_fitted_by_following_the_advice(service):
    service.configure(feedback="ratings")
    service.post("/events", [{"user": "u", "item": "a"}])
    assert "set its feedback to events" in service.fit("failed")["error"]
    service.configure(feedback="events")
    assert service.fit()["model_version"] == 1
