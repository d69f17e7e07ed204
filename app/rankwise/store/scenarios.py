"""Saved scenarios. Each change advances the dataset's `scenario_revision`, which every request reads."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, bindparam, insert, literal, select, update

from rankwise import timestamps
from rankwise.errors import Conflict, NotFound
from rankwise.limits import MAX_SCENARIOS
from rankwise.store import datasets
from rankwise.store.datasets import Dataset
from rankwise.store.schema import NO_COMPARISON, scenarios, user_histogram

_STORED = select(*scenarios.c["id", "name", "options", "comparison", "compared_since"])
_COMPARISONS = select(scenarios.c.id, scenarios.c.comparison).where(
    scenarios.c.dataset_id == bindparam("dataset_id"), scenarios.c.name.is_not(None)
)


class StoredScenario(NamedTuple):
    """A scenario's row. Its `options` are JSON."""

    id: int
    name: str
    options: str
    comparison: int
    """Counts the changes of its rules or shares. Only lists shown under the same number are compared."""
    compared_since: int


def find(connection: Connection, dataset: Dataset, name: str) -> StoredScenario | None:
    """The scenario of this name, if there is one."""
    row = connection.execute(
        _STORED.where(scenarios.c.dataset_id == dataset.id, scenarios.c.name == name)
    ).first()
    return StoredScenario(*row) if row else None


def get(connection: Connection, dataset: Dataset, name: str) -> StoredScenario:
    """The scenario of this name. Raises NotFound."""
    if found := find(connection, dataset, name):
        return found
    raise NotFound("scenario_not_found", f"The dataset has no scenario {name!r}.")


def page(connection: Connection, dataset: Dataset, after_id: int, limit: int) -> Sequence[StoredScenario]:
    """The scenarios after an id, oldest first."""
    later = scenarios.c.id > literal(after_id, BigInteger)
    query = _STORED.where(scenarios.c.dataset_id == dataset.id, scenarios.c.name.is_not(None), later)
    return [StoredScenario(*row) for row in connection.execute(query.order_by(scenarios.c.id).limit(limit))]


def comparisons(connection: Connection, dataset_id: int) -> dict[int, int]:
    """By id, the present comparison of each scenario that is not deleted."""
    return dict(connection.execute(_COMPARISONS, {"dataset_id": dataset_id}).all())


def save(
    connection: Connection, dataset: Dataset, name: str, options: str, compared_since: int | None = None
) -> None:
    """Replace the options of a locked dataset's scenario and keep its log, or create one, which is
    `compared_since` now by default."""
    row = update(scenarios).where(scenarios.c.dataset_id == dataset.id, scenarios.c.name == name)
    if not connection.execute(row.values(options=options)).rowcount:
        if len(comparisons(connection, dataset.id)) >= MAX_SCENARIOS:
            detail = f"A dataset may have up to {MAX_SCENARIOS} scenarios. Delete one first."
            raise Conflict("too_many_scenarios", detail)
        new = {"name": name, "options": options, "compared_since": compared_since or timestamps.now()}
        connection.execute(insert(scenarios).values(dataset_id=dataset.id, **new))
    _advance(connection, dataset)


def restart_comparison(connection: Connection, dataset: Dataset, scenario: StoredScenario) -> None:
    """Leave the lists shown so far out of the verdict, in the transaction that saves new rules."""
    row = update(scenarios).where(scenarios.c.id == scenario.id)
    connection.execute(row.values(comparison=scenario.comparison + 1, compared_since=timestamps.now()))
    outdated = user_histogram.delete().where(
        user_histogram.c.dataset_id == dataset.id,
        user_histogram.c.scenario_id == scenario.id,
        user_histogram.c.comparison != NO_COMPARISON,
    )
    connection.execute(outdated)


def delete(connection: Connection, dataset: Dataset, name: str) -> None:
    """Delete a scenario of a locked dataset: its name is free at once, and a worker sweeps its log away."""
    row = update(scenarios).where(scenarios.c.id == get(connection, dataset, name).id)
    connection.execute(row.values(name=None, options="{}"))
    _advance(connection, dataset)


def _advance(connection: Connection, dataset: Dataset) -> None:
    datasets.set_columns(connection, dataset, scenario_revision=dataset.scenario_revision + 1)
