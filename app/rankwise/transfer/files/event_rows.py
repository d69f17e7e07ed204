"""The rows of a file of events, once read: whose each is, and the order in which they are merged."""

import polars as pl

from rankwise.errors import Invalid
from rankwise.intake.events import GUEST, Events, blank_events
from rankwise.timestamps import UNDATED

OWNER = pl.coalesce("user", GUEST + pl.col("session"))
"""The name that a row is stored under: its user's or, with none, its session's guest's."""


def _without_id(*names: str) -> list[pl.Expr]:
    return [pl.when(pl.col("id").is_null()).then(name) for name in names]


# Rows with an id, a type or a session come before their likes without, so that a row of one chunk cannot be
# taken for a fuller copy of a row of the chunk before. Rows of one id and time keep the file's order.
ORDER: tuple[str | pl.Expr, ...] = ("user", "id", "timestamp", *_without_id("item", "type", "session"))
IDENTITY = pl.struct("user", "id", *_without_id("timestamp", "item", "type", "session"))
"""Rows that agree in this are one event, and must share a chunk."""


def refuse_shared_ids(rows: pl.DataFrame) -> None:
    """Refuse sorted rows in which one id stands for several items, as that of an order does. All but one
    would be lost."""
    before = pl.col("user", "id", "item").shift().name.suffix("_before")
    same_id = (pl.col("user") == pl.col("user_before")) & (pl.col("id") == pl.col("id_before"))
    for event_id in (
        rows.with_columns(before).filter(same_id, pl.col("item") != pl.col("item_before"))["id"].head(1)
    ):
        raise Invalid(
            "ambiguous_columns",
            f"The id {event_id!r} is on rows of different items, so it may not be that of an event. Set "
            "`id_column` to 0 to leave it unread, or to its column to keep only the last row of each id.",
        )


def as_events(rows: pl.DataFrame) -> Events:
    """Rows whose `user` is their OWNER, in the form that is merged."""
    sent = blank_events(len(rows))
    sent["weight"] = rows["rating"]
    sent["timestamp"] = rows["timestamp"].fill_null(UNDATED)
    for name in ("user", "item", "type", "session", "id", "refines"):
        sent[name] = rows[name].to_numpy()
    if rows["price"].count():
        sent["price"] = rows["price"].to_list()
    return sent
