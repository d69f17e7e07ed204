"""Whether a table is long or wide, and which column holds what."""

from collections import Counter
from dataclasses import dataclass

from app.errors import Invalid
from app.transfer.files.header import Head, Role, chosen_columns, find_roles
from app.transfer.files.options import ReadOptions
from app.transfer.files.values import is_gap, is_number, looks_dated, mostly

_SUMMARIES = {"total", "sum", "average", "avg", "mean"}


@dataclass(frozen=True)
class Layout:
    """0-based columns. A wide table has no `item` column: the names of its `items` columns are the ids."""

    user: int
    item: int | None
    rating: int | None
    timestamp: int | None
    items: tuple[int, ...] = ()


def find_layout(head: Head, options: ReadOptions, *, events: bool) -> Layout:
    roles = find_roles(head.names, options)
    if options.layout == "wide" or (options.layout is None and _is_wide(head, roles)):
        return _wide_layout(head, _without_namesakes(head, roles, options))
    return _long_layout(head, roles, events)


def _is_wide(head: Head, roles: dict[Role, int | None]) -> bool:
    if not any(head.names) or "rating" in roles or {"user", "item"} <= roles.keys():
        return False
    others = _free(head, roles)
    owner = roles.get("user", roles.get("item"))
    if owner is None and others:
        owner, *others = others
    if owner is None or len(others) < 2 or not all(_holds_ratings(head.column(at)) for at in others):
        return False
    owners = head.column(owner)
    repeats = len(set(owners)) < len(owners)
    numbered = owners == [str(number) for number in range(len(owners))]  # as pandas numbers its rows
    if len(others) == 2 and repeats:
        return False
    if "item" in roles:
        doubt = "The table seems to have a row per item, and a wide table has a row per user. Transpose it"
    elif summary := _SUMMARIES & {name.casefold() for name in head.names + owners}:
        doubt = f"{min(summary)!r} seems to sum up other ratings of a wide table. Remove it"
    elif repeats or (len(others) == 2 and head.names[owner]) or (len(others) == 3 and numbered):
        doubt = f"Columns {head.names[:6]} could be user, item and rating, or a wide table. Rename them"
    else:
        return True
    raise Invalid("ambiguous_layout", f"{doubt}, or set `layout` to long or wide.")


def _without_namesakes(
    head: Head, roles: dict[Role, int | None], options: ReadOptions
) -> dict[Role, int | None]:
    """An item may be called Time or Player: its column holds ratings and follows another item's."""
    first_item = next((at for at in _free(head, roles) if _holds_ratings(head.column(at))), len(head.names))
    return {
        role: at
        for role, at in roles.items()
        if at is None
        or role in chosen_columns(options)
        or not _holds_ratings(head.column(at))
        or (role == "user" and at < first_item)
    }


def _wide_layout(head: Head, roles: dict[Role, int | None]) -> Layout:
    user, items = roles.get("user"), _free(head, roles)
    if user is None and items:
        user, *items = items
    names = Counter(head.names[at] for at in items if head.names[at])
    if user is None or not names:
        raise Invalid("missing_column", "A wide table needs a header that names the items.")
    name, count = names.most_common(1)[0]
    if count > 1:
        raise Invalid("ambiguous_columns", f"{count} columns are named {name!r}. Keep one for each item.")
    return Layout(user, None, None, roles.get("timestamp"), tuple(items))


def _long_layout(head: Head, roles: dict[Role, int | None], events: bool) -> Layout:
    """Columns that nothing names are taken in the usual order: user, item, rating, timestamp."""
    ids_named = {"user", "item"} <= roles.keys() and any(head.names)
    free = _free(head, roles)
    after_ids = free[len({"user", "item"} - roles.keys()) :]
    dated = [at for at in after_ids if mostly(looks_dated, head.column(at))]
    if dated and "timestamp" not in roles and not ids_named:
        roles = {**roles, "timestamp": dated[0]}
        free.remove(dated[0])
    wanted: list[Role] = [role for role in ("user", "item", "rating") if role not in roles]
    if events and "rating" in wanted and (ids_named or len(free) < len(wanted)):
        wanted.remove("rating")
    spare = free[len(wanted) :]
    settled = "timestamp" in roles and not any(head.names)
    if wanted and spare and not settled and _are_rivals(head, spare, wanted, roles):
        options = ", ".join(f"`{role}_column`" for role in wanted)
        found = head.names[:20] if any(head.names) else f"the {len(head.names)} unnamed ones"
        raise Invalid(
            "ambiguous_columns",
            f"It is not clear which columns to read among {found}. Set {options}, or `layout=wide`.",
        )
    roles = roles | dict(zip(wanted, free, strict=False))
    user, item, rating = roles.get("user"), roles.get("item"), roles.get("rating")
    if user is None or item is None or (rating is None and not events):
        role = "user" if user is None else "item" if item is None else "rating"
        hint = ", or make the dataset's `feedback` events" if role == "rating" else ""
        raise Invalid(
            "missing_column", f"No column holds the {role}. Set `{role}_column` or `delimiter`{hint}."
        )
    return Layout(user, item, rating, roles.get("timestamp"))


def _are_rivals(head: Head, spare: list[int], wanted: list[Role], roles: dict[Role, int | None]) -> bool:
    """Whether the columns left over could as well fill the wanted roles."""
    named_in_part = any(head.names) and roles.keys() - {"timestamp"}
    if named_in_part and wanted != ["rating"]:
        return True
    return any(mostly(is_number, head.column(at)) for at in spare)


def _free(head: Head, roles: dict[Role, int | None]) -> list[int]:
    """Columns with no role, bar empty margins and the row numbers that pandas and R write."""
    free = [at for at, name in enumerate(head.names) if name or any(head.column(at))]
    if roles and any(head.names) and roles.keys() != {"timestamp"}:
        free = [at for at in free if head.names[at]]
    return [at for at in free if at not in roles.values()]


def _holds_ratings(cells: list[str]) -> bool:
    return all(map(is_gap, cells)) or (mostly(is_number, cells) and not mostly(looks_dated, cells))
