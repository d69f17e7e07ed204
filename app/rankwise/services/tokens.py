"""Browser tokens: JWTs signed with their dataset's own secret, so that they end with it."""

import secrets
import time
from collections import OrderedDict
from datetime import UTC, datetime
from typing import NamedTuple, get_args

import jwt
from pydantic import BaseModel, Field

from rankwise.errors import Unauthorized
from rankwise.event_types import EventRole
from rankwise.limits import MAX_TOKEN_SECONDS
from rankwise.schemas import Answer, Id, Schema
from rankwise.services.call import Call, Visitor
from rankwise.services.credentials import unknown_credential
from rankwise.services.runtime import Runtime
from rankwise.store import api_keys, datasets, keys, schema, users
from rankwise.store.database import Connection
from rankwise.store.datasets import ById, Dataset, RequestState

SIGNATURES_REMEMBERED = 10_000
_ALGORITHM = "HS256"
# What a visitor could fake with a few clicks anyway. A purchase or a return is for the backend to report.
_DEFAULT_ROLES: list[EventRole] = ["view", "cart", "dislike", "ignore"]


class TokenRequest(Schema):
    """Whom a new token is for, and for how long."""

    user: Id | None = Field(
        default=None, examples=["E"], description="Without one, the token only reads, as a guest."
    )
    expires_in: int = Field(default=3600, strict=True, ge=1, le=MAX_TOKEN_SECONDS, description="Seconds.")
    roles: list[EventRole] = Field(
        default=_DEFAULT_ROLES,
        max_length=len(get_args(EventRole)),
        description="Those of the events that it may send.",
    )


class Token(Answer):
    """A browser token."""

    token: str
    expires_at: datetime


class _Claims(BaseModel):
    """What a token says. It is validated because it goes into a query before the signature is checked."""

    user: Id | None
    user_key: int | None
    key_id: Id | None
    roles: list[EventRole] = Field(default=_DEFAULT_ROLES, fail_fast=True)
    exp: int


class _Decoded(NamedTuple):
    """A token's contents."""

    dataset_id: int
    claims: _Claims
    signed_with: str | None = None
    """The secret that its signature has been found to match."""


def mint_token(call: Call, dataset: str, body: TokenRequest) -> Token:
    """A short-lived token with which a browser acts as one user, or reads as a guest."""
    with call.database.write() if body.user else call.database.read() as connection:
        found = datasets.get(connection, dataset, lock=bool(body.user))
        user_key = users.note_token(connection, found, body.user) if body.user else None

    expiry = int(time.time()) + body.expires_in
    key_id = call.key.id if call.key else None
    claims = _Claims(user=body.user, user_key=user_key, key_id=key_id, roles=body.roles, exp=expiry)
    payload = claims.model_dump() | {"jti": secrets.token_hex(8)}
    token = jwt.encode(payload, found.token_secret, _ALGORITHM, headers={"kid": str(found.id)})
    return Token(token, datetime.fromtimestamp(expiry, UTC))


class TokenVerifier:
    """Checks tokens against the database as it is now, by the query that begins every request.

    It remembers only the decoding of the latest tokens that were signed rightly, which costs more than that
    query.
    """

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._signed: OrderedDict[str, _Decoded] = OrderedDict()

    async def verify(self, token: str) -> tuple[Visitor, RequestState]:
        """The visitor that a token stands for, and the rows that vouch for them. Raises Unauthorized."""
        decoded = self._signed.get(token) or _decode(token)
        claims = decoded.claims
        state = await self._runtime.states.submit(ById(decoded.dataset_id, claims.key_id), claims.user)

        dataset = state.dataset
        if dataset is None:
            raise unknown_credential()
        if decoded.signed_with != dataset.token_secret:
            _check_signature(token, dataset.token_secret)
            self._remember(token, decoded._replace(signed_with=dataset.token_secret))
        if claims.exp <= time.time():
            raise Unauthorized("token_expired", "The token has expired. Ask your backend for a new one.")

        visitor = Visitor(dataset.name, dataset.id, claims.user, claims.user_key, claims.key_id, claims.roles)
        _check_not_ended(visitor, dataset, state.user_key, key_exists=state.key is not None)
        return visitor, state

    def _remember(self, token: str, decoded: _Decoded) -> None:
        self._signed[token] = decoded
        if len(self._signed) > SIGNATURES_REMEMBERED:
            self._signed.popitem(last=False)


def check_still_valid(connection: Connection, dataset: Dataset, visitor: Visitor) -> None:
    """Check a token again under its dataset's lock, or its write could bring an erased user back."""
    user_key = keys.find(connection, schema.users, dataset, visitor.user) if visitor.user else keys.UNKNOWN
    key_exists = visitor.key_id is not None and api_keys.exists(connection, visitor.key_id)
    _check_not_ended(visitor, dataset, user_key, key_exists=key_exists)


def _check_not_ended(visitor: Visitor, dataset: Dataset, user_key: int, *, key_exists: bool) -> None:
    """Refuse a token whose dataset, user or API key has gone. A user who comes back has a new key."""
    if (
        dataset.id != visitor.dataset_id
        or (visitor.user and user_key != visitor.user_key)
        or (visitor.key_id and not key_exists)
    ):
        raise unknown_credential()


def _decode(token: str) -> _Decoded:
    """What a token says, which anyone may have written."""
    try:
        parts = jwt.decode_complete(token, options={"verify_signature": False})
        return _Decoded(int(parts["header"]["kid"]) % 2**31, _Claims.model_validate(parts["payload"]))
    except (jwt.InvalidTokenError, KeyError, ValueError):
        raise unknown_credential() from None


def _check_signature(token: str, secret: str) -> None:
    try:
        jwt.decode(token, secret, [_ALGORITHM], options={"verify_exp": False})
    except jwt.InvalidTokenError:
        raise unknown_credential() from None
