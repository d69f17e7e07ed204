"""API keys, and browser tokens: JWTs signed with their dataset's own secret, so that they end with it."""

import secrets
import time
from datetime import UTC, datetime
from typing import get_args

import jwt
from pydantic import Field

from rankwise.errors import NotFound, Unauthorized
from rankwise.event_types import EventRole
from rankwise.limits import MAX_TOKEN_SECONDS
from rankwise.schemas import Answer, Id, Schema
from rankwise.services.call import Call, Visitor
from rankwise.services.paging import Paged
from rankwise.store import api_keys, datasets, keys, schema, users
from rankwise.store.api_keys import ApiKey, Scope
from rankwise.store.database import Connection
from rankwise.store.datasets import Dataset
from rankwise.timestamps import to_datetime

_ALGORITHM = "HS256"
# What a visitor could fake with a few clicks anyway. A purchase or a return is for the backend to report.
_TOKEN_ROLES: list[EventRole] = ["view", "cart", "dislike", "ignore"]


class KeyRequest(Schema):
    """What a new key may do."""

    scope: Scope = Field(description="Each scope includes those before it: read, write, admin.")
    dataset: Id | None = Field(default=None, description="The one dataset that the key is for.")
    label: Id | None = Field(default=None, examples=["checkout service"])


class TokenRequest(Schema):
    """Whom a new token is for, and for how long."""

    user: Id | None = Field(
        default=None, examples=["E"], description="Without one, the token only reads, as a guest."
    )
    expires_in: int = Field(default=3600, strict=True, ge=1, le=MAX_TOKEN_SECONDS, description="Seconds.")
    roles: list[EventRole] = Field(
        default=_TOKEN_ROLES,
        max_length=len(get_args(EventRole)),
        description="Those of the events that it may send.",
    )


class Key(Answer):
    """A stored key, without its secret."""

    id: str
    scope: Scope
    dataset: str | None
    label: str | None
    created_at: datetime | None


class NewKey(Key):
    """A key that has just been made."""

    key: str
    """Shown only this once."""


class Keys(Answer):
    """A page of keys."""

    keys: list[Key]
    next_cursor: str | None


class Access(Answer):
    """What a key may do."""

    scope: Scope
    dataset: str | None
    """The one dataset that it is for, if it is not for all."""


class Token(Answer):
    """A browser token."""

    token: str
    expires_at: datetime


def get_access(call: Call) -> Access:
    """What the key that is sent may do."""
    return Access(call.key.scope, call.key.dataset_name) if call.key else Access("admin", None)


def create_key(call: Call, body: KeyRequest) -> NewKey:
    """Make a key for a backend."""
    with call.database.write() as connection:
        record, secret = api_keys.create(connection, body.label, body.scope, body.dataset)
    return NewKey(key=secret, **vars(_key(record)))


def list_keys(call: Call, query: Paged) -> Keys:
    """The stored keys, oldest first."""
    with call.database.read() as connection:
        records = api_keys.page(connection, query.after(0)[0], query.page_size + 1)
    page, next_cursor = query.page(records, lambda record: [record.created_at])
    return Keys(list(map(_key, page)), next_cursor)


def revoke_key(call: Call, key_id: str) -> None:
    """End a key, and the tokens that it minted, at once on every replica."""
    with call.database.write() as connection:
        api_keys.revoke(connection, key_id)


def mint_token(call: Call, dataset: str, body: TokenRequest) -> Token:
    """A short-lived token with which a browser acts as one user, or reads as a guest."""
    with call.database.write() if body.user else call.database.read() as connection:
        found = datasets.get(connection, dataset, lock=bool(body.user))
        user_key = users.note_token(connection, found, body.user) if body.user else None
    expiry, key_id = int(time.time()) + body.expires_in, call.key.id if call.key else None
    claims = {
        "user": body.user,
        "user_key": user_key,
        "key_id": key_id,
        "roles": body.roles,
        "jti": secrets.token_hex(8),
        "exp": expiry,
    }
    token = jwt.encode(claims, found.token_secret, _ALGORITHM, headers={"kid": str(found.id)})
    return Token(token, datetime.fromtimestamp(expiry, UTC))


def verify_token(connection: Connection, token: str) -> Visitor:
    """The visitor that a token stands for. Raises Unauthorized."""
    try:
        dataset = datasets.get_by_id(connection, int(jwt.get_unverified_header(token)["kid"]) % 2**31)
        claims = jwt.decode(token, dataset.token_secret, [_ALGORITHM], options={"require": ["exp"]})
    except jwt.ExpiredSignatureError:
        raise Unauthorized(
            "token_expired", "The token has expired. Ask your backend for a new one."
        ) from None
    except (jwt.InvalidTokenError, KeyError, ValueError, NotFound):
        raise unknown_credential() from None
    visitor = Visitor(
        dataset.name,
        dataset.id,
        claims["user"],
        claims["user_key"],
        claims["key_id"],
        claims.get("roles", _TOKEN_ROLES),
    )
    check_still_valid(connection, dataset, visitor)
    return visitor


def check_still_valid(connection: Connection, dataset: Dataset, visitor: Visitor) -> None:
    """Refuse a token whose dataset, user or key has gone. A user who comes back has a new key.

    A write checks this again under the dataset's lock, or it could bring an erased user back.
    """
    if (
        dataset.id != visitor.dataset_id
        or (visitor.user and keys.find(connection, schema.users, dataset, visitor.user) != visitor.user_key)
        or (visitor.key_id and not api_keys.exists(connection, visitor.key_id))
    ):
        raise unknown_credential()


def unknown_credential() -> Unauthorized:
    """The refusal of a missing or wrong key or token."""
    return Unauthorized(
        "unauthorized", "Send a valid key or token in the header 'Authorization: Bearer KEY'."
    )


def _key(record: ApiKey) -> Key:
    return Key(record.id, record.scope, record.dataset_name, record.label, to_datetime(record.created_at))
