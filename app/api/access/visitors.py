"""What a browser token may put in a request that it is allowed to make. Backends pass every check."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from app.api.access.callers import Caller, Visitor
from app.api.access.permissions import other_user
from app.errors import Forbidden
from app.limits import MAX_TOKEN_PAGE, MAX_TOKEN_RATINGS
from app.serving.neighbors import NeighborQuery, default_min_support
from app.serving.ranking import ListQuery
from app.serving.snapshot import Snapshot
from app.store.posting import Post
from app.timestamps import UNDATED

PLAUSIBLE_DEVIATIONS = 5
PLAUSIBLE_WITHOUT_DATA = 100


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
    if not np.append(snapshot.catalogue.available(), False)[snapshot.catalogue.keys(post.items)].all():
        raise Forbidden("item_not_allowed", "A token may rate only items that exist and are not hidden.")
    # With no scale to hold them to, one visitor's 1e12 would swamp the whole model.
    usual = snapshot.shelf.popularity
    reach = max(PLAUSIBLE_DEVIATIONS * usual.deviation, abs(usual.mean)) or PLAUSIBLE_WITHOUT_DATA
    if (
        not snapshot.dataset.settings.scale
        and (np.abs(np.array(post.ratings, float) - usual.mean) > reach).any()
    ):
        detail = "The rating is far from all others. Give the dataset a `scale` if it is a proper one."
        raise Forbidden("rating_not_allowed", detail)


def restrict_list(caller: Caller, snapshot: Snapshot, query: ListQuery) -> None:
    if isinstance(caller, Visitor):
        if query.strategy or query.rank_by == "similar_users":
            raise Forbidden(
                "key_required", "Groups and `similar_users` tell of other users, so they need a key."
            )
        check_users(caller, query.users)
        _check_page(query.limit)
        query.floor = _floor(snapshot)


def restrict_neighbors(caller: Caller, snapshot: Snapshot, query: NeighborQuery) -> NeighborQuery:
    if not isinstance(caller, Visitor):
        return query
    _check_page(query.limit - 1)
    return replace(query, floor=_floor(snapshot))


def _floor(snapshot: Snapshot) -> int:
    """An item with one rater points straight at that rater's other items, so such items must not steer."""
    return default_min_support(snapshot.shelf.popularity.support)


def _check_page(limit: int) -> None:
    if limit > MAX_TOKEN_PAGE:
        raise Forbidden("limit_not_allowed", f"A token may ask for up to {MAX_TOKEN_PAGE:,} items at a time.")
