"""A database that release 0.2.0 made, from generated data, opens whole."""

import pytest

from rankwise.worker.loop import fit_next
from tests.service import camp, listed
from tests.upgrade.releases import check_exports, restore

NOT_SHOWN = {"i2", "i4", "i6"}
# An upgrade may make a fit due.
MAY_CHANGE = {"revision", "up_to_date"}
COUNTS = ("name", "lists", "users", "clicks", "purchases", "by_day")


@pytest.fixture
def released(unmigrated_url):
    return restore(2, unmigrated_url)


@pytest.fixture
def shop(service):
    return service


def read(service, path):
    return service.http.get(f"/v1/datasets/{path}").raise_for_status().json()


def assert_holds(now, before, where):
    """An answer says all that it said before. It may have more fields."""
    if isinstance(before, dict):
        for name in before.keys() - MAY_CHANGE:
            assert_holds(now[name], before[name], f"{where}.{name}")
    elif isinstance(before, list):
        assert len(now) == len(before), where
        for entry, earlier in zip(now, before, strict=True):
            assert_holds(entry, earlier, where)
    else:
        assert now == before, where


def check_lists(dataset, version):
    """Lists follow the two camps that were planted in the data, and hold nothing that may not be shown."""
    for user in ("u2", "u3"):
        answer = dataset.get(f"/users/{user}/recommendations", limit=2, exclude="new", explain=True)
        assert (answer["basis"], answer["model_version"]) == ("model", version)
        assert [camp(item) for item in listed(answer)] == [camp(user)] * 2
    # Only its embedding says where the new item belongs.
    assert [camp(item) for item in listed(dataset.get("/items/new/related", limit=3))] == [1] * 3
    paths = ["/popular", "/trending", "/users/u0/again", "/users/nobody/recommendations"]
    for path in [*paths, "/items/i0/related"]:
        items = listed(dataset.get(path, limit=100))
        assert items, path
        assert NOT_SHOWN.isdisjoint(items), path


def test_exports_settings_items_and_keys_are_as_before(released, shop):
    check_exports(released, shop)
    for path, before in released["reads"].items():
        assert_holds(read(shop, path), before, path)
    assert_holds(shop.http.get("/v1/keys").json(), released["keys"], "keys")
    assert listed(shop.get("/items", filter="adult = true AND brand = '007' AND 38 IN sizes")) == ["i1"]

    shop.http.headers["authorization"] = f"Bearer {released['key']}"
    shop.other("films").get()
    shop.get(status=403)


def test_the_pinned_models_answer_as_before(released, shop):
    films = shop.other("films")
    answer = films.post("/predictions", {"pairs": released["pairs"]})
    assert answer["model_version"] == 1
    for now, before in zip(answer["predictions"], released["predictions"], strict=True):
        assert {name: now[name] for name in before} == pytest.approx(before, abs=1e-3)
    for path, before in released["neighbors"].items():
        now = {each["id"]: each["similarity"] for each in read(shop, path)["neighbors"]}
        assert now == pytest.approx(
            {each["id"]: each["similarity"] for each in before["neighbors"]}, abs=1e-4
        )
    check_lists(shop, version=1)
    check_lists(films, version=1)


def test_a_pin_outlives_a_refit_and_the_next_model_learns_the_same(shop):
    for dataset in (shop, shop.other("films")):
        dataset.send(("later", "i1", "view"))
        newest = dataset.fit()["model_version"]
        assert dataset.get()["model_version"] == 1
        dataset.delete("/models/pin")
        check_lists(dataset, version=newest)


def test_the_upgrade_makes_a_fit_due(shop, database):
    both = shop, shop.other("films")
    assert all(dataset.get()["next_fit_at"] for dataset in both)
    newest = [dataset.get("/models")["models"][0]["version"] for dataset in both]
    while fit_next(database, 60):
        pass
    for dataset, version in zip(both, newest, strict=True):
        assert dataset.get("/models")["models"][0]["version"] == version + 1
        assert dataset.get()["next_fit_at"] is None


def test_a_pin_outlives_an_erasure(shop):
    for dataset in (shop, shop.other("films")):
        users = dataset.get()["model"]["users"]
        dataset.delete("/users/u9")
        dataset.fit()
        state = dataset.get()
        assert (state["pinned"], state["purge_pending"]) == (True, False)
        assert state["model"]["users"] < users
        check_lists(dataset, version=state["model_version"])


def test_a_scenario_keeps_its_log_and_its_users_variants(released, shop):
    def counts(statistics):
        return [{name: variant[name] for name in COUNTS} for variant in statistics["variants"]]

    before = counts(released["statistics"])
    assert [sum(variant[name] for variant in before) for name in ("lists", "clicks", "purchases")] == [
        13,
        4,
        2,
    ]
    assert_holds(counts(shop.get("/scenarios/home/stats")), before, "statistics")
    assert shop.get("/scenarios/home/stats")["p_value"] is None

    unclicked = released["shown"]["u20"]
    click = {"user": "u20", "item": listed(unclicked)[0], "type": "click"}
    shop.post("/events", click | {"recommendation_id": unclicked["recommendation_id"]})
    assert sum(variant["clicks"] for variant in shop.get("/scenarios/home/stats")["variants"]) == 5

    in_stock = set(listed(shop.get("/items", filter="in_stock", limit=100)))
    for user, shown in released["shown"].items():
        answer = shop.get(f"/users/{user}/recommendations", scenario="home")
        assert answer["variant"] == shown["variant"]
        assert len(in_stock.intersection(listed(answer))) == 3


def test_stored_events_are_known_again_when_their_export_is_imported(released, shop):
    events = shop.get()["events"]
    shop.upload(released["exports"]["shop/export/events"], undated="replace", strict=True)
    assert shop.get()["events"] == events
    check_exports(released, shop)
