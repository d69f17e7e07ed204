"""Compiles a function to machine level from its annotations."""

import inspect
import logging
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba.core import caching, environment
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys
from numba.extending import typeof_impl
from numpy.typing import NDArray

_Scalar = TypeVar("_Scalar", bound=np.generic)
_Function = TypeVar("_Function", bound=Callable[..., object])
_on_demand = ContextVar("on_demand", default=False)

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


class _Deferred:
    """Stands for a kernel until Python calls it, or numba compiles another that does."""

    def __init__(self, load: Callable[[], Any]) -> None:
        self.load = cache(load)

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.load()(*arguments, **named)


typeof_impl.register(_Deferred)(lambda deferred, context: typeof_impl(deferred.load(), context))


class _LoadingContext:
    """numba's context, as far as loading machine code needs it. The real one's `refresh` also imports all
    that numba can compile, and much of SciPy, which takes longer than loading every kernel."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        """Start numba's memory allocator, which kernels call."""
        rtsys.initialize(self._context)


def _environment(module: str, *rest: Any, rebuild: Any = environment._rebuild_env) -> Any:
    """Loading a kernel would import the module of each numpy function in it, and with those SciPy's linear
    algebra, only for globals that machine code never reads."""
    return rebuild(module if module in sys.modules else __name__, *rest)


environment._rebuild_env = _environment


@contextmanager
def loading_on_demand() -> Iterator[None]:
    """Kernels imported within this block load at their first use. For a short command, which uses few."""
    token = _on_demand.set(True)
    try:
        yield
    finally:
        _on_demand.reset(token)


def kernel(function: _Function) -> _Function:
    """Make a function a kernel: machine code, compiled now or loaded from the cache, so that no call
    waits. Kernels release the GIL and do not check bounds; their sums may be reordered so that they
    vectorise."""
    return cast(_Function, _Deferred(lambda: _load(function)) if _on_demand.get() else _load(function))


def unchecked(compiled: _Function) -> _Function:
    """A kernel without the check of its arguments' types, which for large tuples takes 15 µs."""
    dispatcher: Any = compiled
    if isinstance(dispatcher, _Deferred):
        return cast(_Function, _Deferred(lambda: unchecked(dispatcher.load())))
    return cast(_Function, dispatcher.get_overload(dispatcher.signatures[0]))


def read_only(array: NDArray[_Scalar]) -> NDArray[_Scalar]:
    """A read-only view. For a field of a named tuple, where a kernel does not take a writable array for a
    read-only one."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@global_compiler_lock  # type: ignore[untyped-decorator]
def _load(function: Any) -> Any:
    """A function's dispatcher, with the machine code for its annotations."""
    signature = tuple(_numba_type(p.annotation) for p in inspect.signature(function).parameters.values())
    # The cache watches only a kernel's own file, and would keep an old copy of a kernel called from it.
    function.__qualname__ = f"{function.__name__}_{_fingerprint(function.__module__):x}"
    dispatcher = numba.njit(
        function, nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"}
    )
    context = dispatcher.targetctx
    if cached := caching.FunctionCache(function).load_overload(signature, _LoadingContext(context)):
        context.insert_user_function(cached.entry_point, cached.fndesc, [cached.library])
        dispatcher.add_overload(cached)
    else:
        _compile(dispatcher, signature)
    dispatcher.disable_compile()
    return dispatcher


def _compile(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    try:
        dispatcher.compile(signature)
    except OSError:
        if not dispatcher.signatures:  # otherwise it compiled, and only saving it failed
            raise
        _warn_once(
            "Compiling the numeric kernels at every start, for about a minute, since their cache "
            "cannot be written. Set NUMBA_CACHE_DIR to a writable folder."
        )
    else:
        _warn_once("Compiling the numeric kernels. This takes about a minute, once.")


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
