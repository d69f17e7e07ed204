"""A dataset in memory: what the store would hold after importing some rows, in the form that a fit takes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rankwise.data.entries import ENTRY, Entries
from rankwise.data.interactions import Interactions, TrainingData, Type
from rankwise.dataset_settings import DatasetSettings
from rankwise.errors import Invalid
from rankwise.intake import events, ratings
from rankwise.intake.items import EMBEDDING_FLOAT, NEW_ITEM, changed_item
from rankwise.intake.roles import with_roles
from rankwise.intake.values import may_become_events
from rankwise.library.reading import Rows
from rankwise.models.lists.content.sketches import NO_SKETCH, sketch
from rankwise.serving.catalogue import Catalogue, ItemRow
from rankwise.timestamps import UNDATED
from rankwise.training.arrange import arrange
from rankwise.transfer.files.catalogue import Change
from rankwise.transfer.files.event_rows import as_events

# Events are merged as Python's objects, which are large, so a block at a time.
EVENTS_PER_BLOCK = 250_000


@dataclass(frozen=True)
class Dataset:
    """Ratings and events with their repeats merged. A key is an index into `users` or `items`."""

    settings: DatasetSettings
    users: list[str]
    items: list[str]
    data: TrainingData
    superseded: int
    """The rows that lost to a later rating of the same user and item, or a later copy of the same event."""


def dataset_of(parts: Sequence[Rows], settings: DatasetSettings) -> Dataset:
    """Merge rows into an empty dataset. Raises Invalid if a fit could learn nothing from them."""
    if all(part.are_events for part in parts) and may_become_events(settings):
        settings = settings.changed_by(DatasetSettings(feedback="events"))

    # Keys are given in name order, which is the order that a fit wants.
    users = pl.concat(part.frame["user"] for part in parts).unique().sort()
    items = pl.concat(part.frame["item"] for part in parts).unique().sort()
    merged: list[tuple[Entries, int]] = []
    for part in parts:
        rows = part.frame.with_columns(user_key=_key("user", users), item_key=_key("item", items))
        if part.are_events:
            merged += [_merged_events(block, settings) for block in _blocks_of_users(rows)]
        else:
            merged.append(_merged_ratings(rows))
    entries = np.concatenate([block for block, _ in merged])

    shape = len(users), len(items)
    log = Interactions.of(
        entries["user"],
        entries["item"],
        entries["value"],
        entries["time"],
        entries["type"],
        shape,
        entries["session"],
    )
    guests = users.str.starts_with(events.GUEST).arg_true().to_numpy().astype(np.int32)
    of_events = settings.feedback == "events"
    data = arrange(log, _all_keys(users), _all_keys(items), guests, events=of_events, rounded=False)
    if data is None:
        advice = "" if of_events else " To fit events alone, set `feedback` to events."
        raise Invalid("no_usable_rows", f"The rows hold no {settings.feedback} to learn from.{advice}")
    return Dataset(settings, users.to_list(), items.to_list(), data, sum(lost for _, lost in merged))


def catalogue_of(names: Sequence[str], changes: Sequence[Change]) -> Catalogue:
    """The items of these `names`, whose keys are their indices, and then any others that `changes` add."""
    items = dict.fromkeys(names, NEW_ITEM)
    for change in changes:
        items[change["item"]] = changed_item(items.get(change["item"], NEW_ITEM), change)

    embeddings = {
        name: np.frombuffer(fields["embedding"], EMBEDDING_FLOAT)
        for name, fields in items.items()
        if fields["embedding"]
    }
    sketches = dict(zip(embeddings, sketch(list(embeddings.values())), strict=True))
    rows = [
        ItemRow.of(key, name, fields, sketches.get(name, NO_SKETCH))
        for key, (name, fields) in enumerate(items.items())
    ]
    return Catalogue().with_rows(rows, revision=1)


def _key(column: str, names: pl.Series) -> pl.Expr:
    return pl.col(column).replace_strict(names, pl.Series(_all_keys(names)))


def _all_keys(names: pl.Series) -> NDArray[np.int32]:
    return np.arange(len(names), dtype=np.int32)


def _merged_ratings(frame: pl.DataFrame) -> tuple[Entries, int]:
    """The ratings that count, and the number that do not."""
    columns = frame.select("user_key", "item_key", pl.col("timestamp").fill_null(UNDATED), "rating")
    rows = ratings.rating_rows(*(column.to_numpy() for column in columns))
    winners, _ = ratings.last_of_each(rows, stamped=np.zeros(len(rows), bool))
    entries = _entries(rows[winners], value="rating")
    entries["type"] = Type.RATING
    return entries, len(rows) - len(winners)


def _merged_events(frame: pl.DataFrame, settings: DatasetSettings) -> tuple[Entries, int]:
    """The distinct events that are not ignored, and the number of rows that a later copy replaced."""
    sent = as_events(frame)
    counted = events.last_of_each_id(sent)
    sent = sent[counted]
    rows = events.rows_of(sent, frame["user_key"].to_numpy()[counted])
    rows["item_key"] = frame["item_key"].to_numpy()[counted]
    rows, _, _ = events.add_up_repeats(rows, sent)

    entries = _entries(rows, value="weight")
    entries["session"] = rows["session_hash"]
    return with_roles(entries, rows["type_hash"], settings), len(frame) - len(sent)


def _entries(rows: NDArray[np.void], value: str) -> Entries:
    entries = np.zeros(len(rows), ENTRY)
    entries["user"] = rows["user_key"]
    entries["item"] = rows["item_key"]
    entries["value"] = rows[value]
    entries["time"] = rows["timestamp"]
    return entries


def _blocks_of_users(rows: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Rows that are sorted by user, in blocks that never part one user's."""
    keys = rows["user_key"].to_numpy()
    starts = np.unique(keys.searchsorted(keys[::EVENTS_PER_BLOCK])).tolist()
    for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
        yield rows[start:stop]
