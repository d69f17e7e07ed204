"""`rankwise health`: what is wrong with a dataset."""

import typer

from rankwise.cli.output import print_json, say
from rankwise.cli.parameters import AsJson, Dataset

# Apart from 1 and 2, with which a command fails or is misused.
FOUND_TROUBLE = 3


def health(dataset: Dataset, as_json: AsJson = False) -> None:
    """Say what is wrong with a dataset, and how to mend it. Exits with 3 if anything is."""
    from rankwise.cli.validation import checked_id
    from rankwise.cli.workspace import open_workspace
    from rankwise.services.health.report import health_of

    with open_workspace() as workspace:
        report = health_of(workspace.call(), checked_id(dataset))
    if as_json:
        print_json(report)
    elif not report.findings:
        say("Nothing is wrong.")
    else:
        for finding in report.findings:
            say(f"{finding.code}: {finding.detail}")
    if report.findings:
        raise typer.Exit(FOUND_TROUBLE)
