"""The two kinds of caller."""

from dataclasses import dataclass

from app.store.api_keys import Scope


@dataclass(slots=True)
class Backend:
    """The holder of a key, which is for one dataset or, with None, for all."""

    scope: Scope
    dataset: str | None = None
    key_id: str | None = None


@dataclass(frozen=True)
class Visitor:
    """A browser with a token, for one user or for a guest."""

    dataset: str
    dataset_id: int
    user: str | None
    user_key: int | None
    key_id: str | None
    """The stored key that minted the token."""


Caller = Backend | Visitor
