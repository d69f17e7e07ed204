"""What a rehearsal found, as a model's summary holds it, and how long later fits may rely on it."""

from typing import Any, TypedDict

from app.model.lists.choice import ListChoice
from app.model.refit import Inheritance, inherit
from app.model.rehearsal import Rehearsal
from app.model.table import FitOptions, Table
from app.store.datasets import Dataset
from app.worker.previous import Previous

# Since the last rehearsal: the share of the ratings written or deleted, and the number of refits.
MAX_CHANGED_SHARE = 0.05
MAX_REFITS = 20


class Rehearsed(TypedDict):
    """The dataset as it stood at the rehearsal."""

    settings: str
    change_count: int
    ratings: int


class Findings(TypedDict):
    quality: object
    chosen: dict[str, Any] | None
    rehearsed: Rehearsed | None
    carried_from: int | None


def of_rehearsal(rehearsal: Rehearsal | None, dataset: Dataset, table: Table) -> Findings:
    if rehearsal is None:
        return Findings(quality=None, chosen=None, rehearsed=None, carried_from=None)
    rehearsed = _state(dataset, table)
    return Findings(
        quality=rehearsal.quality, chosen=rehearsal.chosen, rehearsed=rehearsed, carried_from=None
    )


def carry_over(
    previous: Previous, dataset: Dataset, table: Table, options: FitOptions
) -> tuple[Inheritance, Findings] | None:
    """None if a rehearsal is due."""
    record, summary = previous.record, previous.record.summary
    rehearsed, version = summary.get("rehearsed"), summary.get("carried_from") or record.version
    if (
        not rehearsed
        or record.version - version >= MAX_REFITS
        or not _near(rehearsed, _state(dataset, table))
    ):
        return None
    quality, chosen = summary["quality"], summary["chosen"]
    lists = ListChoice(**{**chosen["lists"], "bands": tuple(chosen["lists"]["bands"])})
    if inheritance := inherit(previous.model, lists, table, options):
        return inheritance, Findings(
            quality=quality, chosen=chosen, rehearsed=rehearsed, carried_from=version
        )
    return None


def _state(dataset: Dataset, table: Table) -> Rehearsed:
    settings, ratings = dataset.settings.model_dump_json(), len(table.ratings.values)
    return Rehearsed(settings=settings, change_count=dataset.change_count, ratings=ratings)


def _near(then: Rehearsed, now: Rehearsed) -> bool:
    # Readmitting a user adds ratings to the table without writing any.
    changed = max(now["change_count"] - then["change_count"], now["ratings"] - then["ratings"])
    return now["settings"] == then["settings"] and changed <= MAX_CHANGED_SHARE * then["ratings"]
