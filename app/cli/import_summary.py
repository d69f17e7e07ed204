"""What became of a file, for a person to check."""

import shlex
from typing import TYPE_CHECKING

from app.cli.output import say

if TYPE_CHECKING:
    from app.api.routes.transfer import ImportOutcome

ERRORS_SHOWN = 10


def print_outcome(outcome: "ImportOutcome", dataset: str) -> None:
    dry_run = outcome.status == "dry_run"
    place = f"the new dataset {dataset!r}" if outcome.dataset_created else repr(dataset)
    say(f"{'Dry run: would store' if dry_run else 'Stored'} {outcome.accepted:,} {outcome.kind} in {place}.")
    print_reading(outcome)
    if outcome.kind == "ratings" and not dry_run:
        say(f"Next: rankwise fit {shlex.quote(dataset)}")


def print_reading(outcome: "ImportOutcome") -> None:
    reading = dict(vars(outcome.read_as)) if outcome.read_as else {}
    columns = reading.pop("columns", None) or {
        name.removesuffix("_column"): [reading.pop(name)] for name in [*reading] if name.endswith("_column")
    }
    facts = {
        "Read as": [f"{name} {value!r}" for name, value in reading.items() if value is not None],
        "Columns": [f"{field} = {' + '.join(names)}" for field, names in columns.items() if any(names)],
        "Also": [
            f"{count:,} {name}"
            for name in ("superseded", "skipped", "hidden", "rejected")
            if (count := getattr(outcome, name))
        ],
    }
    if values := outcome.values:
        common = " ".join(f"{each.value:g}" for each in values.most_common[:5])
        facts["Values"] = [
            f"{values.min:g} to {values.max:g}",
            f"mean {values.mean:.2f}",
            f"commonest {common}",
        ]
    for label in ("Read as", "Columns", "Values", "Also"):
        if facts.get(label):
            say(f"  {label:<8} {', '.join(facts[label])}")
    for error in outcome.errors[:ERRORS_SHOWN]:
        say(f"  line {error.line}: {error.reason}")
    if outcome.rejected > ERRORS_SHOWN:
        say(f"  and {outcome.rejected - ERRORS_SHOWN:,} more")
