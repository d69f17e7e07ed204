import numpy as np
import pytest

from rankwise.store import datasets, interactions
from rankwise.worker.load import load_data
from tests.service import LUNCH, two_camps


def current(database):
    with database.read() as connection:
        return datasets.get(connection, "shop")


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
    assert (service.get()["model"]["ratings"], service.get()["up_to_date"]) == (len(LUNCH), False)
    assert len(load_data(database, current(database)).interactions.values) == len(LUNCH) + 1


def test_an_observed_rating_keeps_its_last_digit_through_a_refit(service):
    service.load([*two_camps(), ("u0", "odd one", 3.7)])
    service.rate(("u1", "i0", 2))
    service.fit()
    prediction = service.predicted("u0", "odd one")["odd one"]
    assert (prediction["basis"], prediction["observed"]) == ("model", 3.7)
