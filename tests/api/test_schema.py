"""Generated requests get no server error, and no answer that the OpenAPI page does not describe."""

import subprocess
import sys
from pathlib import Path

from tests.service import LUNCH

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
CONFIG = """
[parameters]
"path.dataset" = "shop"
"query.wait" = false

[[operations]]
include-operation-id-regex = "^(list_|predict_|recommend_|get_item)"
parameters = { "path.dataset" = "shop", "path.user" = "E", "path.item" = "Pizza" }
"""


def test_schemathesis_finds_nothing(forks, service):
    service.load(LUNCH)
    service.post("/items", {"item": "Pizza", "title": "Luigi's", "tags": ["italian"]})
    _, client = forks.serve("api", RANKWISE_LOG_LEVEL="warning")
    (forks.folder / "schemathesis.toml").write_text(CONFIG)
    command = [
        *(
            Path(sys.executable).with_name("schemathesis"),
            "run",
            str(client.http.base_url.join("/openapi.json")),
        ),
        *("--checks", CHECKS, "--phases", "examples,fuzzing", "--max-examples", "12", "--seed", "0"),
        *("--exclude-operation-id", "delete_dataset", "--suppress-health-check", "all", "--no-color"),
    ]
    run = subprocess.run(command, cwd=forks.folder, capture_output=True, text=True, timeout=400)
    assert run.returncode == 0, "\n".join(line[:300] for line in (run.stdout + run.stderr).splitlines())
    assert not service.get()["up_to_date"], "no generated write reached the dataset"
