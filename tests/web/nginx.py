"""A real nginx in front of a service."""

import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.processes import eventually, free_port, listens

SHIPPED = (Path(__file__).parents[2] / "docs" / "nginx.conf").read_text()


@contextmanager
def running_nginx(folder, upstream, site=SHIPPED):
    """The origin of an nginx that serves `site`, of which only the two addresses are changed."""
    if not shutil.which("nginx"):
        pytest.skip("nginx is not on PATH")
    port = free_port()
    site = site.replace("127.0.0.1:8000", f"127.0.0.1:{upstream}")
    (folder / "site.conf").write_text(site.replace("listen 80;", f"listen 127.0.0.1:{port};"))
    spools = "".join(
        f"{use}_temp_path {use};" for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    # A default timeout this short fails a slow request unless the site sets its own.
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
