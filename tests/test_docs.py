import re
import shutil
import subprocess
from pathlib import Path

import pytest

from app.dataset_settings import DatasetSettings
from app.settings import Settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Each answer on a line of its own, and a stop at the first that is an error.
PRELUDE = 'set -e; curl() { command curl --silent --show-error --fail-with-body --noproxy "*" "$@"; echo; }\n'


def curl_blocks(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return "".join(block for block in blocks if "curl" in block)


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_commands_of_the_readme_and_the_api_page_work(processes):
    def run(commands):
        script = PRELUDE + commands.replace("http://127.0.0.1:8000", str(client.http.base_url).rstrip("/"))
        done = subprocess.run(["bash", "-c", script], capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, done.stdout[-1000:] + done.stderr
        return done.stdout

    _, client = processes.serve()
    lunch = curl_blocks("README.md")
    answered = re.findall(r'"user":"E","item":"(\w+)","title":null,"rating":([\d.]+)', run(lunch))
    promised = re.findall(r"(Korean|Hamburger) (\d\.\d+)", lunch)
    assert len(promised) == 4
    assert sorted((food, f"{float(rating):.3f}") for food, rating in answered) == sorted(promised)
    # By the time that the page pins a version, it has erased users, so only the newest is left.
    newest = "$(curl $D | grep -o 'model_version\":[0-9]*' | head -n 1 | cut -d: -f2)"
    tasks = curl_blocks("docs/api.md").replace("'{\"version\": 1}'", f'"{{\\"version\\": {newest}}}"')
    run(lunch.splitlines()[0] + "\n" + tasks)


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("deployment.md", {f"RANKWISE_{name.upper()}" for name in Settings.model_fields}),
        ("api.md", set(DatasetSettings.model_fields)),
    ],
)
def test_the_settings_documented_are_those_there_are(page, names):
    section = (ROOT / "docs" / page).read_text().partition("\n## Settings")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)) == names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
