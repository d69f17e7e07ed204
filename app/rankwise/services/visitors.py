"""What a browser token may put in a request that it is allowed to make."""

from collections.abc import Iterable, Sized

import numpy as np

from rankwise.errors import Forbidden
from rankwise.limits import MAX_TOKEN_PAGE, MAX_TOKEN_RATINGS
from rankwise.services.call import Visitor
from rankwise.serving.context import Context
from rankwise.store.keys import UNKNOWN
from rankwise.store.writes import EventBatch, WriteBatch
from rankwise.timestamps import UNDATED

# With no scale and no ratings yet, there is no range to hold a token to.
WITHOUT_DATA = 100
# An event's weight may be this many times the typical user's largest total.
WEIGHT_FACTOR = 10


def check_request(
    visitor: Visitor, users: Iterable[str | None] = (), items: int = 0, ratings: Sized = ()
) -> None:
    """Refuse a request about other `users`, for too many `items`, or with too many `ratings`."""
    if set(users) - {None, visitor.user}:
        raise other_user()
    if items > MAX_TOKEN_PAGE:
        raise Forbidden("limit_not_allowed", f"A token may ask for up to {MAX_TOKEN_PAGE:,} items at a time.")
    if len(ratings) > MAX_TOKEN_RATINGS:
        raise Forbidden("batch_not_allowed", f"A token may send up to {MAX_TOKEN_RATINGS} ratings at a time.")


def check_write(visitor: Visitor, context: Context, batch: WriteBatch) -> None:
    """Refuse ratings or events that no token may send. The store checks the token's roles."""
    check_request(visitor, batch.users, ratings=batch.items)
    types = batch.types if isinstance(batch, EventBatch) else [None] * len(batch.items)
    if len(set(zip(batch.items, types, strict=True))) < len(batch.items):
        detail = "A token may send one rating of an item, or one event of each type, in a request."
        raise Forbidden("batch_not_allowed", detail)
    if set(batch.timestamps) != {UNDATED}:
        raise Forbidden("timestamp_not_allowed", "A token rates at the server's time. Leave `timestamp` out.")
    if UNKNOWN in context.item_keys(batch.items):
        raise Forbidden("item_not_allowed", "A token may rate only items that exist and are not hidden.")
    if isinstance(batch, EventBatch) and not context.events:
        # Neither the scale nor the ratings say what weight is usual.
        _check_range(batch, 1, WEIGHT_FACTOR, "Send others with a key")
    elif not context.settings.scale:
        _check_range(batch, *_allowed_range(context), "Give the dataset a `scale` for others")


def _check_range(batch: WriteBatch, low: float, high: float, advice: str) -> None:
    given = np.array([value for value in batch.values if value is not None], np.float32)
    if ((given < low) | (given > high)).any():
        raise Forbidden("rating_not_allowed", f"A token may send values from {low:g} to {high:g}. {advice}.")


def other_user() -> Forbidden:
    """The refusal of a token that names someone else."""
    return Forbidden("other_user", "The token is not for this user.")


def _allowed_range(context: Context) -> tuple[float, float]:
    """One that the token's own writes cannot widen. Events add up, so their largest total would grow."""
    usual = context.items.popularity
    if context.events:
        peak = context.served.typical_peak if context.served else WITHOUT_DATA
        return min(1, usual.lowest), max(1, WEIGHT_FACTOR * peak)
    return (usual.lowest, usual.highest) if len(usual.support) else (-WITHOUT_DATA, WITHOUT_DATA)
