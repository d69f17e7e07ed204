"""Files out: ratings, events, the catalogue, vectors and every user's list.

Each is made in blocks, with no connection held between them. A request that cannot be met is refused at
once, before the first block is asked for.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from rankwise.limits import MAX_BATCH, MAX_RANK
from rankwise.loading.context import context_of_keys
from rankwise.models.neighbors.svd import Axis
from rankwise.schemas import Id, Schema
from rankwise.services.call import Call
from rankwise.services.list_options import RuleOptions
from rankwise.services.list_requests import Asked, apply_variant, find_scenario
from rankwise.services.list_schemas import ListOptions
from rankwise.services.rotation import Rotation, demoted_items
from rankwise.services.scenario_options import SOLE_VARIANT, Variant
from rankwise.serving.list_table import PersonalQuery, list_table
from rankwise.serving.ranks import neighbor_rank
from rankwise.serving.scorers.personal import RankBy
from rankwise.store import users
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
    include_rated: bool = Field(default=False, description="Keep what each user has rated or bought.")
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
    support = served.user_support if axis == "users" else model.popularity.support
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
        return {
            label: [names[row] for row in shown],
            **values,
            "model_version": [version] * len(shown),
            "support": support[rows][shown].tolist(),
        }

    blocks = (block(slice(at, at + VECTORS_PER_BLOCK)) for at in range(0, len(keys), VECTORS_PER_BLOCK))
    columns = {label: str, **dict.fromkeys(dimensions, np.float32), "model_version": int, "support": int}
    content = exporting.export_table(columns, blocks, query.format)
    return _download(call, f"{axis}-vectors", query.format, content)


async def export_recommendations(call: Call, dataset: str, query: ListsExport) -> Download:
    """Every user's list, with a row for each item on it."""
    anonymous = await call.context(dataset)
    stored = anonymous.dataset
    scenario = await find_scenario(call, stored, query.scenario) if query.scenario else None
    variants = scenario.variants if scenario else [Variant.of(SOLE_VARIANT, 1.0, [])]
    requests = {variant.name: _request_under(variant, query, events=stored.events) for variant in variants}

    def try_on_one_user() -> None:
        """Score an anonymous user first, so that bad options fail before streaming starts."""
        query.check(anonymous.items.catalogue.attributes, has_source=False)
        for asked in requests.values():
            list_table(anonymous, [""], [_personal_query(asked)], with_metadata=False)

    await call.run(try_on_one_user)

    columns = _LIST_COLUMNS | ({"variant": str} if scenario else {})
    if any(asked.query.fields for asked in requests.values()):
        columns["metadata"] = str
    columns["title"] = str

    def demoted_for(chosen: Mapping[str, Variant]) -> dict[str, dict[int, float]]:
        if not scenario:
            return {}
        rotations = [Rotation(scenario.id, name, each.rotate) for name, each in chosen.items() if each.rotate]
        demoted = call.database.fetch(demoted_items(call.database.dialect, stored, rotations))
        return {each.user: items for each, items in zip(rotations, demoted, strict=True)}

    def block(user_keys: NDArray[np.int32]) -> Mapping[str, Any]:
        names, context = context_of_keys(call.database, call.caches.registry, stored.id, user_keys)
        chosen = {name: scenario.variant_for(name) if scenario else variants[0] for name in names}
        demoted = demoted_for(chosen)
        asked = [
            _personal_query(requests[variant.name].demoting(demoted.get(name, {})))
            for name, variant in chosen.items()
        ]
        table = list_table(context, names, asked, with_metadata="metadata" in columns)
        table["model_version"] = [context.model_version] * len(table["user"])
        table["variant"] = [chosen[name].name for name in table["user"]]
        return {column: table[column] for column in columns}

    keys = np.arange(stored.next_user_key, dtype=np.int32)
    longest = max(asked.query.limit for asked in requests.values())
    step = max(1, LISTED_PER_BLOCK // longest)
    blocks = (block(keys[at : at + step]) for at in range(0, len(keys), step))
    content = exporting.export_table(columns, blocks, query.format)
    return _download(call, "recommendations", query.format, content)


def _request_under(variant: Variant, export: ListsExport, *, events: bool) -> Asked[ListOptions]:
    """The request for one user's list that an export stands for."""
    given = {name: getattr(export, name) for name in export.model_fields_set - {"format"}}
    asked = apply_variant(ListOptions.model_construct(**given), variant, events=events)
    asked.query.limit = asked.options.limit or export.limit  # even with `candidates`
    asked.query.include_rated = bool(asked.options.include_rated)
    return asked


def _personal_query(asked: Asked[ListOptions]) -> PersonalQuery:
    return PersonalQuery(asked.options.rank_by or "relevance", asked.query)
