import json

from typer.testing import CliRunner

from rankwise.cli import cli
from rankwise.store import heartbeat


def test_health_gives_the_findings_of_the_api_and_a_status_to_match(rankwise, lunch):
    printed = CliRunner().invoke(cli, ["health", "shop"])
    assert printed.exit_code == 3
    assert printed.stdout.startswith("no_worker: No worker has run")
    assert json.loads(CliRunner().invoke(cli, ["health", "shop", "--json"]).stdout) == lunch.get("/health")

    heartbeat.beat(lunch.database)
    assert rankwise("health", "shop") == "Nothing is wrong.\n"
    assert "no dataset" in rankwise.refusal("health", "mistyped")
