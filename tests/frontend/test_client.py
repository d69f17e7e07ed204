"""A TypeScript client, generated from a real server with default options, compiles and works."""

import shutil
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.processes import Processes, eventually, free_port, listens

EXAMPLE = Path(__file__).parents[2] / "examples" / "frontend"
KEY = "admin-key-of-the-frontend-tests"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The example and `calls.ts`, built against a running demo by the commands of docs/frontends.md."""
    if not (shutil.which("npm") and (EXAMPLE / "node_modules").exists()):
        pytest.skip("run `npm ci` in examples/frontend")
    folder, port = tmp_path_factory.mktemp("frontend"), free_port()
    built = shutil.ignore_patterns("node_modules", "dist", "rankwise.d.ts")
    shutil.copytree(EXAMPLE, folder, ignore=built, dirs_exist_ok=True)
    shutil.copy(Path(__file__).with_name("calls.ts"), folder)
    (folder / "node_modules").symlink_to(EXAMPLE / "node_modules")
    with closing(Processes(f"sqlite:///{folder}/unused.db", folder)) as processes:
        processes.environment |= {"RANKWISE_API_KEY": KEY, "TMPDIR": str(folder)}
        _, client = processes.serve("demo", RANKWISE_CORS_ORIGINS=f"http://127.0.0.1:{port}")
        client.http.headers["Authorization"] = f"Bearer {KEY}"
        processes.environment |= {
            "RANKWISE_URL": str(client.http.base_url).rstrip("/"),
            "PORT": str(port),
            "npm_config_update_notifier": "false",
        }
        for script in ("generate", "build"):
            done = run(processes, "npm", "run", script)
            assert done.returncode == 0, done.stdout + done.stderr
        yield SimpleNamespace(processes=processes, http=client.http, port=port)


def run(processes, *command):
    options = {"cwd": processes.folder, "env": processes.environment, "timeout": 180}
    return subprocess.run(command, capture_output=True, text=True, **options)


def test_ordinary_calls_work(site):
    done = run(site.processes, "node", "dist/calls.js")
    assert done.returncode == 0, done.stderr


def test_a_click_in_the_example_is_counted(site, browser):
    def clicks():
        stats = site.http.get("/v1/datasets/generated-shop/scenarios/home/stats").json()
        return sum(variant["clicks"] for variant in stats["variants"])

    before = clicks()
    site.processes.start("start", program="npm")
    eventually(lambda: listens(site.port), seconds=30)
    with closing(browser.new_page()) as page:
        page.goto(f"http://127.0.0.1:{site.port}")
        expect(page.get_by_role("button")).to_have_count(6)
        page.get_by_role("button").first.click()
        expect(page.get_by_role("status")).to_contain_text("Sent a click")
    assert eventually(lambda: clicks() - before, seconds=30) == 1


def test_the_lock_file_names_no_registry():
    assert '"resolved"' not in (EXAMPLE / "package-lock.json").read_text()
