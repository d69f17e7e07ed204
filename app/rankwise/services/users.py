"""Users: listing, merging and erasing them, and keeping fake raters out of fits."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from rankwise.errors import Conflict
from rankwise.models.suspects.report import Direction, Suspicion
from rankwise.schemas import Answer, Id, Ids, Schema
from rankwise.services.call import Call
from rankwise.services.paging import Paged
from rankwise.serving.context import Context
from rankwise.serving.cursors import cursor_after, invalid_cursor, shown_keys
from rankwise.store import datasets, erasure, keys, schema, users
from rankwise.store.ratings import Merged


class Merge(Schema):
    """Whom to merge."""

    source: Id = Field(alias="from", examples=["visitor-4f2a9c"])
    """The user whose ratings move, and who is then removed."""


class UserSearch(Paged):
    """Which users to list."""

    q: Id | None = Field(default=None, description="The start of an id. Case counts.")


class Users(Answer):
    """A page of users' ids."""

    users: list[str]
    next_cursor: str | None


class ExcludedUsers(Users):
    """A page of the users who are kept out of fits."""

    groups: list[list[str]]
    """The same users, with those who were excluded by one request together, until their ratings change."""


class Exclusions(Schema):
    """Users to exclude or readmit together."""

    users: Ids
    excluded: bool = Field(strict=True)


class AffectedItem(Answer):
    """An item that a suspect seems to push or sink."""

    item: str
    title: str | None
    direction: Direction
    raters: int
    """Users who gave the item a rating at this end of the scale."""
    suspicious_raters: int
    """About how many of them look scripted."""


class Suspect(Answer):
    """A user who may be a fake rater."""

    user: str
    score: float
    reasons: list[str]
    items: list[AffectedItem]


class SuspectList(Answer):
    """A page of suspects, most suspicious first."""

    suspects: list[Suspect]
    model_version: int | None
    next_cursor: str | None


def list_users(call: Call, dataset: str, query: UserSearch) -> Users:
    """The users, oldest first; with `q`, in the order of their ids."""
    if query.q is None:
        page, next_cursor = _page(call, dataset, query, only_excluded=False)
    else:
        page, next_cursor = _search(call, dataset, query.q, query)
    return Users([user for _, user, _ in page], next_cursor)


def erase_user(call: Call, dataset: str, user: str) -> None:
    """Erase a user from every answer now, and from every stored model by a fit within the hour."""
    with call.database.write() as connection:
        found = erasure.erase_user(connection, datasets.get(connection, dataset, lock=True), user)
    if not found:
        raise keys.never_seen(schema.users, user)


def merge_users(call: Call, dataset: str, user: str, body: Merge) -> Merged:
    """Move a user's ratings and events into an account. Where both rated an item, the later rating wins."""
    with call.database.write() as connection:
        return erasure.merge_user(connection, datasets.get(connection, dataset, lock=True), body.source, user)


async def list_suspects(call: Call, dataset: str, query: Paged) -> SuspectList:
    """The users most likely to be pushing or sinking items, as of the served model."""
    shown, context = shown_keys(query.cursor), await call.context(dataset, with_removed=True, live=False)
    context.require_ratings()
    model = context.require_model().model
    if not model.suspects:
        detail = "The search for fake raters failed in this model's fit. The worker's log has the cause."
        raise Conflict("no_suspects", detail)
    keys = model.data.users.keys[model.suspects.users]
    left = np.flatnonzero(~np.isin(keys, np.append(context.removed_users, shown)))
    page, describe = left[: query.page_size], model.suspects.describe
    names = await call.read(lambda connection: users.names_of(connection, context.dataset, keys[page]))
    named = zip(names, page.tolist(), strict=True)
    found = await call.run(lambda: [_suspect(context, name, describe(row)) for name, row in named if name])
    next_cursor = cursor_after(shown + keys[page].tolist()) if len(left) > len(page) else None
    return SuspectList(found, context.model_version, next_cursor)


def list_excluded_users(call: Call, dataset: str, query: Paged) -> ExcludedUsers:
    """The users who are kept out of fits."""
    page, next_cursor = _page(call, dataset, query, only_excluded=True)
    groups: dict[int, list[str]] = {}
    for _, user, revision in page:
        groups.setdefault(revision, []).append(user)
    return ExcludedUsers([user for _, user, _ in page], next_cursor, list(groups.values()))


def set_exclusions(call: Call, dataset: str, body: Exclusions) -> None:
    """Exclude or readmit several users, such as a campaign of fake raters, all or nothing."""
    with call.database.write() as connection:
        found = datasets.get(connection, dataset, lock=True)
        users.set_excluded(connection, found, body.users, body.excluded)


def exclude_user(call: Call, dataset: str, user: str) -> None:
    """Keep a user out of fits and of others' neighbours. Their ratings stay, and they still get answers."""
    with call.database.write() as connection:
        users.set_excluded(connection, datasets.get(connection, dataset, lock=True), [user], True)


def readmit_user(call: Call, dataset: str, user: str) -> None:
    """Undo an exclusion."""
    with call.database.write() as connection:
        users.set_excluded(connection, datasets.get(connection, dataset, lock=True), [user], False)


def _page(
    call: Call, name: str, query: Paged, *, only_excluded: bool
) -> tuple[Sequence[tuple[int, str, int]], str | None]:
    with call.database.read() as connection:
        dataset, (after,) = datasets.get(connection, name), query.after(-1)
        rows = users.page(connection, dataset, after, query.page_size + 1, only_excluded=only_excluded)
    return query.page(rows, lambda row: row[:1])


def _search(
    call: Call, name: str, prefix: str, query: Paged
) -> tuple[Sequence[tuple[int, str, int]], str | None]:
    (after,) = query.after(-1)
    with call.database.read() as connection:
        dataset = datasets.get(connection, name)
        last = users.name_of(connection, dataset, after) if query.cursor else ""
        if last is None:
            raise invalid_cursor()
        rows = users.starting_with(connection, dataset, prefix, last, query.page_size + 1)
    return query.page(rows, lambda row: row[:1])


def _suspect(context: Context, user: str, suspicion: Suspicion) -> Suspect:
    catalogue, keys = context.items.catalogue, context.items.fitted.keys
    items = [
        AffectedItem(
            name, catalogue.titles[keys[each.item]], each.direction, each.raters, each.suspicious_raters
        )
        for each in suspicion.items
        if (name := catalogue.names[keys[each.item]])
    ]
    return Suspect(user, suspicion.score, suspicion.reasons, items)
