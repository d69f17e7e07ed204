"""Decides whether a table of ratings is long or wide, and which column holds what.

A column gets its role from an option, or from its name, or else from its place in the usual order.
Whatever these leave in doubt is refused, with the option that settles it.
"""

import re
from collections import Counter
from dataclasses import dataclass

from rankwise.errors import Invalid
from rankwise.transfer.files.columns import best_matches, suits
from rankwise.transfer.files.date_parts import date_part_columns
from rankwise.transfer.files.header import Head
from rankwise.transfer.files.ids import holds_nested, refuse_baskets, refuse_joined_items, refuse_nested
from rankwise.transfer.files.options import ReadOptions
from rankwise.transfer.files.roles import (
    EVENT_ROLES,
    ORDER,
    ORDER_WORDS,
    QUANTITY,
    VISIT,
    Role,
    Roles,
    find_roles,
    matches,
)
from rankwise.transfer.files.time_of_day import clock_columns, find_time_column
from rankwise.transfer.files.values import is_gap, is_number, looks_dated, mostly

_USUAL_ORDER: tuple[Role, ...] = ("user", "item", "rating")
_SUMMARIES = {"total", "sum", "average", "avg", "mean"}
_ROW_NUMBER = "|unnamed0|index|row|x|no"
# Names of columns that are never given a role for their place alone.
_OTHER_FACTS = (
    f"(release)?year|age|category|position|.*price|genres?|authors?|directors?|.*ur[il]|.*type|{ORDER}"
)
_EVENT_TYPES = (
    "(page)?view(ed)?|pv|click(ed)?|(addto|removefrom)?cart|(dis)?liked?|fav|bookmark|purchased?|buy|order"
    "|transaction|play(ed)?|watch(ed)?|read|return|refund|impression|(view|select)item|(product|item)(view(ed)?|click(ed)?|added)|addedtocart"
)
_WIDE_NEEDS = "A wide table needs both a header row of item names and a first column of user ids"
_ONE_PERSON = "If the file has no user column because it is one person's ratings, set `user` to their name"


@dataclass(frozen=True)
class Layout:
    """The 0-based column of each role that has one. The names of a wide table's `items` columns are ids."""

    columns: dict[Role, int]
    items: tuple[int, ...] = ()

    @property
    def wide(self) -> bool:
        """Whether the table has a column for each item."""
        return bool(self.items)


def find_layout(head: Head, options: ReadOptions, *, events: bool) -> Layout:
    """Give each column its role. Raises `Invalid` where there is more than one likely reading."""
    if not (any(head.names) or options.item_column or options.layout == "wide"):
        refuse_baskets(head)
    roles = find_roles(head, options)
    time = roles.pop("time", None)
    _refuse_split_date(head, roles)
    if options.user:
        roles = _for_one_person(head, roles)
    items: list[int] = []
    if options.layout == "wide" or (options.layout is None and _is_wide(head, roles)):
        roles, items = _wide_roles(head, _without_namesakes(head, roles, options), options)
    else:
        roles = _long_roles(head, roles, options, events=events)
        if not options.literal_ids and (item := roles["item"]) is not None:
            refuse_nested(head, item, "item")
            refuse_joined_items(head, item)
    if "timestamp" not in roles and (unread := _dates(head, roles)):
        raise Invalid(
            "ambiguous_columns",
            f"The dates in column {_labels(head, unread)} would be left unread. Set `timestamp_column` to "
            "the column that says when each row happened, or to 0 if none does.",
        )
    dates = roles.get("timestamp")
    if dates is None and time is not None:
        raise Invalid("missing_column", "`time_column` needs a column of dates. Set `timestamp_column`.")
    if dates is not None and options.time_column is None:
        time = find_time_column(head, dates, [at for at in roles.values() if at is not None])
    roles["time"] = time
    return Layout({role: at for role, at in roles.items() if at is not None}, tuple(items))


def _refuse_split_date(head: Head, roles: Roles) -> None:
    """Unless something else dates the rows. One of the parts alone would be read as seconds since 1970."""
    parts = date_part_columns(head)
    if parts and ("timestamp" not in roles or roles["timestamp"] in parts):
        joined = ",".join(head.names[at] for at in parts)
        raise Invalid(
            "ambiguous_columns",
            "The year, month and day stand in three columns, and would be left unread. If they say when each "
            f"row happened, set `timestamp_column` to `{joined}`. Otherwise set it to the column that does, "
            "or to 0.",
        )


def _for_one_person(head: Head, roles: Roles) -> Roles:
    if (at := roles.get("user")) is not None and len(set(head.column(at))) > 1:
        detail = f"Column {_labels(head, [at])} names several users. Leave out `user`."
        raise Invalid("ambiguous_columns", detail)
    return roles | {"user": None}


def _long_roles(head: Head, roles: Roles, options: ReadOptions, *, events: bool) -> Roles:
    """Add the columns that nothing names, if they stand in the order user, item, rating, timestamp."""
    if events and "item" in roles and "user" not in roles and _only_orders_left(head, roles):
        roles = {"user": None, "session": _free(head, roles)[0], **roles}
    elif options.user_column == "0" and len(orders := _order_columns(head, roles)) == 1 and events:
        roles = {"session": orders[0], **roles}
    ids = [role for role in _USUAL_ORDER[:2] if role not in roles]
    if "item" in ids and not options.literal_ids:
        _refuse_nested_items(head, roles)
    if "user" in ids:
        _refuse_orders_without_users(head, roles)
    by_place = bool(ids) or not any(head.names)
    free = [at for at in _free(head, roles) if not (any(head.names) and _is_index(head, at))]
    # An id may look like an epoch time, so the first columns count as dates only when spelled as dates.
    dates = [at for at in _dates(head, roles) if at not in free[: len(ids)] or not _is_numeric(head, at)]
    free = [at for at in free if at not in dates]
    if by_place and len(dates) == 1:
        roles = {"timestamp": dates[0], **roles}
    if ids:
        roles = roles | _ids_by_place(head, roles, ids, free, options)
        free = free[len(ids) :]
    user, item = roles["user"], roles["item"]
    if item is None or (user is None and not options.user and roles.get("session") is None):
        detail = "`item_column` may not be 0, nor may `user_column` unless `session_column` is set."
        raise Invalid("missing_column", detail)
    if "rating" not in roles and (by_place or not events):
        roles = roles | _rating_by_place(head, roles, free, after=max(user or 0, item), events=events)
    rating = roles.get("rating")
    if events or options.rating_column not in (None, "0"):
        return roles
    if rating is None or best_matches((QUANTITY,), [head.names[rating]]):
        raise Invalid(
            "missing_column",
            "No column holds a rating. If the rows are events, such as views or purchases, set `feedback` "
            "to events. Otherwise set `rating_column`.",
        )
    return roles


def _refuse_nested_items(head: Head, roles: Roles) -> None:
    """Where no column is named as the item's, the items are likeliest inside one of JSON or of lists."""
    for at in _free(head, roles):
        if any(head.names) and holds_nested(head, at) and _names_inside(head, at):
            refuse_nested(head, at, "item")
        if matches("item", [head.names[at].removesuffix("s")]):
            refuse_joined_items(head, at)


def _names_inside(head: Head, at: int) -> bool:
    """Whether the JSON in a column has a key that could name an item, or its name could."""
    keys = re.findall(r"[\"'](\w+)[\"']\s*:", "".join(head.column(at)[:20]))
    return bool(matches("item", [*keys, head.names[at].removesuffix("s")]))


def _order_columns(head: Head, roles: Roles) -> list[int]:
    """The columns that number orders or visits."""
    if (session := roles.get("session")) is not None:
        return [session]
    names = [name if at not in roles.values() else "" for at, name in enumerate(head.names)]
    return best_matches((ORDER, ORDER_WORDS, VISIT), names)


def _refuse_orders_without_users(head: Head, roles: Roles) -> None:
    """Lines of orders need no user, so no column is taken for one by its place. A visit may stand for one."""
    orders = _order_columns(head, roles)
    if orders and not (orders == _free(head, roles)[:1] and suits(VISIT, head.names[orders[0]])):
        raise _no_users(head, roles, orders[0])


def _no_users(head: Head, roles: Roles, order: int) -> Invalid:
    session = "" if roles.get("session") == order else f" and `session_column` to `{head.label(order)}`"
    return Invalid(
        "missing_column",
        f"No column is named as that of the users. If the rows have none, set `user_column` to 0{session}. "
        "Otherwise set `user_column`.",
    )


def _only_orders_left(head: Head, roles: Roles) -> bool:
    """Whether the one column with no role numbers orders, so that no column could name a user."""
    free = _free(head, roles)
    return len(free) == 1 and free == best_matches((ORDER, ORDER_WORDS), head.names)


def _ids_by_place(head: Head, roles: Roles, ids: list[Role], free: list[int], options: ReadOptions) -> Roles:
    found: Roles = dict(zip(ids, free, strict=False))
    if len(found) < len(ids):
        code, doubt = "missing_column", f"No column holds the {ids[len(found)]}"
    elif cause := _doubt(head, roles | found, ids, free[len(ids) :]):
        columns = head.names[:20] if any(head.names) else f"the {len(head.names)} unnamed ones"
        code, doubt = "ambiguous_columns", f"It is not clear which columns to read among {columns}: {cause}"
    else:
        return found
    if not options.literal_ids:
        for at in free:
            refuse_nested(head, at, ids[-1])
    if ids == ["user"] and (orders := _order_columns(head, roles)):
        raise _no_users(head, roles, orders[0])
    # `Name` is the film in one person's export, and a guest in a table of several people's ratings.
    user = roles.get("user")
    if user is not None and not options.user_column and best_matches(("name",), [head.names[user]]):
        ids = ["user", *ids]
    advice = " and ".join(f"`{role}_column`" for role in ids)
    if "rating" not in roles:
        advice += ", and `rating_column` if there is one"
    wide = "item" in ids and "rating" not in roles and sum(_is_numeric(head, at) for at in free) > 1
    if wide and not options.user and not holds_event_types(head, free[0]):
        advice += ". If each column is an item, " + (
            "set `layout` to wide" if any(head.names) else "add a header row and a first column of user ids"
        )
    if "user" in ids and roles.keys() - {"timestamp"} and not wide:
        raise Invalid(code, f"{doubt}. {_ONE_PERSON}. Otherwise set {advice}.")
    raise Invalid(code, f"{doubt}. Set {advice}.")


def _doubt(head: Head, roles: Roles, ids: list[Role], rest: list[int]) -> str | None:
    """Why the columns taken by their place might not hold those ids. `rest` are the columns left over."""
    placed = {role: at for role, at in roles.items() if at is not None}
    for role in ids:
        at, label = placed[role], _labels(head, [placed[role]])
        if holds_event_types(head, at):
            return f"column {label} holds event types, not {role}s"
        successor = placed.get("item" if role == "user" else "rating", at + 1)
        if successor < at or best_matches((_OTHER_FACTS,), [head.names[at]]):
            return f"column {label} does not seem to hold {role}s"
        # A form's answers follow its timestamp, and the numbers among them are likelier to be ratings.
        if _is_numeric(head, at) and placed.get("timestamp", at) < at and (role == "user" or any(head.names)):
            return f"no column names the {'person' if role == 'user' else role}"
        if role == "user" and len(head.sample) >= 10 and _counts_up(head.column(at)):
            return f"column {label} may only number the rows"
    if "rating" not in roles and rest:
        if not (_holds_ratings(head, rest[0]) or holds_event_types(head, rest[0])):
            return f"column {_labels(head, rest[:1])} stands where the rating should, and holds text"
        rest = rest[1:]
    if any(head.names) and roles.keys() - {"timestamp", *ids}:
        return "only some of the names are familiar" if rest else None
    # Whatever follows the timestamp cannot have shifted the columns before it.
    rest = [
        at for at in rest if any(head.names) or at < placed.get("timestamp", at + 1) or at < placed["item"]
    ]
    rivals = any(_is_numeric(head, at) or holds_event_types(head, at) for at in rest)
    return "there are more than a user, an item and a rating" if rivals else None


def _rating_by_place(head: Head, roles: Roles, free: list[int], *, after: int, events: bool) -> Roles:
    timestamp = roles.get("timestamp")
    if not any(head.names) and timestamp is not None and any(at < timestamp for at in free):
        free = [at for at in free if at < timestamp]
    numeric = [at for at in free if _is_numeric(head, at)]
    likely = [at for at in numeric if not best_matches((f"{_OTHER_FACTS}|.*id",), [head.names[at]])]
    if not likely:
        return {}
    if len(numeric) > 1 or likely[0] < after:
        none = (
            ", or to 0 if each row counts once"
            if events
            else ". If the rows are events, set `feedback` to events"
        )
        raise Invalid(
            "ambiguous_columns",
            f"It is not clear whether column {_labels(head, numeric)} holds the "
            f"{'weight' if events else 'rating'}. Set `rating_column` to the one that does{none}.",
        )
    return {"rating": likely[0]}


def _is_wide(head: Head, roles: Roles) -> bool:
    if (
        not any(head.names)
        or roles.keys() & {"rating", "price", *EVENT_ROLES}
        or {"user", "item"} <= roles.keys()
    ):
        return False
    if "item" in roles and _order_columns(head, roles):
        return False
    others = _undated(head, roles)
    owner = roles.get("user", roles.get("item"))
    if owner is None and others and "user" not in roles:
        owner, *others = others
    if owner is None or len(others) < 2 or not all(_holds_ratings(head, at) for at in others):
        return False
    owners = head.column(owner)
    repeats = len(set(owners)) < len(owners)
    if len(others) == 2 and repeats:
        return False
    # A long table with numbered rows has a user and an item in every row.
    full = sum(not any(map(is_gap, head.column(at))) for at in others)
    numbered = "user" not in roles and _is_numeric(head, owner) and full >= 2
    if "item" in roles:
        doubt = (
            "The table seems to have a row per item, and a wide table has a row per user. Transpose it. "
            f"{_ONE_PERSON}"
        )
    elif summary := _SUMMARIES & {name.casefold() for name in head.names + owners}:
        doubt = (
            f"{min(summary)!r} seems to sum up other ratings of a wide table. Remove it, "
            "or set `layout` to wide if it is a name like the others"
        )
    elif "user" not in roles and _rates_like(head, owner, others):
        return True  # and is refused as a wide table that names nobody
    elif repeats or numbered or (len(others) == 2 and head.names[owner]):
        doubt = (
            f"Columns {head.names[:8]} could be a long table or a wide one. If each row is one rating, set "
            "`user_column`, `item_column` and `rating_column`. "
            "If each column is an item, set `layout` to wide"
        )
    else:
        return True
    raise Invalid("ambiguous_layout", f"{doubt}.")


def _without_namesakes(head: Head, roles: Roles, options: ReadOptions) -> Roles:
    """An item may be called Time or Player: its column holds ratings and follows another item's."""
    first_item = next((at for at in _free(head, roles) if _holds_ratings(head, at)), len(head.names))
    return {
        role: at
        for role, at in roles.items()
        if at is None
        or role in options.chosen_columns()
        or not _holds_ratings(head, at)
        or (role == "user" and at < first_item)
    }


def _wide_roles(head: Head, roles: Roles, options: ReadOptions) -> tuple[Roles, list[int]]:
    """Add the user's column, and list the items' columns."""
    user, items = roles.get("user"), _undated(head, roles)
    if user is None and items:
        user, *items = items
    names = Counter(head.names[at] for at in items if head.names[at])
    if user is None or not names:
        raise Invalid("missing_column", f"{_WIDE_NEEDS}.")
    corner = head.names[user]
    labelled = options.header or not corner or matches("user", [corner]) or corner.casefold() == "id"
    if not labelled and all(is_number(name) or is_gap(name) for name in names):
        raise Invalid(
            "missing_column",
            f"{_WIDE_NEEDS}. Add what is missing, or set `header` to true if the file has both.",
        )
    if "user" not in roles and _rates_like(head, user, items):
        raise Invalid(
            "missing_column",
            f"No column names the person: {corner!r} seems to hold ratings like the rest. Add a first column "
            "of user ids, or set `user_column` if the table has one.",
        )
    name, count = names.most_common(1)[0]
    if count > 1:
        raise Invalid("ambiguous_columns", f"{count} columns are named {name!r}. Keep one for each item.")
    return roles | {"user": user}, items


def _free(head: Head, roles: Roles) -> list[int]:
    """Columns with no role, bar empty margins, parts of a time, and unnamed ones among familiar names."""
    parts = {*clock_columns(head), *date_part_columns(head)}
    free = [at for at in head.filled_columns() if at not in parts]
    if any(head.names) and roles.keys() - {"timestamp"}:
        free = [at for at in free if head.names[at]]
    return [at for at in free if at not in roles.values()]


def _dates(head: Head, roles: Roles) -> list[int]:
    """Columns of dates that have no role."""
    day_numbers = best_matches((".*(date|timestamp)",), head.names)
    ids = best_matches((".*(id|no|number|code|phone|isbn.*|sku)",), head.names)
    taken = {*roles.values(), *clock_columns(head)}
    return [
        at
        for at in range(len(head.names))
        if at not in taken
        and not (at in ids and _is_numeric(head, at))
        and mostly(_is_date_or_day_number if at in day_numbers else looks_dated, head.column(at))
    ]


def _is_date_or_day_number(cell: str) -> bool:
    return looks_dated(cell) or bool(re.fullmatch(r"\d{5}([.,]\d+)?", cell))


def _undated(head: Head, roles: Roles) -> list[int]:
    """The free columns of a wide table. The first may hold ids that look like epoch times."""
    free, dates = _free(head, roles), _dates(head, roles)
    owner = free[:1] if "user" not in roles and free and _is_numeric(head, free[0]) else []
    return [at for at in free if at not in dates or at in owner]


def _is_numeric(head: Head, at: int) -> bool:
    return mostly(is_number, head.column(at))


def _holds_ratings(head: Head, at: int) -> bool:
    cells = head.column(at)
    return all(map(is_gap, cells)) or (mostly(is_number, cells) and not mostly(looks_dated, cells))


def holds_event_types(head: Head, at: int) -> bool:
    """Whether most of a column's cells are familiar types of event."""
    return mostly(lambda cell: bool(best_matches((_EVENT_TYPES,), [cell])), head.column(at))


def _is_index(head: Head, at: int) -> bool:
    """Whether a column holds the row numbers that pandas and R write."""
    cells = head.column(at)
    distinct = len(set(cells)) == len(cells) and all(map(str.isdecimal, cells))
    return at == 0 and distinct and bool(best_matches((_ROW_NUMBER,), [head.names[at]]))


def _counts_up(cells: list[str]) -> bool:
    return any(cells == [str(number) for number in range(first, first + len(cells))] for first in (0, 1))


def _rates_like(head: Head, at: int, others: list[int]) -> bool:
    """Whether a column named like an item holds numbers no longer than those of the `others`."""
    if best_matches((f"{_ROW_NUMBER}|.*id",), [head.names[at]]) or not _is_numeric(head, at):
        return False
    longest = max(
        (len(cell) for other in others for cell in head.column(other) if is_number(cell)), default=0
    )
    cells = head.column(at)
    return max(map(len, cells)) <= max(longest, len("10")) and not (len(cells) > 2 and _counts_up(cells))


def _labels(head: Head, columns: list[int]) -> str:
    return " or ".join(repr(head.names[at]) if head.names[at] else str(at + 1) for at in columns[:5])
