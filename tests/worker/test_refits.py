import pytest
from sqlalchemy import func, update

from rankwise.store import schema
from rankwise.training import refit
from tests.service import camp, two_camps

pytestmark = pytest.mark.usefixtures("small_tables_refit")

CAMPS = two_camps()


def refitted(service):
    service.fit()
    return service.get("/models")["models"][0]


def newcomer(name, share):
    return [(name, f"i{2 * n}", 5 - n % 2) for n in range(int(share * len(CAMPS)))]


@pytest.mark.parametrize("settings", [{}, {"method": "classic"}, {"feedback": "events"}])
def test_a_refit_learns_the_new_ratings_and_says_whose_figures_it_shows(service, settings):
    service.load(CAMPS, max_rank=16, **settings)
    service.rate(*newcomer("new", 0.01), ("u0", "novelty", 5))
    service.fit()
    service.fit()
    third, second, first = service.get("/models")["models"]
    assert [model["carried_from"] for model in (first, second, third)] == [None, 1, 1]
    assert (third["quality"], third["chosen"]) == (first["quality"], first["chosen"])
    assert (third["users"], third["items"]) == (61, 41)
    assert "validation_lists" in first["seconds"].keys() - third["seconds"].keys()
    assert {camp(item) for item in service.recommended("new", limit=3)} == {0}


def test_small_changes_add_up_to_a_validation(service):
    service.load(CAMPS)
    carried = []
    for name in "abcd":
        service.rate(*newcomer(name, 0.02))
        carried.append(refitted(service)["carried_from"])
    assert carried == [1, 1, None, 4]


def test_so_do_many_refits(service, monkeypatch):
    monkeypatch.setattr(refit, "MAX_REFITS", 2)
    service.load(CAMPS)
    assert [refitted(service)["carried_from"] for _ in range(4)] == [1, 1, None, 4]


COLD_CHANGES = {
    "user erased": lambda service: service.delete("/users/u1"),
    "item erased": lambda service: service.delete("/items/i1", purge=True),
    "user excluded": lambda service: service.call("PUT", "/excluded-users/u1", status=204),
    "user merged": lambda service: service.post("/users/u3/merge", {"from": "u1"}),
    "settings": lambda service: service.configure(rank=4),
    "another unit": lambda service: service.rate(*((f"u{n}", "i1", 50) for n in range(20))),
}


@pytest.mark.parametrize("change", COLD_CHANGES)
def test_some_changes_leave_nothing_of_the_previous_model(service, monkeypatch, change):
    service.load(CAMPS, max_rank=16)
    COLD_CHANGES[change](service)
    assert refitted(service)["carried_from"] is None
    predicted = service.predicted("u2", "i2", "i3")
    monkeypatch.setattr(refit, "MIN_RATINGS", 10**9)
    service.fit()
    assert service.predicted("u2", "i2", "i3") == predicted


def test_readmitted_ratings_count_as_changes(service):
    service.rate(*CAMPS)
    paths = [f"/excluded-users/u{user}" for user in range(8)]
    for path in paths:
        service.call("PUT", path, status=204)
    service.fit()
    for path in paths:
        service.delete(path)
    model = refitted(service)
    assert (model["carried_from"], model["ratings"]) == (None, len(CAMPS))


def test_a_refit_follows_the_newest_version_and_leaves_the_pin(service):
    service.load(CAMPS)
    service.call("PUT", "/models/pin", json={"version": 1})
    service.configure(rank=4)
    service.fit()
    model = refitted(service)
    assert (model["carried_from"], model["rank"], model["served"]) == (2, 4, False)


DAMAGE = {
    "bytes": update(schema.model_chunks).values(data=b"damaged"),
    "missing": schema.model_chunks.delete(),
    "layout": update(schema.models).values(layout=func.replace(schema.models.c.layout, "bayesian", "other")),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_model_means_a_cold_fit(service, database, damage):
    service.load(CAMPS, method="bayesian")
    with database.write() as connection:
        connection.execute(DAMAGE[damage])
    model = refitted(service)
    assert (model["carried_from"], model["ratings"], model["served"]) == (None, len(CAMPS), True)
