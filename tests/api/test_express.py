from fastapi.testclient import TestClient

from app.api.application import create_app
from app.api.express import Express
from app.settings import Settings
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
    app.user_middleware = [layer for layer in app.user_middleware if layer.cls is not Express]
    with TestClient(app, base_url="http://127.0.0.1") as plain:
        for method, path, body in REQUESTS * 2:
            short, long = (
                http.request(method, service.prefix + path, json=body) for http in (service.http, plain)
            )
            assert (short.status_code, short.json()) == (long.status_code, long.json()), path
