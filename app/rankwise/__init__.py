"""Rankwise: ratings or events in; lists, predicted ratings, neighbours and the cost of each rank out.

`fit`, `evaluate` and `Model` are the Python library. They load at their first use, so that importing this
package, as every command does, costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rankwise.library import Model, evaluate, fit

__version__ = "0.3.0"
__all__ = ["Model", "evaluate", "fit"]


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module("rankwise.library"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
