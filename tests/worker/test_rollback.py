import sys

import numpy as np
import pytest
from sqlalchemy import select, update

from rankwise.loading.model_files import open_once
from rankwise.store import datasets, fits, keys, models, rollback, schema
from rankwise.store.sweep import sweep
from rankwise.timestamps import DAY, HOUR, MINUTE
from rankwise.worker import fitting
from rankwise.worker.fitting import run_fit
from rankwise.worker.loop import fit_next
from tests.service import LUNCH, two_camps


def ages_through_a_month(gap, *, regular):
    """The ages of the versions kept, newest first, after each fit of the month's second half."""
    count = 30 * DAY // gap
    gaps = np.full(count, gap) if regular else np.random.default_rng(0).uniform(0, 2 * gap, count)
    times = []
    history = []
    for now in np.cumsum(gaps).tolist():
        times.insert(0, now)
        times = [times[position] for position in rollback.spread([now - time for time in times])]
        if now > 15 * DAY:
            history.append([now - time for time in times])
    return np.array(history)


@pytest.mark.parametrize("regular", [True, False])
@pytest.mark.parametrize("gap", [MINUTE, 10 * MINUTE, HOUR, 4 * HOUR, DAY])
def test_versions_spread_over_about_a_week_and_stay_so(gap, regular):
    ages = ages_through_a_month(gap, regular=regular)
    newest, second, hour, day, week = ages.T
    assert (newest == 0).all()
    assert second.max() <= 2 * gap
    assert HOUR / 2 < hour.mean() < 2 * HOUR + 3 * gap
    assert DAY / 2 < day.mean() < 1.5 * DAY + 3 * gap
    assert 5 * DAY < week.mean() < 10 * DAY
    assert week.min() >= 2 * DAY
    assert week.max() < rollback.MAX_AGE


def stored(service):
    """Each stored version's record, with the keys of its users and items."""
    with service.database.read() as connection:
        records = models.published(connection, datasets.get(connection, "shop"))
        return [(record, open_once(connection, record).data) for record in records]


def key_of(service, axis, name):
    with service.database.read() as connection:
        return keys.find(connection, axis, datasets.get(connection, "shop"), name)


def pin(service, version):
    service.call("PUT", "/models/pin", json={"version": version})


def served(service):
    state = service.get()
    return state["model_version"], state["pinned"], state["purge_pending"]


def claim(service, seconds=60):
    service.post("/fits", status=202)
    with service.database.write() as connection:
        return fits.claim(connection, fits.due(connection)[0], seconds)


def write(service, kind, rows):
    if kind != "events":
        service.rate(*rows)
    if kind != "ratings":
        service.send(*((user, f"{item}x", "view") for user, item, _ in rows[::3]))
        service.send(*((user, item, "purchase") for user, item, _ in rows[::2]))


@pytest.mark.parametrize("kind", ["ratings", "events", "both"])
def test_a_pin_outlives_an_erasure_as_if_the_erased_had_never_been(service, kind):
    rows = two_camps(20, 12)
    twin = service.other("twin")
    twin.configure(max_rank=4)
    write(twin, kind, rows)
    twin.delete("/users/u1")
    twin.delete("/items/i3", purge=True)
    twin.fit()

    service.configure(max_rank=4)
    write(service, kind, rows)
    service.fit()
    ((original, _),) = stored(service)
    pin(service, 1)
    service.configure(max_rank=6)
    write(service, kind, [("late", "i0", 5), ("late", "novelty", 5), ("u4", "novelty", 1)])
    service.fit()
    user, item = key_of(service, schema.users, "u1"), key_of(service, schema.items, "i3")
    service.delete("/users/u1")
    service.delete("/items/i3", purge=True)
    service.fit()

    assert served(service) == (3, True, False)
    (newest, newest_rows), (refitted, pinned_rows) = stored(service)
    for data in (newest_rows, pinned_rows):
        assert user not in data.users.keys
        assert item not in data.items.keys
    assert (refitted.revision, refitted.change_count) == (original.revision, original.change_count)
    assert newest.revision > refitted.revision
    for name in ("users", "items", "ratings", "max_rank", "quality"):
        assert service.get()["model"][name] == twin.get()["model"][name]
    assert service.get("/users/u2/neighbors")["neighbors"] == twin.get("/users/u2/neighbors")["neighbors"]
    service.delete("/models/pin")
    assert (service.get()["model_version"], service.get()["model"]["max_rank"]) == (4, 6)


def test_a_pin_is_whole_after_a_worker_dies_between_its_drafts(service, database, monkeypatch):
    service.load(LUNCH)
    pin(service, 1)
    service.delete("/users/B")
    lease = claim(service, seconds=-1)
    with monkeypatch.context() as patch:
        patch.setattr(fitting, "load_data", lambda *_: sys.exit())
        patch.setattr(fits, "release", lambda *_: None)  # as after SIGKILL
        patch.setattr(fits, "renew", lambda *_: None)
        with pytest.raises(SystemExit):
            run_fit(database, lease, 60)
    assert served(service) == (1, True, True)
    assert fit_next(database, 60)
    assert served(service) == (2, True, False)
    sweep(database)
    with database.read() as connection:
        assert sorted(connection.scalars(select(schema.models.c.version))) == [2, 3]


def test_a_pin_that_moves_during_the_fit_is_refitted_by_the_next(service, database):
    service.load(LUNCH)
    service.load([("late", "Pizza", 3)])
    pin(service, 2)
    service.delete("/users/B")
    lease = claim(service)
    pin(service, 1)
    run_fit(database, lease, 60)
    assert served(service) == (1, True, True)
    assert fit_next(database, 60)
    assert served(service) == (4, True, False)
    assert service.get()["model"]["users"] == len({row[0] for row in LUNCH}) - 1


def test_an_erasure_during_the_refit_of_a_pin_is_still_owed(service, database):
    service.load(LUNCH)
    pin(service, 1)
    service.delete("/users/B")
    lease = claim(service)
    service.delete("/users/C")
    run_fit(database, lease, 60)
    assert served(service) == (2, True, True)
    service.fit()
    assert served(service) == (4, True, False)


@pytest.mark.parametrize("cause", ["nothing left", "damaged"])
def test_a_pin_that_cannot_be_refitted_gives_way_to_the_erasure(service, database, cause):
    service.load(LUNCH if cause == "damaged" else [("A", "Pizza", 3)])
    pin(service, 1)
    if cause == "damaged":
        with database.write() as connection:
            connection.execute(update(schema.model_chunks).values(data=b"damaged"))
    service.rate(("late", "Pizza", 4))
    service.delete("/users/A")
    service.fit()
    assert served(service) == (2, False, False)


def test_with_retention_old_versions_go_though_no_fit_comes(service, database):
    service.load(LUNCH)
    service.fit()
    service.fit()
    pin(service, 1)
    with database.write() as connection:
        connection.execute(update(schema.models).values(created_at=schema.models.c.created_at - 15 * DAY))
    sweep(database)
    assert len(stored(service)) == 3
    service.configure(retain_days=30)
    sweep(database)
    assert [record.version for record, _ in stored(service)] == [3, 1]
