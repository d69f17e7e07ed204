"""Browser tokens: JWTs signed with their dataset's own secret, so that they end with the dataset."""

import secrets

import jwt

from app.api.access.callers import Visitor
from app.errors import NotFound, Unauthorized
from app.store import api_keys, datasets, keys, schema
from app.store.database import Connection
from app.store.datasets import Dataset

_ALGORITHM = "HS256"


def mint(
    dataset: Dataset, user: str | None, user_key: int | None, key_id: str | None, expires_at: int
) -> str:
    claims = {
        "user": user,
        "user_key": user_key,
        "key_id": key_id,
        "jti": secrets.token_hex(8),
        "exp": expires_at,
    }
    return jwt.encode(claims, dataset.token_secret, _ALGORITHM, headers={"kid": str(dataset.id)})


def verify(connection: Connection, token: str) -> Visitor:
    try:
        dataset = datasets.get_by_id(connection, int(jwt.get_unverified_header(token)["kid"]) % 2**31)
        claims = jwt.decode(token, dataset.token_secret, [_ALGORITHM], options={"require": ["exp"]})
    except jwt.ExpiredSignatureError:
        raise Unauthorized(
            "token_expired", "The token has expired. Ask your backend for a new one."
        ) from None
    except (jwt.InvalidTokenError, KeyError, ValueError, NotFound):
        raise unknown_credential() from None
    visitor = Visitor(dataset.name, dataset.id, claims["user"], claims["user_key"], claims["key_id"])
    check_still_valid(connection, dataset, visitor)
    return visitor


def check_still_valid(connection: Connection, dataset: Dataset, visitor: Visitor) -> None:
    """A user who is erased and comes back has a new key, so their old tokens stay dead.

    A write checks this again under the dataset's lock, or it could bring an erased user back.
    """
    if (
        dataset.id != visitor.dataset_id
        or (visitor.user and keys.find(connection, schema.users, dataset, visitor.user) != visitor.user_key)
        or (visitor.key_id and not api_keys.exists(connection, visitor.key_id))
    ):
        raise unknown_credential()


def unknown_credential() -> Unauthorized:
    return Unauthorized(
        "unauthorized", "Send a valid key or token in the header 'Authorization: Bearer KEY'."
    )
