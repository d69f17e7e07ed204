import pytest

from rankwise.limits import MAX_JSON_BYTES
from tests.service import LUNCH

JSON = {"content-type": "application/json"}


def test_errors_are_problem_documents(service):
    for method, path, status in (
        ("GET", "/v1/datasets/none", 404),
        ("GET", "/no", 404),
        ("PUT", "/readyz", 405),
    ):
        reply = service.http.request(method, path)
        assert reply.headers["content-type"] == "application/problem+json"
        assert reply.json().keys() == {"type", "title", "status", "code", "detail"}
        assert reply.status_code == reply.json()["status"] == status


def test_a_body_without_the_json_content_type_is_told_the_header(service):
    for headers in ({}, {"content-type": "application/x-www-form-urlencoded"}):
        problem = service.call("POST", "/ratings", status=415, content="{}", headers=headers)
        assert "Content-Type: application/json" in problem["detail"]


def test_unknown_fields_and_parameters_are_named(service):
    service.load(LUNCH)
    assert "stars" in service.post("/ratings", {"user": "a", "item": "x", "stars": 1}, status=422)["detail"]
    assert "rnak" in service.configure(status=422, rnak=2)["detail"]
    assert "limit" in service.get("/users/A/neighbors", limti=3, status=422)["detail"]
    assert service.get(dataset="other", status=422)["code"] == "unknown_parameter"


def test_broken_json_is_refused(service):
    for body in ("{", '{"user": "a", "item": "x", "rating": NaN}', '{"user": "\\ud800"}', "[" * 100_000):
        assert (
            service.call("POST", "/ratings", status=422, content=body, headers=JSON)["code"] == "invalid_json"
        )


def test_an_oversized_body_is_refused(service):
    body = b" " * (MAX_JSON_BYTES + 1)
    for content in (body, iter([body])):
        assert (
            service.call("POST", "/ratings", status=413, content=content, headers=JSON)["code"]
            == "body_too_large"
        )


def test_a_mangled_cursor_is_refused(service):
    service.load(LUNCH)
    cursor = service.get("/users/A/neighbors", limit=1)["next_cursor"]
    for path in ("/users/A/neighbors", "/users/A/ratings", "/users/E/predictions"):
        for mangled in ("x", "", "é", cursor[:-3]):
            assert service.get(path, cursor=mangled, status=422)["code"] == "invalid_cursor"


def test_the_homogeneous_solver_checks_its_matrix(service):
    service.prefix = "/v1/linalg"
    answer = service.post("/homogeneous", {"matrix": [[3, 4]]})
    assert sorted(map(abs, answer["solution"])) == pytest.approx([0.6, 0.8])
    assert answer["residual"] == pytest.approx(0, abs=1e-12)
    for matrix in ([], [[]], [[1, 2], [3]], [[1] * 1001], [[1]] * 1001):
        service.post("/homogeneous", {"matrix": matrix}, status=422)


def test_a_flood_of_unknown_fields_is_one_error(service):
    flood = dict.fromkeys(map(str, range(50_000)))
    for method, path, body in (
        ("PUT", "", flood),
        ("POST", "/ratings", [flood]),
        ("POST", "/predictions", {"pairs": [flood]}),
    ):
        assert service.call(method, path, json=body, status=422)["detail"].endswith(
            "more fields than this takes"
        )


def test_a_405_allows_every_method_of_the_path(service):
    for path, allowed in (
        ("/v1/datasets/shop", "DELETE, GET, HEAD, PUT"),
        ("/v1/datasets/shop/fits", "POST"),
        ("/web/main.js", "GET, HEAD"),
    ):
        reply = service.http.patch(path)
        assert (reply.status_code, reply.headers["allow"]) == (405, allowed)


def test_a_forwarded_prefix_that_is_no_plain_path_is_ignored(service):
    for prefix in ("//example.com", "/'+alert(1)+'", "rankwise"):
        assert (
            "url: '/openapi.json'" in service.http.get("/docs", headers={"X-Forwarded-Prefix": prefix}).text
        )
