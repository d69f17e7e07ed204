import time
from datetime import UTC, datetime
from typing import Annotated, Self

from fastapi import Body, Query
from pydantic import Field

from app.api import cursors, routing
from app.api.access import tokens
from app.api.context import Db, Who
from app.api.fields import Id, Paged, PathId
from app.limits import MAX_TOKEN_SECONDS
from app.store import api_keys, datasets, users
from app.store.api_keys import ApiKey, Scope
from app.strict import Schema
from app.timestamps import to_datetime

router = routing.router("Keys and tokens", prefix="")


class KeyRequest(Schema):
    scope: Scope = Field(description="Each scope includes those before it: read, write, admin.")
    dataset: Id | None = Field(default=None, description="The one dataset that the key is for.")
    label: Id | None = Field(default=None, examples=["checkout service"])


class Key(Schema):
    id: str
    scope: Scope
    dataset: str | None
    label: str | None
    created_at: datetime | None

    @classmethod
    def of(cls, record: ApiKey, **more: str) -> Self:
        fields = vars(record) | {"created_at": to_datetime(record.created_at)} | more
        return cls(dataset=fields.pop("dataset_name"), **fields)


class NewKey(Key):
    key: str
    """Shown only this once."""


class Keys(Schema):
    keys: list[Key]
    next_cursor: str | None


class TokenRequest(Schema):
    user: Id | None = Field(
        default=None, examples=["E"], description="Without one, the token only reads, as a guest."
    )
    expires_in: int = Field(default=3600, strict=True, ge=1, le=MAX_TOKEN_SECONDS, description="Seconds.")


class Token(Schema):
    token: str
    expires_at: datetime


@router.post("/v1/keys")
def create_key(body: KeyRequest, database: Db) -> NewKey:
    with database.write() as connection:
        record, secret = api_keys.create(connection, body.label, body.scope, body.dataset)
    return NewKey.of(record, key=secret)


@router.get("/v1/keys")
def list_keys(query: Annotated[Paged, Query()], database: Db) -> Keys:
    (after,), size = cursors.position(query.cursor, 1) or [0], query.page_size
    with database.read() as connection:
        records = api_keys.page(connection, after, size + 1)
    next_cursor = cursors.after(records[-2].created_at) if len(records) > size else None
    return Keys(keys=[Key.of(record) for record in records[:size]], next_cursor=next_cursor)


@router.delete("/v1/keys/{key_id}", status_code=204)
def revoke_key(key_id: PathId, database: Db) -> None:
    """End a key, and the tokens that it minted, at once on every replica."""
    with database.write() as connection:
        api_keys.revoke(connection, key_id)


@router.post(f"{routing.DATASET}/tokens")
def mint_token(
    dataset: PathId,
    database: Db,
    caller: Who,
    body: Annotated[TokenRequest, Body(default_factory=TokenRequest)],
) -> Token:
    """A short-lived token with which a browser acts as one user, or reads as a guest."""
    with database.write() if body.user else database.read() as connection:
        found = datasets.get(connection, dataset, lock=bool(body.user))
        user_key = users.ensure(connection, found, body.user) if body.user else None
    expiry = int(time.time()) + body.expires_in
    token = tokens.mint(found, body.user, user_key, caller.key_id, expiry)
    return Token(token=token, expires_at=datetime.fromtimestamp(expiry, UTC))
