"""What can be tried of the Dockerfile and the Compose file without a Docker engine."""

import json
import re
import subprocess
import sys
from pathlib import Path

import yaml

from tests.databases import on_sqlite
from tests.processes import free_port

ROOT = Path(__file__).parents[1]


@on_sqlite
def test_the_health_check_follows_readiness_whatever_proxy_is_set(processes, database):
    def healthy():
        proxy = {"http_proxy": f"http://127.0.0.1:{free_port()}", "no_proxy": "", "NO_PROXY": ""}
        environment = processes.environment | proxy | {"RANKWISE_PORT": str(port)}
        check = subprocess.run([sys.executable, *arguments], env=environment, capture_output=True)
        return {0: True, 1: False}[check.returncode]

    command = re.search(r"HEALTHCHECK .*\n\s+CMD (.*)", (ROOT / "Dockerfile").read_text())
    _, *arguments = json.loads(command[1])
    port = free_port()
    assert not healthy()
    processes.serve("api", port=port)
    assert healthy()
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    assert not healthy()


def test_the_network_that_containers_share_belongs_to_one_that_does_nothing():
    """A container that restarts gets a new network, and those that had joined it are cut off."""
    services = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
    (shared,) = {services[name]["network_mode"] for name in ("worker", "dask-scheduler", "dask-worker")}
    assert services[shared.removeprefix("service:")]["command"] == ["sleep", "infinity"]
