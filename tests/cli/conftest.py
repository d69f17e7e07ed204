import json

import pytest
from typer.testing import CliRunner

from rankwise.cli import cli
from tests.service import LUNCH, two_camps


class CommandLine:
    """`rankwise` in this process. A call fails the test unless it ends as expected."""

    def __call__(self, *arguments, stdin=None):
        result = self._run(arguments, stdin)
        assert (result.exit_code, result.stderr) == (0, ""), result.output
        return result.stdout

    def json(self, *arguments, stdin=None):
        return json.loads(self(*arguments, "--json", stdin=stdin))

    def rows(self, *arguments):
        return [line.split() for line in self(*arguments).splitlines()]

    def refusal(self, *arguments, stdin=None):
        result = self._run(arguments, stdin)
        assert result.exit_code != 0
        assert result.stdout == ""
        (line,) = result.stderr.splitlines()
        return line

    @staticmethod
    def _run(arguments, stdin):
        return CliRunner().invoke(cli, [*map(str, arguments)], input=stdin, catch_exceptions=False)


@pytest.fixture
def rankwise(database_url, tmp_path, monkeypatch):
    """Shares its database with `service`, and works in an empty folder."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setenv("RANKWISE_DATABASE_URL", database_url)
    monkeypatch.setenv("RANKWISE_CACHE_DIR", str(tmp_path / "cache"))
    return CommandLine()


@pytest.fixture
def lunch(service):
    service.load(LUNCH, method="classic", rank=2, fill=5, scale=[0, 11])
    return service


@pytest.fixture
def camps(service):
    service.load(two_camps())
    service.post(
        "/items", [{"item": f"i{n}", "title": f"Film {n}", "tags": [f"third{n % 3}"]} for n in range(40)]
    )
    return service
