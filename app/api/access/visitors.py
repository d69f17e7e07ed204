"""What a browser token may put in a request that it is allowed to make. Backends pass every check."""

from collections.abc import Iterable, Sized
from dataclasses import replace

import numpy as np

from app.api.access.callers import Caller, Visitor
from app.api.access.permissions import other_user
from app.errors import Forbidden
from app.limits import MAX_TOKEN_PAGE, MAX_TOKEN_RATINGS
from app.serving.ranking import ListQuery
from app.serving.snapshot import Snapshot
from app.store.keys import UNKNOWN
from app.store.posting import Post
from app.timestamps import UNDATED

# With no scale and no ratings yet, there is no range to hold a token to.
WITHOUT_DATA = 100
# An event's weight may be this many times the typical user's largest total.
WEIGHT_FACTOR = 10


def seen_by(caller: Caller, snapshot: Snapshot) -> Snapshot:
    if isinstance(caller, Visitor):
        return replace(snapshot, shelf=snapshot.shelf.public, public=True)
    return snapshot


def check_size(caller: Caller, items: int, ratings: Sized = ()) -> None:
    if isinstance(caller, Visitor) and items > MAX_TOKEN_PAGE:
        raise Forbidden("limit_not_allowed", f"A token may ask for up to {MAX_TOKEN_PAGE:,} items at a time.")
    if isinstance(caller, Visitor) and len(ratings) > MAX_TOKEN_RATINGS:
        raise Forbidden("batch_not_allowed", f"A token may send up to {MAX_TOKEN_RATINGS} ratings at a time.")


def check_users(caller: Caller, users: Iterable[str | None]) -> None:
    if isinstance(caller, Visitor) and set(users) - {None, caller.user}:
        raise other_user()


def check_ratings(visitor: Visitor, snapshot: Snapshot, post: Post) -> None:
    check_users(visitor, post.users)
    if len(set(post.items)) < len(post.items) or len(post.items) > MAX_TOKEN_RATINGS:
        raise Forbidden(
            "batch_not_allowed", f"A token may rate up to {MAX_TOKEN_RATINGS} items at a time, each once."
        )
    if set(post.timestamps) != {UNDATED}:
        raise Forbidden("timestamp_not_allowed", "A token rates at the server's time. Leave `timestamp` out.")
    if UNKNOWN in seen_by(visitor, snapshot).item_keys(post.items):
        raise Forbidden("item_not_allowed", "A token may rate only items that exist and are not hidden.")
    if not snapshot.dataset.settings.scale:
        low, high = _allowed_range(snapshot)
        given = np.array([rating for rating in post.ratings if rating is not None], np.float32)
        if ((given < low) | (given > high)).any():
            detail = (
                f"A token may send values from {low:g} to {high:g}. Give the dataset a `scale` for others."
            )
            raise Forbidden("rating_not_allowed", detail)


def restrict_list(caller: Caller, query: ListQuery) -> None:
    if isinstance(caller, Visitor) and (query.strategy or query.rank_by == "similar_users"):
        raise Forbidden("key_required", "Groups and `similar_users` tell of other users, so they need a key.")
    check_users(caller, query.users)
    check_size(caller, query.limit, query.sent)


def _allowed_range(snapshot: Snapshot) -> tuple[float, float]:
    """One that the token's own writes cannot widen. Events add up, so their largest total would grow."""
    usual = snapshot.shelf.popularity
    if snapshot.dataset.settings.events:
        peak = snapshot.served.typical_peak if snapshot.served else WITHOUT_DATA
        return min(1, max(usual.lowest, 0)), max(1, WEIGHT_FACTOR * peak)
    return (usual.lowest, usual.highest) if len(usual.support) else (-WITHOUT_DATA, WITHOUT_DATA)
