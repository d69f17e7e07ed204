"""docs/nginx.conf in a real nginx, at the root and under a prefix."""

from contextlib import closing

import httpx2
import pytest

from tests.processes import Processes
from tests.service import LUNCH, Client
from tests.web.nginx import SHIPPED, running_nginx
from tests.web.visit import admin_client

BARE = "server { listen 80; proxy_read_timeout 1m; location / { proxy_pass http://127.0.0.1:8000; } }"


@pytest.fixture(params=["", "/rankwise"], ids=["root", "prefix"])
def prefix(request):
    return request.param


@pytest.fixture
def client(nginx, prefix):
    with admin_client(nginx + prefix) as proxied:
        client = Client(proxied)
        client.rate(*LUNCH)
        yield client
        client.delete()


def test_ids_arrive_as_they_were_encoded(client):
    client.rate(("A/ratings/Pizza", "Korean", 1), ("50% é?#", "Korean", 2))
    assert client.stored("50%25%20%C3%A9%3F%23") == {"Korean": 2}
    client.delete("/users/A%2Fratings%2FPizza")
    assert client.stored("A")["Pizza"] == 2
    assert "A/ratings/Pizza" not in client.get("/export").text


def test_large_files_and_long_queries_pass(client):
    rows = "".join(f"{n % 100:0200},{n // 100:0200},3\n" for n in range(5000)).encode()  # over nginx's 1 MB
    assert client.upload(iter([b"user,item,rating\n", rows]))["accepted"] == 5000
    assert client.upload(b"user,item,rating\n" + rows, dry_run=True)["accepted"] == 5000
    export = client.get("/export")
    assert export.headers["transfer-encoding"] == "chunked"
    assert len(export.text.splitlines()) == 1 + len(LUNCH) + 5000
    assert len(client.predicted("A", *(f"{n:0200}" for n in range(50)))) == 50


def test_a_fit_can_be_waited_for_or_followed_by_its_location(client, nginx, prefix):
    assert client.post("/fits", wait=True)["status"] == "succeeded"
    queued = client.http.post(f"{client.prefix}/fits")
    assert queued.headers["location"] == f"{prefix}/v1/datasets/shop/fits/{queued.json()['id']}"
    assert client.http.get(nginx + queued.headers["location"]).json()["id"] == queued.json()["id"]


def test_the_api_reference_keeps_the_prefix(client, prefix):
    assert f"url: '{prefix}/openapi.json'" in client.http.get("/docs").text
    assert client.http.get("/openapi.json").json().get("servers", [{"url": ""}]) == [{"url": prefix}]
    assert client.http.put("/v1/datasets/shop/fits").headers["allow"] == "POST"


@pytest.mark.parametrize("prefix", ["/rankwise"])
def test_the_prefix_alone_leads_to_the_dashboard(client, nginx, prefix):
    assert client.http.get(nginx + prefix).headers["location"] == f"{prefix}/"


def test_a_service_with_no_key_trusts_nobody_through_nginx(tmp_path):
    with closing(Processes(f"sqlite:///{tmp_path}/rankwise.db", tmp_path)) as processes:
        _, direct = processes.serve("api")
        direct.configure()
        claims = {"host": "localhost", "x-forwarded-for": "127.0.0.1", "via": ""}
        for site, prefix in ((SHIPPED, ""), (SHIPPED, "/rankwise"), (BARE, "")):
            with running_nginx(tmp_path, direct.http.base_url.port, site) as origin:
                reply = httpx2.delete(origin + prefix + direct.prefix, headers=claims, trust_env=False)
            assert (reply.status_code, reply.json()["code"]) == (403, "proxy_not_allowed")
        assert direct.get()["name"] == "shop"
