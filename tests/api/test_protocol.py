"""What leaves a real server's socket."""

import socket

import pytest

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def test_every_answer_arrives_whole_in_one_piece_even_if_the_connection_then_closes(processes):
    port = processes.serve("api")[1].http.base_url.port

    def first_piece(line, *headers):
        with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
            connection.sendall("\r\n".join([line, "Host: localhost", *headers, "", ""]).encode())
            head, _, body = connection.recv(2**16).partition(b"\r\n\r\n")
        return int(head.split()[1]), body

    for _ in range(20):
        assert first_piece("GET /healthz HTTP/1.1") == (200, b'{"status":"ok"}')
    assert first_piece("GET /healthz HTTP/1.1", "Connection: close") == (200, b'{"status":"ok"}')
    assert first_piece("HEAD /healthz HTTP/1.1") == (200, b"")
    status, body = first_piece("NONSENSE")
    assert (status, b"invalid_http" in body) == (400, True)
