"""Stores and fits the datasets that `rankwise demo` serves."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from rankwise import timestamps
from rankwise.cli.demo_films import generate_films
from rankwise.cli.demo_shop import DAYS_LOGGED, SCENARIO, SCENARIO_OPTIONS, generate_shop
from rankwise.cli.output import Report
from rankwise.cli.own_fit import fit_now
from rankwise.cli.workspace import Workspace
from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import RankwiseError
from rankwise.services.scenario_options import Scenario, ScenarioOptions
from rankwise.store import datasets, items, keys, list_log, ratings, scenarios
from rankwise.store.configure import configure
from rankwise.store.database import Database
from rankwise.store.list_log import ListId, LoggedList
from rankwise.store.writes import EventBatch, group_commit
from rankwise.timestamps import DAY, UNDATED

DATASETS = LUNCH, FILMS, SHOP = "lunch", "generated-films", "generated-shop"

_FOODS = ("Korean", "Pizza", "Hamburger", "Chinese")
_LUNCH_TABLE = {
    "A": (9, 2, 1, 8),
    "B": (8, 5, 6, 10),
    "C": (7, 9, 8, 9),
    "D": (2, 3, 4, 8),
    "E": (None, 9, None, 7),
}


def load_demo(workspace: Workspace, report: Report) -> None:
    """Store and fit the demo's datasets."""
    database, films = workspace.database, generate_films()
    lunch = [
        (user, food, rating)
        for user, row in _LUNCH_TABLE.items()
        for food, rating in zip(_FOODS, row, strict=True)
        if rating is not None
    ]
    _store_ratings(database, LUNCH, DatasetSettings(), lunch)
    _store_ratings(database, FILMS, DatasetSettings(scale=(1, 5)), films.ratings)
    with database.write() as connection:
        items.write(connection, datasets.get(connection, FILMS, lock=True), [*map(asdict, films.catalogue)])
    _store_shop(database)
    for name in DATASETS:
        fit_now(workspace, name, report)


def _store_ratings(
    database: Database, name: str, settings: DatasetSettings, rows: Sequence[tuple[str, str, int]]
) -> None:
    configure(database, name, settings)
    users, rated, values = zip(*rows, strict=True)
    batch = ratings.RatingBatch(users, rated, np.array(values, np.float64), np.full(len(rows), UNDATED))
    with database.write() as connection:
        ratings.merge(connection, datasets.get(connection, name, lock=True), batch)


def _store_shop(database: Database) -> None:
    """Store the shop as if it had been open for weeks: its catalogue, scenario, shown lists and events."""
    configure(database, SHOP, DatasetSettings(feedback="events"))
    with database.write() as connection:
        dataset = datasets.get(connection, SHOP, lock=True)
        opened = timestamps.now() - DAYS_LOGGED * DAY
        options = ScenarioOptions.model_validate(SCENARIO_OPTIONS).model_dump_json(exclude_defaults=True)
        scenarios.save(connection, dataset, SCENARIO, options, compared_since=opened)
        scenario = Scenario(scenarios.get(connection, dataset, SCENARIO))
        shop = generate_shop(timestamps.now(), lambda user: scenario.variant_for(user).name)
        items.write(connection, dataset, [*map(asdict, shop.catalogue)])
        ids = {shown: ListId(scenario.id, shown.timestamp, nonce) for nonce, shown in enumerate(shop.lists)}
        logged = [
            LoggedList(
                id, list_log.viewer_of(dataset, shown.user), shown.variant, scenario.comparison, b"", None, 0
            )
            for shown, id in ids.items()
        ]
        list_log.write(connection, dataset, logged)
    events = shop.events
    prices = {product.item: product.metadata["price"] for product in shop.catalogue}
    batch = EventBatch(
        [event.user or keys.GUEST + event.session for event in events],
        [event.item for event in events],
        [None] * len(events),
        [event.timestamp for event in events],
        [str(ids[event.came_from]) if event.came_from else None for event in events],
        types=[event.type for event in events],
        sessions=[event.session for event in events],
        ids=[None] * len(events),
        prices=[prices[event.item] if event.type == "purchase" else None for event in events],
    )
    if isinstance(outcome := group_commit(database, SHOP, [batch])[0], RankwiseError):
        raise outcome
