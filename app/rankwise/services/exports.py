"""Files out: ratings, events, the catalogue, vectors and every user's list.

Each is made in blocks, with no connection held between them. A request that cannot be met is refused at
once, before the first block is asked for.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from pydantic import Field

from rankwise.limits import MAX_BATCH, MAX_RANK
from rankwise.loading.context import StoredContext
from rankwise.models.neighbors.svd import Axis
from rankwise.schemas import Id, Schema
from rankwise.services import rotation
from rankwise.services.call import Call
from rankwise.services.list_options import Listed, RuleOptions, list_query
from rankwise.services.list_requests import find_scenario, with_variety
from rankwise.services.scenario_options import SOLE_VARIANT, Variant
from rankwise.serving.ranks import neighbor_rank
from rankwise.serving.recommend import ItemList, recommend
from rankwise.serving.scorers.personal import PERSONAL, RankBy
from rankwise.store import datasets, users
from rankwise.transfer import exporting
from rankwise.transfer.files.writer import Format

VECTORS_PER_BLOCK = 5_000
LISTED_PER_BLOCK = 2_000

_LIST_COLUMNS: dict[str, type] = {
    "user": str,
    "position": int,
    "item": str,
    "score": float,
    "predicted_rating": float,
    "basis": str,
    "model_version": int,
}


class Export(Schema):
    """The options of every export."""

    format: Format = "csv"


class RatingsExport(Export):
    """Whose ratings or events to export."""

    user: Id | None = None


class VectorsExport(Export):
    """Which vectors to export."""

    axis: Axis = "users"
    rank: int | None = Field(default=None, ge=1, le=MAX_RANK, description="By default, that of neighbours.")


class ListsExport(Export, RuleOptions):
    """Which lists to export."""

    limit: int = Field(default=10, ge=1, le=MAX_BATCH, description="Items for each user.")
    rank_by: RankBy = "relevance"
    scenario: Id | None = Field(default=None, description="A saved set of options. Nothing is logged.")


@dataclass(frozen=True)
class Download:
    """A file that is made as it is read."""

    name: str
    format: Format
    content: Iterator[bytes]


def _download(call: Call, name: str, file_format: Format, content: Iterator[bytes]) -> Download:
    """A download that breaks off if the database's history changes, since its blocks would not match."""
    database = call.database.in_this_epoch()

    def checked() -> Iterator[bytes]:
        for block in content:
            database.check_history()
            yield block

    return Download(name, file_format, checked())


def export_file(call: Call, dataset: str, query: RatingsExport) -> Download:
    """Every rating, or one user's; in a dataset of events, the events. Importing the file gives back
    exactly what was stored."""
    call.database.check_history()
    content = exporting.export_interactions(call.database, dataset, query.format, query.user, events=False)
    return _download(call, "ratings", query.format, content)


def export_events(call: Call, dataset: str, query: RatingsExport) -> Download:
    """Every event, or one user's. Importing the file gives back exactly what was stored."""
    call.database.check_history()
    content = exporting.export_interactions(call.database, dataset, query.format, query.user, events=True)
    return _download(call, "events", query.format, content)


def export_items(call: Call, dataset: str, query: Export) -> Download:
    """The catalogue, hidden items too. Importing the file gives back exactly what was stored."""
    call.database.check_history()
    content = exporting.export_items(call.database, dataset, query.format)
    return _download(call, "items", query.format, content)


async def export_vectors(call: Call, dataset: str, query: VectorsExport) -> Download:
    """The vectors whose cosines are the similarities of neighbours, as of the last fit."""
    context, axis = await call.context(dataset, live=False), query.axis
    served, label = context.require_model(), axis.removesuffix("s")
    model, version = served.model, served.version
    keys = (model.data.users if axis == "users" else model.data.items).keys
    matrix = model.space.user_vectors if axis == "users" else model.space.item_vectors
    keys = keys[: len(matrix)]  # The rest have only events.
    dimensions = [
        f"v{n + 1}" for n in range(neighbor_rank(model, context.dataset.settings, axis, query.rank))
    ]

    def block(rows: slice) -> Mapping[str, Any]:
        now, loaded = call.caches.registry.load(context.dataset.id)
        if axis == "users":
            with call.database.read() as connection:
                names = users.names_of(connection, now, keys[rows])
        else:
            names = [loaded.items.catalogue.names[key] for key in keys[rows].tolist()]
        shown = [row for row, name in enumerate(names) if name]
        values = dict(zip(dimensions, matrix[rows][shown].T, strict=False))
        return {label: [names[n] for n in shown], **values, "model_version": [version] * len(shown)}

    blocks = (block(slice(at, at + VECTORS_PER_BLOCK)) for at in range(0, len(keys), VECTORS_PER_BLOCK))
    columns = {label: str, **dict.fromkeys(dimensions, np.float32), "model_version": int}
    content = exporting.export_table(columns, blocks, query.format)
    return _download(call, f"{axis}-vectors", query.format, content)


async def export_recommendations(call: Call, dataset: str, query: ListsExport) -> Download:
    """Every user's list, with a row for each item on it."""
    guest = await call.context(dataset)
    scenario = await find_scenario(call, guest.dataset, query.scenario) if query.scenario else None
    variants = scenario.variants if scenario else [Variant.of(SOLE_VARIANT, 1.0, [])]
    options = {variant.name: variant.fill(query, events=guest.dataset.events) for variant in variants}
    queries = {v.name: list_query(Listed(limit=options[v.name].limit), [*v.layers, query]) for v in variants}
    for variant in variants:
        queries[variant.name].include_rated = variant.defaults.get("include_rated", False)
    columns = _LIST_COLUMNS | ({"variant": str} if scenario else {})
    if any(asked.fields for asked in queries.values()):
        columns["metadata"] = str

    def list_for(context: StoredContext, user: int, variant: Variant, demoted: dict[int, float]) -> ItemList:
        scorer = PERSONAL[options[variant.name].rank_by](context, user)
        return recommend(context, [user], scorer, with_variety(queries[variant.name], variant, demoted))

    def try_on_guest() -> None:
        """What a guest is refused, all are, and a download cannot be refused once it has begun."""
        query.check(guest.items.catalogue.attributes, has_source=False)
        for variant in variants:
            list_for(guest, 0, variant, {})

    await call.run(try_on_guest)

    def rows_for(context: StoredContext, user: int, name: str) -> Iterator[dict[str, Any]]:
        variant, demoted = scenario.variant_for(name) if scenario else variants[0], {}
        if scenario and variant.rotate:
            with call.database.read() as connection:
                demoted = rotation.demoted_items(
                    connection, context.dataset, scenario.id, name, variant.rotate
                )
        found = list_for(context, user, variant, demoted)
        shared = {"user": name, "basis": found.basis, "model_version": found.model_version}
        for position, entry in enumerate(found.items, 1):
            metadata = orjson.dumps(entry.get("metadata")).decode()
            yield {**shared, **entry, "position": position, "variant": variant.name, "metadata": metadata}

    def block(user_keys: NDArray[np.int32]) -> Mapping[str, Any]:
        names, context = _context_of(call, guest.dataset.id, user_keys)
        rows = [row for user, name in enumerate(names) for row in rows_for(context, user, name)]
        return {column: [row[column] for row in rows] for column in columns}

    keys, step = (
        np.arange(guest.dataset.next_user_key, dtype=np.int32),
        max(1, LISTED_PER_BLOCK // max(asked.limit for asked in queries.values())),
    )
    blocks = (block(keys[at : at + step]) for at in range(0, len(keys), step))
    content = exporting.export_table(columns, blocks, query.format)
    return _download(call, "recommendations", query.format, content)


def _context_of(call: Call, dataset_id: int, user_keys: NDArray[np.int32]) -> tuple[list[str], StoredContext]:
    """The names of those of the users who may be shown, and their context as it is now."""
    dataset, loaded = call.caches.registry.load(dataset_id)
    with call.database.read() as connection:
        names = [name for name in users.names_of(connection, dataset, user_keys) if name]
    if loaded.tail_reader:
        loaded.tail_reader.catch_up(dataset)
    context = StoredContext(dataset, loaded, *datasets.find_users(call.database, dataset, names))
    context.read_interactions(call.database, context.keys_to_read())
    context.read_removed_users(call.database)
    return names, context
