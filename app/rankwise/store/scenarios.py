"""Saved scenarios. Each change advances the dataset's `scenario_revision`, which every request reads."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import BigInteger, Connection, insert, literal, select, update

from rankwise.errors import Conflict, NotFound
from rankwise.limits import MAX_SCENARIOS
from rankwise.store import datasets
from rankwise.store.datasets import Dataset
from rankwise.store.schema import scenarios

_STORED = select(scenarios.c.id, scenarios.c.name, scenarios.c.options)


class StoredScenario(NamedTuple):
    """A scenario's row. Its `options` are JSON."""

    id: int
    name: str
    options: str


def get(connection: Connection, dataset: Dataset, name: str) -> StoredScenario:
    """The scenario of this name. Raises NotFound."""
    query = _STORED.where(scenarios.c.dataset_id == dataset.id, scenarios.c.name == name)
    if row := connection.execute(query).first():
        return StoredScenario(*row)
    raise NotFound("scenario_not_found", f"The dataset has no scenario {name!r}.")


def page(connection: Connection, dataset: Dataset, after_id: int, limit: int) -> Sequence[StoredScenario]:
    """The scenarios after an id, oldest first."""
    later = scenarios.c.id > literal(after_id, BigInteger)
    query = _STORED.where(scenarios.c.dataset_id == dataset.id, scenarios.c.name.is_not(None), later)
    return [StoredScenario(*row) for row in connection.execute(query.order_by(scenarios.c.id).limit(limit))]


def live_ids(connection: Connection, dataset: Dataset) -> set[int]:
    """The ids of the scenarios that are not deleted."""
    query = select(scenarios.c.id).where(scenarios.c.dataset_id == dataset.id, scenarios.c.name.is_not(None))
    return set(connection.scalars(query))


def save(connection: Connection, dataset: Dataset, name: str, options: str) -> None:
    """Create a scenario in a locked dataset, or replace its options and keep its log."""
    row = update(scenarios).where(scenarios.c.dataset_id == dataset.id, scenarios.c.name == name)
    if not connection.execute(row.values(options=options)).rowcount:
        if len(live_ids(connection, dataset)) >= MAX_SCENARIOS:
            detail = f"A dataset may have up to {MAX_SCENARIOS} scenarios. Delete one first."
            raise Conflict("too_many_scenarios", detail)
        connection.execute(insert(scenarios).values(dataset_id=dataset.id, name=name, options=options))
    _advance(connection, dataset)


def delete(connection: Connection, dataset: Dataset, name: str) -> None:
    """Delete a scenario of a locked dataset: its name is free at once, and a worker sweeps its log away."""
    row = update(scenarios).where(scenarios.c.id == get(connection, dataset, name).id)
    connection.execute(row.values(name=None, options="{}"))
    _advance(connection, dataset)


def _advance(connection: Connection, dataset: Dataset) -> None:
    datasets.set_columns(connection, dataset, scenario_revision=dataset.scenario_revision + 1)
