"""API keys. Only a digest is stored; a key is random enough to need no salt."""

import hashlib
import secrets
from dataclasses import asdict, dataclass, fields
from typing import Literal

from sqlalchemy import Connection, delete, insert, select

from rankwise import timestamps
from rankwise.errors import NotFound
from rankwise.store.schema import api_keys

Scope = Literal["read", "write", "admin"]

PREFIX = "rw_"


@dataclass(frozen=True)
class ApiKey:
    """A stored key, without its secret."""

    id: str
    label: str | None
    scope: Scope
    dataset_name: str | None
    created_at: int


_ALL = select(*(api_keys.c[field.name] for field in fields(ApiKey)))


def create(
    connection: Connection, label: str | None, scope: Scope, dataset_name: str | None
) -> tuple[ApiKey, str]:
    """Make a key. Returns its record, and the secret, which cannot be had again."""
    record = ApiKey(secrets.token_hex(8), label, scope, dataset_name, timestamps.now())
    secret = PREFIX + secrets.token_urlsafe()
    connection.execute(insert(api_keys).values(digest=digest(secret), **asdict(record)))
    return record, secret


def exists(connection: Connection, key_id: str) -> bool:
    """Whether a key has not been revoked."""
    return connection.execute(_ALL.where(api_keys.c.id == key_id)).first() is not None


def page(connection: Connection, after: int, limit: int) -> list[ApiKey]:
    """The keys created after a time, oldest first."""
    later = _ALL.where(api_keys.c.created_at > after).order_by(api_keys.c.created_at)
    return [ApiKey(*row) for row in connection.execute(later.limit(limit))]


def revoke(connection: Connection, key_id: str) -> None:
    """Delete a key."""
    if not connection.execute(delete(api_keys).where(api_keys.c.id == key_id)).rowcount:
        raise NotFound("key_not_found", f"There is no key with the id {key_id!r}.")


def digest(secret: str) -> str:
    """What is stored of a secret."""
    return hashlib.sha256(secret.encode()).hexdigest()
