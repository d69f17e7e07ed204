import json
import logging

from prometheus_client.parser import text_string_to_metric_families

from rankwise.logs import JsonFormatter
from tests.databases import on_sqlite
from tests.service import LUNCH


def sample(http, name, **labels):
    families = text_string_to_metric_families(http.get("/metrics").text)
    found = (s for family in families for s in family.samples if s.name == f"rankwise_{name}")
    return sum(s.value for s in found if labels.items() <= s.labels.items())


def test_metrics_tell_of_models_and_fallbacks(service):
    awkward = service.other('a"b%5C')
    awkward.load(LUNCH)
    awkward.rate(("E", "Korean", 1), ("E", "Hamburger", 2))
    awkward.delete("/users/A/ratings/Pizza")
    before = sample(service.http, "answers_total", basis="popular")
    awkward.recommended("nobody")
    assert sample(service.http, "answers_total", basis="popular") == before + 1
    assert sample(service.http, "unfitted_ratings", dataset='a"b\\') == 3
    assert sample(service.http, "fit_stage_seconds", stage="load") > 0
    assert sample(service.http, "model_age_seconds") > 0


@on_sqlite
def test_request_counts_are_right_with_several_processes(processes):
    _, client = processes.serve("api", "--processes", "2")
    for _ in range(40):
        client.call("GET", "/users/someone/ratings", status=404, headers={"connection": "close"})
    for _ in range(6):
        client.http.get("/healthz", headers={"connection": "close"})
        route = "/v1/datasets/{dataset}/users/{user}/ratings"
        assert sample(client.http, "request_seconds_count", route=route, status="404") == 40


def test_the_log_has_request_ids_and_no_secrets_or_user_ids(service, caplog, monkeypatch):
    caplog.handler.setFormatter(JsonFormatter())
    caplog.set_level(logging.DEBUG, "rankwise")
    headers = {"x-request-id": "trace-1", "authorization": "Bearer hunter2"}
    assert (
        service.http.get(f"{service.prefix}/users/alice/ratings", headers=headers).headers["x-request-id"]
        == "trace-1"
    )
    monkeypatch.setattr("rankwise.store.datasets.get", lambda *_: 1 / 0)
    crashed = service.http.get(service.prefix, headers={"x-request-id": "not usable"})
    refused, failure, _ = map(json.loads, caplog.text.splitlines())
    assert (refused["request_id"], refused["status"]) == ("trace-1", 401)
    assert failure["request_id"] == crashed.headers["x-request-id"]
    assert failure["request_id"] in crashed.json()["detail"]
    assert "ZeroDivisionError" in failure["exception"]
    assert "hunter2" not in caplog.text
    assert "alice" not in caplog.text
