"""What each route needs, by the name of its handler. A route that is not here cannot be added."""

from dataclasses import dataclass
from typing import Literal, get_args

from app.api.access.callers import Caller, Visitor
from app.errors import Forbidden
from app.store.api_keys import Scope


@dataclass(frozen=True)
class Permission:
    scope: Scope | None
    """None is open to all."""
    tokens: Literal["none", "user", "any"] = "none"
    all_datasets: bool = False
    """Whether a key for one dataset is refused."""


_SCOPES = get_args(Scope)
_ROUTES = {
    Permission(None): "check_alive check_ready",
    Permission("read", tokens="any"): (
        "recommend predict_pairs list_item_neighbors list_popular list_top_rated"
    ),
    Permission("read", tokens="user"): "list_ratings predict_for_user recommend_to_user",
    Permission("read"): (
        "list_datasets get_dataset list_user_neighbors report_precision list_items get_item get_fit"
        " list_models list_imports list_suspects list_users list_excluded_users solve_homogeneous_system"
        " export_file export_items export_vectors export_recommendations"
    ),
    Permission("read", all_datasets=True): "report_metrics",
    Permission("write", tokens="user"): "write_ratings delete_rating delete_rating_by_query",
    Permission("write"): (
        "import_file import_items write_item write_items erase_item erase_user merge_users request_fit"
        " mint_token erase_user_by_query erase_item_by_query"
    ),
    Permission("admin"): "configure_dataset delete_dataset pin_model unpin_model exclude_user readmit_user",
    Permission("admin", all_datasets=True): "create_key list_keys revoke_key",
}
PERMISSIONS = {route: permission for permission, routes in _ROUTES.items() for route in routes.split()}


def authorize(caller: Caller, permission: Permission, dataset: str | None, user: str | None) -> None:
    """`dataset` and `user` are those of the path. What the body names is for the handler to check."""
    if caller.dataset is not None and (permission.all_datasets or dataset not in (None, caller.dataset)):
        raise Forbidden("other_dataset", f"This credential is for the dataset {caller.dataset!r} alone.")
    if isinstance(caller, Visitor):
        if permission.tokens == "none":
            raise Forbidden(
                "key_required", "A browser token cannot do this. Call it from a backend, with a key."
            )
        if permission.tokens == "user" and (caller.user is None or user not in (None, caller.user)):
            raise other_user()
    elif _SCOPES.index(caller.scope) < _SCOPES.index(permission.scope):
        raise Forbidden("scope_too_narrow", f"This needs a key with the {permission.scope} scope.")


def other_user() -> Forbidden:
    return Forbidden("other_user", "The token is not for this user.")
