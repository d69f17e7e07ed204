"""docs/nginx.conf in a real nginx, at the root and under a prefix."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect

from tests.processes import eventually, free_port, listens
from tests.service import LUNCH, Client
from tests.web.visit import Visit

SHIPPED = Path(__file__).parents[2] / "docs" / "nginx.conf"

pytestmark = pytest.mark.skipif(not shutil.which("nginx"), reason="nginx is not on PATH")


@pytest.fixture(scope="module")
def nginx(http, tmp_path_factory):
    """Its origin. Only the two addresses of the shipped file are changed."""
    folder, port = tmp_path_factory.mktemp("nginx"), free_port()
    site = SHIPPED.read_text().replace("127.0.0.1:8000", f"127.0.0.1:{http.base_url.port}")
    (folder / "site.conf").write_text(site.replace("listen 80;", f"listen 127.0.0.1:{port};"))
    spools = "".join(
        f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    # A default timeout this short fails a slow request unless the shipped file sets its own.
    (folder / "nginx.conf").write_text(
        "daemon off; pid nginx.pid; error_log stderr; events {}"
        f"http {{ access_log off; proxy_read_timeout 10ms; {spools} include site.conf; }}"
    )
    with subprocess.Popen(["nginx", "-p", folder, "-c", folder / "nginx.conf", "-e", "stderr"]) as server:
        try:
            eventually(lambda: listens(port), seconds=10)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.terminate()


@pytest.fixture(params=["", "/rankwise"], ids=["root", "prefix"])
def prefix(request):
    return request.param


@pytest.fixture
def client(nginx, prefix, http):
    key = {"Authorization": http.headers["Authorization"]}
    with httpx2.Client(base_url=nginx + prefix, headers=key, timeout=120, trust_env=False) as proxied:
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
def test_the_dashboard_asks_for_nothing_outside_its_prefix(client, nginx, prefix, browser, docs_origin):
    assert client.http.get(nginx + prefix).headers["location"] == f"{prefix}/"
    with closing(browser.new_context()) as context:
        visit = Visit(context.new_page(), nginx + prefix, docs_origin)
        page = visit.open()
        expect(page.get_by_role("link", name="shop").first).to_be_visible()
        reference = page.get_by_role("link", name="API reference")
        assert reference.evaluate("link => link.href") == f"{nginx}{prefix}/docs"
    assert visit.faults == []
