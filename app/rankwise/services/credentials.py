"""API keys: making, listing and revoking them."""

from datetime import datetime

from pydantic import Field

from rankwise.errors import Unauthorized
from rankwise.schemas import Answer, Id, Schema
from rankwise.services.call import Call
from rankwise.services.paging import Paged
from rankwise.store import api_keys
from rankwise.store.api_keys import ApiKey, Scope
from rankwise.timestamps import to_datetime


class KeyRequest(Schema):
    """What a new key may do."""

    scope: Scope = Field(description="Each scope includes those before it: read, write, admin.")
    dataset: Id | None = Field(default=None, description="The one dataset that the key is for.")
    label: Id | None = Field(default=None, examples=["checkout service"])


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


def unknown_credential() -> Unauthorized:
    """The refusal of a missing or wrong key or token."""
    return Unauthorized(
        "unauthorized", "Send a valid key or token in the header 'Authorization: Bearer KEY'."
    )


def _key(record: ApiKey) -> Key:
    return Key(record.id, record.scope, record.dataset_name, record.label, to_datetime(record.created_at))
