"""Compiles a function to machine level from its annotations."""

import inspect
import logging
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba.core import caching
from numpy.typing import NDArray

_Scalar = TypeVar("_Scalar", bound=np.generic)
_Function = TypeVar("_Function", bound=Callable[..., object])

# All are C-contiguous. Inputs are declared read-only, so one compilation also serves memory maps.
Vector = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 1, "read"]
Matrix = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 2, "read"]
OutVector = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 1, "write"]
OutMatrix = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 2, "write"]
numba.config.CACHE_LOCATOR_CLASSES = (
    f"{__name__}._ChosenFolder, InTreeCacheLocator, UserWideCacheLocator, {__name__}._BesideSource"
)


class _MayBeReadOnly:
    """Lets a kernel load from a folder that cannot be written, which numba's own locators pass over."""

    def ensure_cache_path(self) -> None:
        with suppress(OSError):
            super().ensure_cache_path()  # type: ignore[misc]


class _ChosenFolder(_MayBeReadOnly, caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """NUMBA_CACHE_DIR, writable or not."""


class _BesideSource(_MayBeReadOnly, caching.InTreeCacheLocator):  # type: ignore[misc]
    """The installation's `__pycache__`, writable or not."""


def kernel(function: _Function) -> _Function:
    """Make a function a kernel: machine code, compiled now or loaded from the cache, so that no call
    waits. Kernels release the GIL and do not check bounds; their sums may be reordered so that they
    vectorise."""
    signature = tuple(_numba_type(p.annotation) for p in inspect.signature(function).parameters.values())
    compile_ = numba.njit(
        nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"}
    )
    # The cache watches only a kernel's own file, and would keep an old copy of a kernel called from it.
    function.__qualname__ += f"_{_fingerprint(function.__module__):x}"
    compiled = compile_(function)
    try:
        compiled.compile(signature)
    except OSError:
        if not compiled.signatures:  # otherwise it compiled, and only saving it failed
            raise
        _warn_once(
            "Compiling the numeric kernels at every start, for half a minute, since their cache "
            "cannot be written. Set NUMBA_CACHE_DIR to a writable folder."
        )
    else:
        if compiled.stats.cache_misses:
            _warn_once("Compiling the numeric kernels. This takes half a minute, once.")
    compiled.disable_compile()
    return cast(_Function, compiled)


def unchecked(compiled: _Function) -> _Function:
    """A kernel without the check of its arguments' types, which for large tuples takes 15 µs."""
    dispatcher: Any = compiled
    return cast(_Function, dispatcher.get_overload(dispatcher.signatures[0]))


def read_only(array: NDArray[_Scalar]) -> NDArray[_Scalar]:
    """A read-only view. For a field of a named tuple, where a kernel does not take a writable array for a
    read-only one."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


@cache
def _fingerprint(module: str) -> int:
    """Of a module's source, and that of every module of its own package that it imports."""
    source = Path(inspect.getfile(sys.modules[module])).read_bytes()
    total, package = zlib.crc32(source), module.partition(".")[0]
    for parent, names in re.findall(rf"^from ({package}\b[\w.]*) import (.*)", source.decode(), re.MULTILINE):
        for imported in (parent, *(f"{parent}.{name.strip()}" for name in names.split(","))):
            if imported in sys.modules:
                total = zlib.crc32(b"%d" % _fingerprint(imported), total)
    return total


def _numba_type(annotation: Any) -> Any:
    if annotation in (int, float, np.float32):
        return numba.from_dtype(np.dtype(np.int64 if annotation is int else annotation))
    if hasattr(annotation, "_fields"):
        return numba.types.BaseTuple.from_types(
            list(map(_numba_type, annotation.__annotations__.values())), annotation
        )
    if get_origin(annotation) is tuple:
        return numba.types.BaseTuple.from_types(list(map(_numba_type, get_args(annotation))))
    array, dimensions, access = get_args(annotation)
    (scalar,) = get_args(get_args(array)[1])
    return numba.types.Array(numba.from_dtype(np.dtype(scalar)), dimensions, "C", readonly=access == "read")
