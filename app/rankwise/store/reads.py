"""Reads that a thread and the event loop can both make, so that each is written once.

Such a read is a generator. It yields a statement in the driver's own SQL with its parameters, is sent the
rows, and in the end returns what it made of them. `Database.fetch` and `Database.fetch_on_loop` run one.
"""

from collections.abc import Generator, Sequence
from typing import Any, TypeVar

Result = TypeVar("Result")
Read = Generator[tuple[str, Sequence[object]], list[Any], Result]
