import numpy as np
import pytest

from app.store import datasets, scans
from app.worker.load import load_table
from app.worker.previous import find_previous
from tests.service import LUNCH, two_camps

pytestmark = pytest.mark.usefixtures("small_tables_refit")


def current(database):
    with database.read() as connection:
        return datasets.get(connection, "shop")


def contents(table):
    rows = table.ratings
    return [
        part.tolist() for part in (table.users.keys, table.items.keys, rows.starts, rows.columns, rows.values)
    ]


@pytest.mark.parametrize("feedback", ["ratings", "events"])
def test_the_previous_table_and_the_changes_make_the_whole_table(service, database, monkeypatch, feedback):
    monkeypatch.setattr(scans, "ROWS_PER_BLOCK", 50)
    service.configure(feedback=feedback)
    service.rate(*two_camps(20, 12), ("leaver", "rare", 3), ("u4", "i0", 2, 1))
    service.call("PUT", "/excluded-users/u1", status=204)
    service.fit()
    service.rate(("u2", "a new item", 4), ("a new user", "i3", 1), ("u6", "i0", 1), ("u4", "i0", 5))
    service.delete("/users/leaver/ratings/rare")
    service.delete("/excluded-users/u1")
    service.call("PUT", "/excluded-users/u3", status=204)
    service.post("/users/u7/merge", {"from": "u5"})
    dataset = current(database)
    whole = load_table(database, dataset)

    read, scan = [], scans.read
    monkeypatch.setattr(scans, "read", lambda *given: read.append(scan(*given)) or read[-1])
    assert contents(load_table(database, dataset, find_previous(database, dataset))) == contents(whole)
    assert sum(map(len, read)) < len(whole.ratings.values) / 4


@pytest.mark.parametrize("values", [[0, -9.95, 3.7, 1e6], [1 / 3, 2, 1e-7, -0.1 - 0.2], [1 / 3] * 4])
def test_ratings_are_read_to_the_last_digit(service, database, values):
    service.rate(*zip("aabc", "xyxy", values, strict=True))
    service.rate(("d", "x", 1))
    service.delete("/users/d/ratings/x")
    with database.read() as connection:
        entries = scans.read(connection, current(database), np.array([0, 2, 3], np.int32))
    assert sorted(entries.tolist()) == [(0, 0, values[0]), (0, 1, values[1]), (2, 1, values[3])]


def test_events_are_summed(service, database):
    service.configure(feedback="events")
    service.rate(("a", "x", 1, 10), ("a", "x", 2.5, 20), ("b", "y", 4, 10))
    assert load_table(database, current(database)).ratings.to_dense().tolist() == [[3.5, 0], [0, 4]]


def test_a_write_during_a_load_is_read_again_by_the_next(service, database, monkeypatch):
    def write_first(*given):
        service.rate(("E", "Sushi", 3))
        return scan(*given)

    scan = scans.read
    with monkeypatch.context() as patch:
        patch.setattr(scans, "read", write_first)
        service.load(LUNCH)
    dataset = current(database)
    previous = find_previous(database, dataset)
    assert len(previous.model.table.ratings.values) == len(LUNCH)
    assert len(load_table(database, dataset, previous).ratings.values) == len(LUNCH) + 1


def test_an_observed_rating_keeps_its_last_digit_through_a_refit(service):
    service.load([*two_camps(), ("u0", "odd one", 3.7)])
    service.rate(("u1", "i0", 2))
    service.fit()
    prediction = service.predicted("u0", "odd one")["odd one"]
    assert (prediction["basis"], prediction["observed"]) == ("model", 3.7)
