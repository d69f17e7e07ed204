from dataclasses import fields
from datetime import UTC, datetime, timedelta

import pytest

from rankwise.dataset_settings import DatasetSettings
from rankwise.store import fits, schedule
from rankwise.store.datasets import Dataset
from rankwise.timestamps import DAY, HOUR, MINUTE, SECOND
from rankwise.worker.fitting import run_fit
from rankwise.worker.loop import fit_next
from tests.service import LUNCH


def cost(cpu_seconds, size):
    return schedule.cost_of({"cpu_seconds": cpu_seconds, "seconds": {}, "bytes": size})


SHOP_COST = cost(4, 60_000_000)


def wait(rows, changed, **columns):
    """How long after the first of some changes a fit is due."""
    row = {field.name: 0 for field in fields(Dataset)} | {
        "settings": DatasetSettings(),
        "model_id": "served",
        "revision": 1,
        "fit_wanted_at": None,
        "event_count": rows,
        "change_count": changed,
        "fit_cost": SHOP_COST,
    }
    return schedule.next_fit_at(Dataset(**row | columns))


def test_more_changes_and_cheaper_fits_come_sooner():
    assert wait(500_000, 100_000) < wait(500_000, 10_000) < wait(500_000, 1) <= DAY
    assert wait(500_000, 10_000, fit_cost=SECOND) < wait(500_000, 10_000)
    assert cost(1, 10**6) < min(cost(2, 10**6), cost(1, 10**8))


def test_a_shop_at_an_event_a_second_is_fitted_a_few_times_a_day():
    period = next(s for s in range(60, 86_400, 60) if wait(500_000 + s, s) <= s * SECOND)
    assert 2 <= 86_400 / period <= 12


def test_a_small_table_and_a_long_tail_do_not_wait():
    assert wait(1_000, 1) == 0
    assert wait(10**8, 600_000, fit_cost=HOUR) == 0
    assert wait(10**8, 600_000, rest_until=MINUTE) == MINUTE


def test_a_pinned_dataset_is_fitted_daily():
    assert 20 * HOUR < wait(500_000, 100_000, pinned=True) <= DAY


def due_in(service):
    moment = service.get()["next_fit_at"]
    return moment and datetime.fromisoformat(moment) - datetime.now(UTC)


@pytest.fixture
def no_rest(monkeypatch):
    monkeypatch.setattr(schedule, "rest_after", lambda duration: 0)


@pytest.fixture
def large(service, monkeypatch, no_rest):
    """A fitted table that counts as large and costly, and has changed a little since."""
    monkeypatch.setattr(schedule, "SMALL_TABLE", 0)
    monkeypatch.setattr(schedule, "BYTES_PER_SECOND", 1)
    service.load(LUNCH)
    assert due_in(service) is None
    service.rate(("E", "Korean", 3))
    return service


def upload(service):
    service.upload("user,item,rating\nF,Pizza,2\n")


def test_a_small_change_waits_but_under_a_day(large, database):
    assert timedelta(hours=2) < due_in(large) < timedelta(days=1)
    assert not fit_next(database, 60)


AT_ONCE = {
    "setting": lambda service: service.configure(max_rank=2),
    "exclusion": lambda service: service.call("PUT", "/excluded-users/A", status=204),
    "request": lambda service: service.post("/fits", status=202),
}


@pytest.mark.parametrize("hours", [None, 6])
@pytest.mark.parametrize("change", AT_ONCE)
def test_some_changes_start_a_fit_at_once(large, database, change, hours):
    large.configure(fit_every_hours=hours)
    AT_ONCE[change](large)
    large.rate(("E", "Korean", 4))
    assert due_in(large) <= timedelta(0)
    assert fit_next(database, 60)
    assert (large.get()["up_to_date"], due_in(large)) == (True, None)


def test_an_import_starts_a_fit(large, database):
    upload(large)
    assert fit_next(database, 60)


def test_a_setting_changed_during_a_fit_starts_another(large, database):
    large.post("/fits", status=202)
    with database.write() as connection:
        lease = fits.claim(connection, fits.due(connection)[0], 60)
    large.configure(max_rank=2)
    run_fit(database, lease, 60)
    assert fit_next(database, 60)
    assert large.get()["model"]["max_rank"] == 2


def test_fit_every_hours_holds_back_rows_and_imports_but_no_first_model(service, database, no_rest):
    service.configure(fit_every_hours=6)
    service.rate(*LUNCH)
    assert fit_next(database, 60)
    service.rate(("E", "Korean", 3))
    upload(service)
    assert timedelta(hours=5.9) < due_in(service) <= timedelta(hours=6)
    assert not fit_next(database, 60)
    service.configure(fit_every_hours=None)
    assert fit_next(database, 60)


def test_an_erasure_is_fitted_within_an_hour_of_the_first(large):
    large.configure(fit_every_hours=1000)
    large.delete("/users/A")
    first = large.get()["next_fit_at"]
    large.delete("/users/B")
    assert large.get()["next_fit_at"] == first
    assert timedelta(minutes=30) < due_in(large) < timedelta(hours=1)


def test_settings_that_no_fit_follows_start_none(service, database, no_rest):
    service.load(LUNCH)
    before = service.get()["revision"]
    state = service.configure(retain_days=30, fit_every_hours=2)
    assert (state["up_to_date"], state["next_fit_at"]) == (True, None)
    assert state["revision"] > before
    assert not fit_next(database, 60)
