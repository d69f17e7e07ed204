from concurrent.futures import ThreadPoolExecutor

import pytest

from rankwise.store import fits
from rankwise.worker.fitting import run_fit
from tests.databases import on_sqlite
from tests.processes import eventually
from tests.service import LUNCH


def test_a_fit_needs_no_worker_and_leaves_other_datasets_alone(rankwise, service):
    other = service.other("other")
    other.rate(*LUNCH)
    waiting = other.post("/fits", status=202)
    service.rate(*LUNCH)
    fit = rankwise.json("fit", "shop", "--method", "classic", "--rank", 2, "--fill", 5, "--scale", 0, 11)
    assert fit == service.get(f"/fits/{fit['id']}")
    assert (fit["status"], fit["model_version"]) == ("succeeded", 1)
    assert service.predicted("E")["Korean"]["rating"] == pytest.approx(4.32, abs=0.005)
    assert other.get(f"/fits/{waiting['id']}")["status"] == "queued"


def test_a_fit_waits_for_a_worker_and_then_adds_later_writes(rankwise, service, database):
    service.rate(*LUNCH)
    with database.write() as connection:
        lease = fits.claim(connection, fits.due(connection)[0], 60)
    service.rate(("F", "Pizza", 3))

    def work():
        eventually(lambda: service.get()["last_fit"]["status"] == "queued")
        run_fit(database, lease, 60)

    with ThreadPoolExecutor() as pool:
        worker = pool.submit(work)
        assert rankwise("fit", "shop").startswith("Model 2: 6 users, 4 items, 19 ratings")
    worker.result()


@on_sqlite
def test_a_fit_that_cannot_run_says_why(rankwise, service):
    assert "no dataset 'shop'" in rankwise.refusal("fit", "shop", "--rank", 2)
    service.get(status=404)
    service.configure()
    assert "no ratings" in rankwise.refusal("fit", "shop")
    assert "--rank" in rankwise.refusal("fit", "shop", "--rank", 0)
