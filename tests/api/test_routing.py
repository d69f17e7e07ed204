import asyncio
import threading

import pytest
from fastapi import APIRouter

from rankwise.api import application
from rankwise.api.access import ReadKey
from rankwise.api.fast_route import FastRoute
from rankwise.api.routing import AdmittedRoute
from rankwise.models.neighbors.svd import CosineSearch
from rankwise.store.datasets import ByName, read_states
from tests.service import running_service, two_camps


def test_a_nul_in_a_path_is_refused_before_it_can_fail_a_shared_query(service):
    service.load(two_camps())
    secret = service.http.post("/v1/keys", json={"scope": "read"}).json()["key"]
    for path in ("shop/users/u%000", "sh%00op/users/u0"):
        reply = service.http.get(
            f"/v1/datasets/{path}/recommendations", headers={"authorization": f"Bearer {secret}"}
        )
        assert reply.json()["code"] == "invalid_request"


def test_users_who_share_a_query_each_get_their_own_state(service, database):
    service.rate(("a", "x", 1), ("b", "x", 2))
    service.rate(("7", "x", 3))
    found = asyncio.run(read_states(database, ByName("shop", "rw_wrong"), ["7", None, "nobody", "a", "7"]))
    assert [(state.key, state.user_key, state.user_revision) for state in found] == [
        (None, 2, 2),
        (None, -1, 0),
        (None, -1, 0),
        (None, 0, 1),
        (None, 2, 2),
    ]
    assert asyncio.run(read_states(database, ByName("none"), ["a"]))[0].dataset is None


def test_no_scan_of_every_vector_or_every_user_runs_on_the_event_loop(service, monkeypatch):
    def noting_thread(method):
        def noted(*arguments):
            threads.append(threading.current_thread().name)
            return method(*arguments)

        return noted

    service.load(two_camps())
    service.recommended("u0")
    threads = []
    monkeypatch.setattr(CosineSearch, "of", noting_thread(CosineSearch.of))
    service.get("/items/i0/neighbors", rank=3)
    monkeypatch.setattr(CosineSearch, "nearest", noting_thread(CosineSearch.nearest))
    for _ in range(2):
        service.get("/users/u0/neighbors")
    assert threads == ["AnyIO worker thread"] * 4


def test_an_id_is_never_taken_for_the_name_of_a_route(service):
    service.rate(("ratings", "neighbors", 1), ("a", "items", 2))
    assert service.get("/items/items")["item"] == "items"
    service.delete("/users/ratings")
    assert service.get("/users")["users"] == ["a"]


@pytest.mark.parametrize("route_class", [AdmittedRoute, FastRoute])
def test_a_route_that_does_not_say_who_may_call_it_cannot_be_declared(route_class):
    async def leak() -> str: ...

    with pytest.raises(TypeError, match="who may call it"):
        APIRouter(route_class=route_class).get("/leak")(leak)


def test_a_router_that_admits_nobody_first_stops_the_start(database, tmp_path, monkeypatch):
    router = APIRouter()
    router.get("/leak")(lambda: "secret")
    monkeypatch.setattr(application, "ROUTERS", [*application.ROUTERS, router])
    with pytest.raises(TypeError, match="AdmittedRoute"), running_service(database, tmp_path):
        pass


def test_a_fast_route_refuses_a_parameter_that_it_would_not_fill():
    async def search(call: ReadKey, text: str = "") -> str: ...

    with pytest.raises(TypeError, match="needs more"):
        APIRouter(route_class=FastRoute).get("/search")(search)


def test_every_route_but_the_health_checks_asks_for_a_key_before_it_looks_at_the_input(database, tmp_path):
    with running_service(database, tmp_path, api_key="secret") as service:
        unguarded = {
            path
            for path, operations in service.http.get("/openapi.json").json()["paths"].items()
            for method in operations
            if service.http.request(method, f"{path}?unknown=1", content="{").status_code != 401
        }
    assert unguarded == {"/healthz", "/readyz"}


def test_both_classes_of_route_word_a_refusal_alike(service):
    service.load(two_camps())
    for fast, plain in (
        ("/popular?limit=x", "/users?limit=x"),
        ("/items/%ff/related", "/items/%ff"),
    ):
        assert service.call("GET", fast, status=422) == service.call("GET", plain, status=422)
    for body in (None, "x", []):
        assert service.post("/ratings", body, status=422) == service.post("/items", body, status=422)
