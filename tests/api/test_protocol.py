"""What a real server makes of the bytes on its socket."""

import gzip
import json
import socket
import time
import zlib
from contextlib import closing
from http.client import HTTPResponse

import pytest

from tests.forks import Forks
from tests.processes import eventually
from tests.service import two_camps

PAGE = "https://shop.example"
JSON = "Content-Type: application/json"
H2C = ["Connection: Upgrade, HTTP2-Settings", "Upgrade: h2c", "HTTP2-Settings: AAMAAABkAAQAAP__"]
SETTINGS = b'{"feedback": "events"}'
FRAMINGS = {
    "length": (f"Content-Length: {len(SETTINGS)}", SETTINGS),
    "chunked": ("Transfer-Encoding: chunked", b"%x\r\n%s\r\n0\r\n\r\n" % (len(SETTINGS), SETTINGS)),
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with closing(Forks(f"sqlite:///{folder}/rankwise.db", folder)) as processes:
        _, shop = processes.serve("api", RANKWISE_CORS_ORIGINS=PAGE)
        shop.rate(*two_camps())
        yield shop


@pytest.fixture
def connection(shop):
    with connect(shop) as connection:
        yield connection


def connect(shop):
    return socket.create_connection(("127.0.0.1", shop.http.base_url.port), timeout=10)


def head(line, *headers):
    return "\r\n".join([line, "Host: localhost", *headers, "", ""]).encode()


def reply_on(connection):
    reply = HTTPResponse(connection)
    reply.begin()
    return reply.status, json.loads(reply.read())


def test_every_answer_arrives_whole_in_one_piece_even_if_the_connection_then_closes(shop):
    def first_piece(line, *headers):
        with connect(shop) as connection:
            connection.sendall(head(line, *headers))
            start, _, body = connection.recv(2**16).partition(b"\r\n\r\n")
        return int(start.split()[1]), body

    for _ in range(20):
        assert first_piece("GET /healthz HTTP/1.1") == (200, b'{"status":"ok"}')
    assert first_piece("GET /healthz HTTP/1.1", "Connection: close") == (200, b'{"status":"ok"}')
    assert first_piece("HEAD /healthz HTTP/1.1") == (200, b"")
    for line in ("NONSENSE", "CONNECT /healthz HTTP/1.1"):
        status, body = first_piece(line)
        assert (status, b"invalid_http" in body) == (400, True)


@pytest.mark.parametrize("framing", FRAMINGS)
@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("offer", [H2C, ["Connection: close, Upgrade", "Upgrade: websocket"]])
def test_an_offer_to_upgrade_loses_no_body(shop, connection, framing, late, offer):
    header, body = FRAMINGS[framing]
    request = head("PUT /v1/datasets/upgraded HTTP/1.1", *offer, JSON, header)
    if late:
        connection.sendall(request)
        shop.http.get("/healthz")  # by its answer, the server has read the head
        connection.sendall(body)
    else:
        connection.sendall(request + body)
    status, dataset = reply_on(connection)
    shop.http.delete("/v1/datasets/upgraded")
    assert (status, dataset["feedback"]) == (200, "events")


def test_requests_that_offer_an_upgrade_may_follow_each_other_at_once(shop, connection):
    line = "POST /v1/datasets/shop/ratings HTTP/1.1"
    bodies = [b'{"user": "piped", "item": "i%d", "rating": 3}' % number for number in range(3)]
    requests = [head(line, *H2C, JSON, f"Content-Length: {len(body)}") + body for body in bodies]
    connection.sendall(b"".join(requests) + head("GET /healthz HTTP/1.1", "Connection: close"))
    assert connection.makefile("rb").read().count(b"200 OK") == 4
    assert shop.stored("piped") == {"i0": 3, "i1": 3, "i2": 3}


@pytest.mark.parametrize("offer", [[], H2C])
@pytest.mark.parametrize("sent", [b"", b"{}"])
def test_a_body_shorter_than_announced_stores_nothing(shop, connection, offer, sent):
    def refusals():
        counter = 'rankwise_request_seconds_count{method="PUT",route="/v1/datasets/{dataset}",status="400"}'
        return [line for line in shop.http.get("/metrics").text.splitlines() if line.startswith(counter)]

    before = refusals()
    connection.sendall(head("PUT /v1/datasets/cut HTTP/1.1", *offer, JSON, "Content-Length: 22") + sent)
    connection.shutdown(socket.SHUT_WR)
    eventually(lambda: refusals() != before, seconds=10)
    assert shop.http.get("/v1/datasets/cut").status_code == 404


def test_an_idle_connection_outlasts_uvicorns_five_seconds(connection):
    for pause in (0, 5.5):
        time.sleep(pause)
        connection.sendall(head("GET /healthz HTTP/1.1"))
        assert reply_on(connection) == (200, {"status": "ok"})


def test_a_preflight_may_name_any_header(shop):
    names = "authorization,baggage,sentry-trace,traceparent,tracestate"
    asked = {"access-control-request-method": "POST", "access-control-request-headers": names}
    reply = shop.call("OPTIONS", "/events", headers=asked | {"origin": PAGE})
    assert reply.headers["access-control-allow-headers"] == names
    shop.call("OPTIONS", "/events", headers=asked | {"origin": "https://other.example"}, status=400)


def test_compressed_json_is_refused_as_such(shop):
    for content, encoding in (
        (gzip.compress(SETTINGS), {"content-encoding": "gzip"}),
        (gzip.compress(SETTINGS), {}),
        (zlib.compress(SETTINGS), {"content-encoding": "deflate"}),
    ):
        headers = {"content-type": "application/json"} | encoding
        assert shop.call("PUT", content=content, headers=headers, status=415)["code"] == "compressed_body"


def test_head_on_a_scenarios_list_is_checked_but_neither_logged_nor_rotated(shop):
    def head_status(path, **params):
        return shop.http.head(shop.prefix + path, params=params).status_code

    def lists_logged():
        return shop.get("/scenarios/home/stats")["variants"][0]["lists"]

    shop.save_scenario("home", limit=3, rotate=1)
    first = shop.recommended("u0", limit=3)
    assert head_status("/users/u0/recommendations", scenario="home") == 200
    assert head_status("/popular", scenario="home", user="u0") == 200
    assert head_status("/popular", scenario="nowhere") == 404
    assert shop.recommended("u0", scenario="home") == first
    assert eventually(lists_logged) == 1
