"""What a browser token may do to stored events. A visitor can send anything, so each rule is checked under
the dataset's lock, against what is stored."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from sqlalchemy import Connection

from rankwise.errors import Forbidden
from rankwise.event_types import EventRole
from rankwise.limits import MAX_ID_LENGTH
from rankwise.store.datasets import Dataset

# Orders are often numbered, so a visitor could name anyone's. The mark is part of the stored text so that it
# outlasts a merge, and an export that is imported again.
_SESSION_MARK = "browser-token:"


@dataclass(frozen=True, slots=True)
class TokenRules:
    """The limits of the token behind a write or a deletion."""

    roles: Collection[EventRole]
    check_valid: Callable[[Connection, Dataset], None]
    """Raises if the token has ended since its request was admitted."""

    def allows(self, dataset: Dataset, types: Iterable[str | None]) -> bool:
        """Whether the token could have written events of all these types."""
        role_of = dataset.settings.roles
        return all(role_of.get(name) in self.roles for name in types)

    def check_sent(self, dataset: Dataset, types: Iterable[str | None]) -> None:
        """Refuse to store events of types that have other roles. Each type must have a role."""
        role_of = dataset.settings.roles
        refused = {role_of[name] for name in types}.difference(self.roles)
        if refused:
            detail = f"This token may not send the role {min(refused)}. Use a key, or mint one with `roles`."
            raise Forbidden("role_not_allowed", detail)


def protected_event() -> Forbidden:
    """The refusal to replace or delete an event that the token could not have written."""
    return Forbidden(
        "role_not_allowed", "This token may replace or delete only events of its own roles. Use a key."
    )


def marked_session(session: str) -> str:
    """What is stored for a session that a token sent. It is short enough to be imported."""
    return (_SESSION_MARK + session)[:MAX_ID_LENGTH]


def is_marked(session: str) -> bool:
    """Whether a stored session came from a token, and so ties its user to nobody else."""
    return session.startswith(_SESSION_MARK)


def session_as_sent(session: str | None) -> str | None:
    """A stored session without a token's mark."""
    return session and session.removeprefix(_SESSION_MARK)
