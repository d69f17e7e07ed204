"""`rankwise.fit`, and the `Model` that it returns. Each method takes the options of its route in the API."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, fields
from typing import Any

import numpy as np
import polars as pl

from rankwise.data.entries import ENTRY, UNKNOWN
from rankwise.data.interactions import ABSENT
from rankwise.errors import Invalid, NotFound
from rankwise.fit_settings import fit_options
from rankwise.library.arguments import checked, settings_and_options
from rankwise.library.dataset import Dataset, catalogue_of, dataset_of
from rankwise.library.frames import (
    Frame,
    FrameKind,
    as_ids,
    as_kind,
    kind_of,
    table_of_rows,
    to_frame,
    to_polars,
)
from rankwise.library.reading import read_catalogue, read_frame
from rankwise.models.neighbors.svd import Axis
from rankwise.services.list_options import RankedOptions, list_query
from rankwise.services.neighbor_options import ItemNeighborOptions, NeighborOptions, PrecisionQuery
from rankwise.serving.catalogue import Catalogue
from rankwise.serving.catalogue_only import covers
from rankwise.serving.context import Context
from rankwise.serving.items import ItemIndex
from rankwise.serving.list_table import PersonalQuery, list_table
from rankwise.serving.neighbors import item_neighbors, user_neighbors
from rankwise.serving.predict import predict
from rankwise.serving.ranks import RankRow, precision_report
from rankwise.serving.scorers.personal import RankBy
from rankwise.serving.served import ServedModel
from rankwise.training import fit as training
from rankwise.training.summary import summarize

# A scorer holds its user's history, so those of a long list of users are made a block at a time.
USERS_PER_BLOCK = 1_000
# A prediction is a dictionary until its block becomes a frame, which is far smaller.
PAIRS_PER_BLOCK = 20_000

_LIST_COLUMNS: dict[str, type] = {
    "user": str,
    "position": int,
    "item": str,
    "title": str,
    "score": float,
    "predicted_rating": float,
    "basis": str,
}
_PREDICTION_COLUMNS: dict[str, type] = {
    "user": str,
    "item": str,
    "rating": float,
    "low": float,
    "high": float,
    "basis": str,
}
_RANK_COLUMNS: dict[str, type] = {
    field.name: int if field.type is int else float for field in fields(RankRow)
}


class RecommendOptions(RankedOptions):
    """The options of `Model.recommend`."""

    rank_by: RankBy = "relevance"
    include_rated: bool = False


def fit(frame: Frame, items: Frame | None = None, **settings: Any) -> "Model":
    """Fit the models to a frame of ratings, events or both, from pandas or Polars.

    The frame has the columns of an export: `user`, `item`, `rating` and `timestamp`, and for events `type`,
    `session` and `id`. `items` is a catalogue. `settings` are those of a dataset, such as `feedback` and
    `scale`, and the options of an import, such as `user_column`. A bad row raises `Invalid`.
    """
    dataset_settings, options = settings_and_options(settings)
    dataset = dataset_of(read_frame(to_polars(frame), options, dataset_settings), dataset_settings)
    changes = [] if items is None else read_catalogue(to_polars(items))
    return Model(dataset, catalogue_of(dataset.items, changes), kind_of(frame))


class Model:
    """The fitted models of one frame, which `rankwise.fit` makes. Tables come back in that frame's kind."""

    def __init__(self, dataset: Dataset, catalogue: Catalogue, kind: FrameKind) -> None:
        model, validation = training.fit(dataset.data, fit_options(dataset.settings))
        self._settings = dataset.settings
        summary = summarize(model, validation)
        summary["catalogue_only"] = covers(np.flatnonzero(catalogue.described), model)
        self._served = ServedModel(model, version=1, revision=0, summary=summary)
        self._items = ItemIndex(catalogue, model.data.items, model.popularity, self._served)
        self._user_names = dataset.users
        self._user_keys = {name: key for key, name in enumerate(dataset.users)}
        self._kind = kind

    def __repr__(self) -> str:
        users = self._served.summary["users"]
        return (
            f"<rankwise.Model of {self._settings.feedback}: {users:,} users, {len(self._items.rows):,} items>"
        )

    def recommend(self, users: Iterable[Any] | str | int, limit: int | None = None, **options: Any) -> Frame:
        """Each user's list, best first: `user`, `position`, `item`, `title`, `score`, `predicted_rating` and
        `basis`. An unknown user gets popular items.

        `options` are those of a list in the API, such as `filter`, `boost`, `candidates` and `rank_by`.
        """
        names = as_ids(users, "user")
        asked = checked(RecommendOptions, {"limit": limit, **_with_ids(options)})
        asked.check(self._items.catalogue.attributes, has_source=False)
        query = list_query(asked)
        query.include_rated = asked.include_rated

        columns = _LIST_COLUMNS | ({"metadata": str} if query.fields else {})
        blocks = [pl.DataFrame(schema=columns)]
        for start in range(0, len(names), USERS_PER_BLOCK):
            block = names[start : start + USERS_PER_BLOCK]
            alike = [PersonalQuery(asked.rank_by, query)] * len(block)
            table = list_table(self._context(block), block, alike, with_metadata=bool(query.fields))
            blocks.append(pl.DataFrame(table, columns))
        return as_kind(pl.concat(blocks), self._kind)

    def predict(self, pairs: Frame) -> Frame:
        """The predicted rating for each row of a frame of `user` and `item`, in the same order: `user`,
        `item`, `rating`, an 80% interval from `low` to `high`, and `basis`."""
        table = to_polars(pairs)
        for column in ("user", "item"):
            if column not in table.columns:
                raise Invalid("missing_column", f"The pairs have no column {column!r}.")
        users = as_ids(table["user"], "user")
        items = as_ids(table["item"], "item")
        # With no pairs there is still one block, which a model of events refuses.
        blocks = [
            self._predictions(users[start : start + PAIRS_PER_BLOCK], items[start : start + PAIRS_PER_BLOCK])
            for start in range(0, max(len(users), 1), PAIRS_PER_BLOCK)
        ]
        return as_kind(pl.concat(blocks), self._kind)

    def neighbors(self, *, item: Any = None, user: Any = None, **options: Any) -> Frame:
        """The items nearest to an `item`, or the users nearest to a `user`, by cosine in the reduced space:
        `item` and `title`, or `user`, with `similarity` and `support`.

        `options` are `limit`, `rank` and `min_support`, and for items a list's filters.
        """
        if (item is None) == (user is None):
            raise Invalid("invalid_request", "Give either `item` or `user`.")
        if item is None:
            return self._user_neighbors(as_ids([user], "user")[0], checked(NeighborOptions, options))
        return self._item_neighbors(
            as_ids([item], "item")[0], checked(ItemNeighborOptions, _with_ids(options))
        )

    def precision(self, axis: Axis = "users", **options: Any) -> dict[str, Any]:
        """The rank report: how much of the ranking by cosine each rank keeps, and which rank to choose.

        It has the fields of the API's, and its `ranks` are a frame. `options` are `ranks`, `target` and
        `epsilon`.
        """
        asked = checked(PrecisionQuery, {"axis": axis, **options})
        report = asdict(
            precision_report(
                self._served, self._settings, asked.axis, asked.ranks, asked.target, asked.epsilon
            )
        )
        return report | {"ranks": to_frame(report["ranks"], _RANK_COLUMNS, self._kind)}

    def _predictions(self, users: Sequence[str], items: Sequence[str]) -> pl.DataFrame:
        numbers: dict[str, int] = {}
        user_numbers = np.array([numbers.setdefault(name, len(numbers)) for name in users], np.int32)
        names = list(numbers)
        predictions, _ = predict(self._context(names), names, user_numbers, items)
        return table_of_rows(predictions, _PREDICTION_COLUMNS)

    def _user_neighbors(self, user: str, options: NeighborOptions) -> Frame:
        if user not in self._user_keys:
            raise NotFound("user_not_found", f"The frame has no user {user!r}.")
        context = self._context([user])
        found, keys = user_neighbors(context, options.for_model(context, "users"))
        rows = [
            {"user": self._user_names[key], **vars(neighbor)}
            for key, neighbor in zip(keys, found.neighbors, strict=True)
        ]
        return to_frame(rows, {"user": str, "similarity": float, "support": int}, self._kind)

    def _item_neighbors(self, item: str, options: ItemNeighborOptions) -> Frame:
        context = self._context([])
        key = context.item_keys([item]).item()
        if key == UNKNOWN:
            raise NotFound("item_not_found", f"Neither the frame nor the catalogue has an item {item!r}.")
        options.check(self._items.catalogue.attributes, has_source=True)
        position = self._items.positions.rows_by_key.item(key)
        raters = np.empty(0, ENTRY) if self._items.rated_rows[position] == ABSENT else None
        found = item_neighbors(
            context, position, raters, options.for_model(context, "items"), options.item_filter
        ).make()
        rows = [{"item": neighbor.id, **vars(neighbor)} for neighbor in found.neighbors]
        return to_frame(rows, {"item": str, "title": str, "similarity": float, "support": int}, self._kind)

    def _context(self, users: Sequence[str]) -> Context:
        keys = np.array([self._user_keys.get(name, UNKNOWN) for name in users], np.int32)
        return Context(self._settings, self._items, self._served, keys, np.zeros(len(keys), np.int64))


def _with_ids(options: dict[str, Any]) -> dict[str, Any]:
    """Options in which the items that are named are text, as ids are."""
    named = (name for name in ("candidates", "exclude") if options.get(name) is not None)
    return options | {name: as_ids(options[name], "item") for name in named}
