import shutil
import subprocess

import pytest


@pytest.fixture
def promtool():
    """Runs Prometheus' own checker, and fails the test if it objects."""
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")

    def run(*arguments):
        done = subprocess.run(["promtool", *map(str, arguments)], capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stdout + done.stderr

    return run
