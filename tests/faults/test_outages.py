from contextlib import suppress

import pytest

from tests.load import Load
from tests.processes import eventually
from tests.service import two_camps


def recovers(client, load):
    eventually(lambda: client.http.get("/readyz").is_success)
    assert eventually(lambda: client.http.post(f"{client.prefix}/fits?wait=true").json().get("model_version"))
    assert load.faults == []
    assert load.lost_writes(client) == []


def test_a_database_restart_is_a_503_and_then_over(cluster, forks_on):
    with forks_on(cluster.url) as forks:
        server, client = forks.serve()
        client.rate(*two_camps())
        client.post("/fits", wait=True)
        family = forks.group(server)
        with Load([client]) as load:
            load.wait_for("writes", 20)
            cluster.crash()
            load.wait_for(503, 20)
            assert [client.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
            assert "rankwise_database_up 0.0" in client.http.get("/metrics").text
            cluster.start()
            load.wait_for("writes", 20)
        recovers(client, load)
        assert forks.group(server) == family


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_a_full_disk_is_a_503_and_then_over(kind, small_disk, forks_on, request):
    cluster = request.getfixturevalue("cluster") if kind == "postgresql" else None
    with forks_on(cluster.url if cluster else f"sqlite:///{small_disk}/rankwise.db") as forks:
        _, client = forks.serve(TMPDIR=str(small_disk), RANKWISE_CACHE_DIR=str(small_disk / "cache"))
        client.rate(*two_camps())
        client.post("/fits", wait=True)
        client.upload("user,item,rating\na,i1,1\n")
        with Load([client]) as load:
            load.wait_for("writes", 10)
            with suppress(OSError):
                (small_disk / "ballast").write_bytes(bytes(100 * 2**20))
            batch = [{"user": f"bulk{n}", "item": "i0", "rating": 1} for n in range(5000)]
            assert client.post("/ratings", batch, status=503)["code"] == "database_unavailable"
            client.upload("user,item,rating\n" + "bulk,i1,1\n" * 100_000, status=503)
            (small_disk / "ballast").unlink()
            load.wait_for("writes", 10)
        recovers(client, load)
        assert client.stored("bulk0") == client.stored("bulk") == {}
