from tests.service import running_service


def test_without_a_key_other_hosts_and_origins_are_refused(service):
    for headers in ({"host": "rebound.example"}, {"origin": "https://page.example"}, {"origin": "null"}):
        service.call("PUT", status=403, headers=headers)
    service.get(status=404)
    for host in ("localhost:8000", "[::1]:8000", "127.0.0.1"):
        service.call("PUT", headers={"host": host, "origin": f"http://{host}"})


def test_with_a_key_only_health_and_docs_are_open(database, tmp_path):
    with running_service(database, tmp_path, api_key="secret") as service:
        for headers in ({}, {"authorization": "Bearer wrong"}, {"authorization": "secret"}):
            assert service.call("PUT", status=401, headers=headers)["code"] == "unauthorized"
        service.call("PUT", headers={"authorization": "Bearer secret", "host": "recommend.example"})
        for path in ("/healthz", "/readyz", "/openapi.json"):
            assert service.http.get(path).status_code == 200
