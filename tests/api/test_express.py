import threading

from fastapi.testclient import TestClient

from app.api.application import create_app
from app.model.neighbors.cosines import CosineSearch
from app.settings import Settings
from app.store.heads import read_heads
from tests.service import two_camps

REQUESTS = [
    ("GET", "/users/u0/recommendations", None),
    ("GET", "/users/changed/recommendations?limit=3&exclude=i1&exclude=i3", None),
    ("GET", "/users/nobody/recommendations?candidates=i1&explain=true&rank_by=rating", None),
    ("GET", "/users/u0/recommendations?limit=0", None),
    ("GET", "/users/%ff/recommendations", None),
    ("GET", "/users/u0/recommendations/", None),
    ("GET", "/users/u0/predictions?" + "&".join(f"item=i{n}" for n in range(9)), None),
    ("GET", "/users/u0/predictions?limit=2", None),
    ("GET", "/items/i0/neighbors?rank=2", None),
    ("GET", "/items/none/neighbors", None),
    ("GET", "/popular?tag=none", None),
    ("GET", "/top-rated?limt=1", None),
    ("POST", "/predictions", {"pairs": [{"user": "u0", "item": 7}]}),
    ("POST", "/predictions", {"pairs": [{"user": "u0"}]}),
    ("POST", "/recommendations", {"users": ["u0", "changed"]}),
    ("POST", "/ratings", {"user": "changed", "item": "i1", "rating": 5, "timestamp": 1}),
    ("POST", "/ratings", {"user": "changed", "item": "", "rating": 5}),
]


def test_the_short_way_answers_as_fastapi_does(service, database, tmp_path):
    service.load(two_camps())
    service.rate(("changed", "i1", 5))
    app = create_app(Settings(cache_dir=tmp_path / "plain"), database)
    app.express.takes = lambda _scope: False
    with TestClient(app, base_url="http://127.0.0.1") as plain:
        for method, path, body in REQUESTS * 2:
            short, long = (
                http.request(method, service.prefix + path, json=body) for http in (service.http, plain)
            )
            assert (short.status_code, short.json()) == (long.status_code, long.json()), path


def test_a_nul_in_a_path_is_refused_before_it_can_fail_a_shared_query(service):
    service.load(two_camps())
    secret = service.http.post("/v1/keys", json={"scope": "read"}).json()["key"]
    for path in ("shop/users/u%000", "sh%00op/users/u0"):
        reply = service.http.get(
            f"/v1/datasets/{path}/recommendations", headers={"authorization": f"Bearer {secret}"}
        )
        assert reply.json()["code"] == "invalid_request"


def test_users_who_share_a_query_each_get_their_own_head(service, database):
    service.rate(("a", "x", 1), ("b", "x", 2))
    service.rate(("7", "x", 3))
    found = read_heads(database, ("rw_wrong", "shop"), ["7", None, "nobody", "a", "7"])
    assert [(key, head.user_key, head.user_revision) for key, head in found] == [
        (None, 2, 2),
        (None, -1, 0),
        (None, -1, 0),
        (None, 0, 1),
        (None, 2, 2),
    ]
    assert read_heads(database, (None, "none"), ["a"]) == [(None, None)]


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
