import numpy as np
import pytest

from rankwise.store import datasets, interactions
from rankwise.worker.fitting import find_previous
from rankwise.worker.load import load_data
from tests.service import LUNCH, two_camps

pytestmark = pytest.mark.usefixtures("small_tables_refit")


def current(database):
    with database.read() as connection:
        return datasets.get(connection, "shop")


def contents(data):
    rows = data.interactions
    columns = rows.starts, rows.items, rows.values, rows.all_times(), rows.all_types()
    return [part.tolist() for part in (data.users.keys, data.items.keys, *columns)]


@pytest.mark.parametrize("feedback", ["ratings", "events"])
def test_the_previous_table_and_the_changes_make_the_whole_table(service, database, monkeypatch, feedback):
    monkeypatch.setattr(interactions, "ROWS_PER_BLOCK", 50)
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
    whole = load_data(database, dataset)

    read, scan = [], interactions.read
    monkeypatch.setattr(interactions, "read", lambda *given: read.append(scan(*given)) or read[-1])
    assert contents(load_data(database, dataset, find_previous(database, dataset))) == contents(whole)
    assert sum(map(len, read)) < len(whole.interactions.values) / (4 if feedback == "ratings" else 2)


@pytest.mark.parametrize("values", [[0, -9.95, 3.7, 1e6], [1 / 3, 2, 1e-7, -0.1 - 0.2], [1 / 3] * 4])
def test_ratings_are_read_to_the_last_digit(service, database, values):
    service.rate(*zip("aabc", "xyxy", values, strict=True))
    service.rate(("d", "x", 1))
    service.delete("/users/d/ratings/x")
    entries = interactions.read(database, current(database), np.array([0, 2, 3], np.int32))
    assert sorted(entries[["user", "item", "value"]].tolist()) == [
        (0, 0, values[0]),
        (0, 1, values[1]),
        (2, 1, values[3]),
    ]


def test_events_are_summed(service, database):
    service.configure(feedback="events")
    service.rate(("a", "x", 1, 10), ("a", "x", 2.5, 20), ("b", "y", 4, 10))
    assert load_data(database, current(database)).interactions.matrix().to_dense().tolist() == [
        [3.5, 0],
        [0, 4],
    ]


def test_a_write_during_a_load_is_read_again_by_the_next(service, database, monkeypatch):
    def write_first(*given):
        service.rate(("E", "Sushi", 3))
        return scan(*given)

    scan = interactions.read
    with monkeypatch.context() as patch:
        patch.setattr(interactions, "read", write_first)
        service.load(LUNCH)
    dataset = current(database)
    previous = find_previous(database, dataset)
    assert len(previous.model.data.interactions.values) == len(LUNCH)
    assert len(load_data(database, dataset, previous).interactions.values) == len(LUNCH) + 1


def test_an_observed_rating_keeps_its_last_digit_through_a_refit(service):
    service.load([*two_camps(), ("u0", "odd one", 3.7)])
    service.rate(("u1", "i0", 2))
    service.fit()
    prediction = service.predicted("u0", "odd one")["odd one"]
    assert (prediction["basis"], prediction["observed"]) == ("model", 3.7)
