"""The roles that events play, and the types that have a role without any setting."""

from typing import Annotated, Literal

from pydantic import AfterValidator

from rankwise.errors import Invalid
from rankwise.schemas import Id

EventRole = Literal["view", "cart", "purchase", "dislike", "return", "ignore"]
EventType = Annotated[Id, AfterValidator(str.lower)]

DEFAULT_ROLES: dict[str | None, EventRole] = {
    **dict.fromkeys(("view", "click", "page_view", "view_item", "select_item"), "view"),
    **dict.fromkeys(
        ("cart", "add_to_cart", "addtocart", "add_to_wishlist", "begin_checkout", "like", "bookmark"), "cart"
    ),
    **dict.fromkeys(("purchase", "buy", "order", "transaction", "play", "watch", "read", None), "purchase"),
    "dislike": "dislike",
    **dict.fromkeys(("return", "refund"), "return"),
    **dict.fromkeys(("add_shipping_info", "add_payment_info"), "ignore"),
    **dict.fromkeys(("impression", "view_item_list", "view_cart", "remove_from_cart"), "ignore"),
}
"""By type. None stands for an event that has no type."""


def unknown_types(types: list[str], advice: str = "") -> Invalid:
    """The refusal of types that have no role."""
    named = ", ".join(f"{name!r:.60}" for name in types[:10])
    detail = (
        f"No role is set for the event type {named}. Map each to view, cart, purchase, dislike, return or "
        f"ignore in the dataset's setting `event_types`{advice}. Nothing was stored."
    )
    return Invalid("unknown_event_type", detail)
