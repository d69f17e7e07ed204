from typing import Annotated

from fastapi import Query
from pydantic import Field

from app.api import cursors, routing
from app.api.context import Db, Reader
from app.api.fields import Id, Paged, PathId
from app.serving.suspects import Suspect, likely_fakes
from app.store import datasets, erasure, users
from app.store.database import Database
from app.store.merge import Merged
from app.strict import Schema

router = routing.router("Users")


class Merge(Schema):
    source: Id = Field(alias="from", examples=["guest-4f2a"])
    """The user whose ratings move, and who is then removed."""


class SuspectList(Schema):
    suspects: list[Suspect]
    model_version: int | None
    next_cursor: str | None


class Users(Schema):
    users: list[str]
    next_cursor: str | None


@router.get("/users")
def list_users(dataset: PathId, query: Annotated[Paged, Query()], database: Db) -> Users:
    """Oldest first."""
    return _page(database, dataset, query, only_excluded=False)


@router.delete("/users/{user}", status_code=204)
def erase_user(dataset: PathId, user: PathId, database: Db) -> None:
    """Erase a user from every answer now, and from every stored model at the next fit."""
    with database.write() as connection:
        erasure.erase_user(connection, datasets.get(connection, dataset, lock=True), user)


@router.delete("/users", status_code=204)
def erase_user_by_query(dataset: PathId, user: Id, database: Db) -> None:
    """The same, with the id where no proxy can decode it into another route."""
    erase_user(dataset, user, database)


@router.post("/users/{user}/merge")
def merge_users(dataset: PathId, user: PathId, body: Merge, database: Db) -> Merged:
    """Move a guest's stored ratings into an account. Where both rated an item, the later rating wins."""
    with database.write() as connection:
        return erasure.merge_user(connection, datasets.get(connection, dataset, lock=True), body.source, user)


@router.get("/suspects")
def list_suspects(dataset: PathId, query: Annotated[Paged, Query()], reader: Reader) -> SuspectList:
    """The users most likely to be pushing or sinking items, as of the served model."""
    shown, size = cursors.shown(query.cursor), query.page_size
    with reader.open(dataset) as snapshot:
        found, keys = likely_fakes(snapshot, shown, size + 1)
    next_cursor = cursors.having_shown(shown, keys[:size]) if len(keys) > size else None
    return SuspectList(suspects=found[:size], model_version=snapshot.model_version, next_cursor=next_cursor)


@router.get("/excluded-users")
def list_excluded_users(dataset: PathId, query: Annotated[Paged, Query()], database: Db) -> Users:
    return _page(database, dataset, query, only_excluded=True)


@router.put("/excluded-users/{user}", status_code=204)
def exclude_user(dataset: PathId, user: PathId, database: Db) -> None:
    """Keep a user out of fits and of others' neighbours. Their ratings stay, and they still get answers."""
    with database.write() as connection:
        users.set_excluded(connection, datasets.get(connection, dataset, lock=True), user, True)


@router.delete("/excluded-users/{user}", status_code=204)
def readmit_user(dataset: PathId, user: PathId, database: Db) -> None:
    with database.write() as connection:
        users.set_excluded(connection, datasets.get(connection, dataset, lock=True), user, False)


def _page(database: Database, name: str, query: Paged, *, only_excluded: bool) -> Users:
    (after,), size = cursors.position(query.cursor, 1) or [-1], query.page_size
    with database.read() as connection:
        rows = users.page(
            connection, datasets.get(connection, name), after, size + 1, only_excluded=only_excluded
        )
    next_cursor = cursors.after(rows[-2][0]) if len(rows) > size else None
    return Users(users=[user for _, user in rows[:size]], next_cursor=next_cursor)
