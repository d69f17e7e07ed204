"""What can go wrong, in the caller's terms. The API maps each kind to a status."""

from collections.abc import Iterator
from contextlib import contextmanager


class RankwiseError(Exception):
    """A failure with a stable `code` and a `detail` that says what to change."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        """So that one raised on a cluster arrives whole."""
        return type(self), (self.code, self.detail)


class Invalid(RankwiseError):
    """The input breaks a rule."""


class TooLarge(RankwiseError):
    """The input is past a stated limit."""


class WrongType(RankwiseError):
    """The input is labelled as something that is not taken here."""


class NotFound(RankwiseError):
    """The thing named does not exist."""


class Conflict(RankwiseError):
    """The request is sound, but the stored data rules it out."""


class Unavailable(RankwiseError):
    """The same request may succeed shortly."""


class Unauthorized(RankwiseError):
    """The credential is missing, wrong or no longer valid."""


class Forbidden(RankwiseError):
    """The credential does not allow this."""


class TooFrequent(RankwiseError):
    """The caller is past its request rate."""


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Has a refusal say which part of the request it is about, such as `body.rows[0]`."""
    try:
        yield
    except RankwiseError as error:
        raise type(error)(error.code, f"{place}: {error.detail}") from error
