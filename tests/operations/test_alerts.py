import re
from pathlib import Path

from rankwise.services.health.findings import CODES
from tests.databases import on_sqlite

DOCS = Path(__file__).parents[2] / "docs"
RULES = DOCS / "alerts.yml"


def test_the_rules_are_valid_and_fire_when_they_should(promtool):
    promtool("check", "rules", RULES)
    promtool("test", "rules", Path(__file__).with_name("alerts_test.yml"))


@on_sqlite
def test_the_rules_read_metrics_that_exist(service):
    service.configure()
    exposed = set(re.findall(r"^rankwise_\w+", service.http.get("/metrics").text, re.MULTILINE))
    assert set(re.findall(r"rankwise_\w+", RULES.read_text())) <= exposed


def test_the_manual_covers_every_finding_and_alert():
    page = (DOCS / "troubleshooting.md").read_text()
    assert tuple(re.findall(r"^### `(\w+)`", page, re.MULTILINE)) == CODES
    assert set(re.findall(r"`(Rankwise\w+)`", page)) == set(re.findall(r"alert: (\w+)", RULES.read_text()))
