import gc
import weakref
from pathlib import Path

import pytest
from sqlalchemy import update

from rankwise.store import schema
from rankwise.training.artifact import unpack
from rankwise.worker.loop import fit_next
from tests.service import LUNCH, running_service, two_camps


def version(service):
    return service.get("/users/A/recommendations")["model_version"]


def test_a_model_reports_its_quality_beside_the_baselines(service):
    service.load(two_camps())
    (model,) = service.get("/models")["models"]
    quality = model["quality"]
    assert quality["ratings"]["rmse"] < 0.7 * quality["bias_baseline"]["rmse"]
    assert quality["lists"]["ndcg"] > quality["popularity_baseline"]["ndcg"]
    assert (model["method"], model["like_threshold"]) == (model["chosen"]["ratings"]["method"], 4)


def test_a_rollback_holds_through_later_fits_and_still_sees_new_ratings(service, replica):
    service.load(LUNCH)
    service.rate(("E", "Korean", 2))
    service.fit()
    service.call("PUT", "/models/pin", json={"version": 1})
    for _ in range(6):
        service.fit()
    assert version(replica) == 1
    assert replica.recommended("E") == ["Hamburger"]
    assert [model["version"] for model in service.get("/models")["models"]] == [8, 7, 3, 2, 1]
    assert "8, 7" in service.call("PUT", "/models/pin", json={"version": 4}, status=404)["detail"]
    service.delete("/models/pin")
    assert version(replica) == 8


def test_no_rollback_brings_an_erased_user_back(service):
    service.load(LUNCH)
    service.fit()
    service.delete("/users/B")
    service.call("PUT", "/models/pin", json={"version": 1})
    assert "B" not in [found["id"] for found in service.get("/users/A/neighbors")["neighbors"]]
    service.fit()
    assert (version(service), service.get()["pinned"], service.get()["purge_pending"]) == (3, True, False)
    service.call("PUT", "/models/pin", json={"version": 1}, status=404)


def test_a_damaged_stored_model_gives_way_to_the_one_before_and_is_refitted(service, database):
    service.load(LUNCH)
    with database.read() as connection:
        first = connection.execute(schema.models.select()).one().id
    service.fit()
    with database.write() as connection:
        damaged = update(schema.model_chunks).where(schema.model_chunks.c.owner_id != first)
        connection.execute(damaged.values(data=b"damaged"))
    assert version(service) == 1
    assert fit_next(database, 60)
    assert version(service) == 3


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:100], lambda data: data[::-1]])
def test_a_damaged_cached_model_is_fetched_again(database, tmp_path, damage):
    with running_service(database, tmp_path / "cache") as service:
        service.load(LUNCH)
        before = service.predicted("E")
    (cached,) = (tmp_path / "cache").iterdir()
    whole = cached.read_bytes()
    cached.write_bytes(damage(whole))
    with running_service(database, tmp_path / "cache") as service:
        assert service.predicted("E") == before
    assert cached.read_bytes() == whole


def test_a_model_is_served_even_if_it_cannot_be_cached(database, tmp_path):
    (tmp_path / "file").touch()
    with running_service(database, tmp_path / "file" / "cache") as service:
        service.load(LUNCH)
        assert version(service) == 1


def test_loaded_models_keep_to_the_memory_budget(database, tmp_path):
    with running_service(database, tmp_path, model_memory_mb=0.001) as service:
        registry, sizes = service.runtime.caches.registry, set()
        tenants = [service.other(name) for name in "abc"]
        for tenant in tenants:
            tenant.load(LUNCH)
        for tenant in tenants * 2:
            assert tenant.recommended("E", rank_by="rating") == ["Hamburger", "Korean"]
            sizes.add(registry.loaded_bytes())
    assert len(sizes) == 1


def test_a_large_model_serves_until_its_successor_is_loaded(database, tmp_path, monkeypatch):
    monkeypatch.setattr("rankwise.loading.registry.LARGE_BYTES", 0)
    monkeypatch.setattr("rankwise.api.application.TIDY_SECONDS", 3600)
    with running_service(database, tmp_path) as service:
        service.load(LUNCH)
        assert version(service) == 1
        service.rate(("E", "Korean", 2))
        service.delete("/users/B")
        service.fit()
        assert (version(service), service.recommended("E")) == (1, ["Hamburger"])
        assert "B" not in [found["id"] for found in service.get("/users/A/neighbors")["neighbors"]]
        service.runtime.caches.registry.tidy()
        assert version(service) == 2
        service.fit()
        service.call("PUT", "/models/pin", json={"version": 3})
        assert version(service) == 3


def test_a_replaced_model_is_let_go_without_waiting_for_the_garbage_collector(service, monkeypatch):
    def noted(layout, data):
        unpacked.append(weakref.ref(data))
        return unpack(layout, data)

    unpacked = []
    monkeypatch.setattr("rankwise.loading.model_files.unpack", noted)
    gc.disable()
    try:
        for rating in (1, 2, 3):
            service.load([*two_camps(), ("u1", "i0", rating)])
            for path in ("/users/u0/recommendations", "/users/u0/neighbors", "/items/i0/neighbors") * 2:
                service.get(path)
        assert [data() is not None for data in unpacked] == [False, False, True]
    finally:
        gc.enable()


def test_small_models_hold_no_file_descriptors(service):
    def serve(name):
        service.other(name).load(LUNCH)
        service.other(name).recommended("E")
        return len(list(Path("/dev/fd").iterdir()))

    counts = [serve(f"tenant{n}") for n in range(20)]
    assert counts[-1] - counts[4] < 8
