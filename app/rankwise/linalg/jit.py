"""Compiles a function to machine code from its annotations. Such a function is called a *kernel*."""

import gc
import inspect
import logging
import re
import sys
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar, cast, get_args, get_origin

import numba
import numpy as np
from numba.core import caching
from numba.core.errors import NumbaError
from numba.experimental import structref
from numba.extending import register_jitable, typeof_impl
from numpy.typing import NDArray

_Scalar = TypeVar("_Scalar", bound=np.generic)
_Function = TypeVar("_Function", bound=Callable[..., object])
_Value = TypeVar("_Value")

# All are C-contiguous. Inputs are declared read-only, so one compilation also serves memory maps.
Vector = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 1, "read"]
Matrix = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 2, "read"]
OutVector = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 1, "write"]
OutMatrix = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 2, "write"]
OutCube = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 3, "write"]

_CACHE_FOLDERS = (
    f"{__name__}._ChosenFolder, InTreeCacheLocator, UserWideCacheLocator, {__name__}._BesideSource"
)
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,  # an entry point for C, which takes time to compile
}
_config_lock = threading.Lock()
_on_demand = ContextVar("on_demand", default=False)


def kernel(function: _Function) -> _Function:
    """Make a function a kernel: machine code, compiled now or loaded from the cache, so that no call waits.

    A kernel releases the GIL and refuses arguments of other types than its annotations. It does not check
    bounds, and its sums may be reordered so that they vectorise.
    """
    if _on_demand.get():
        return cast(_Function, _Deferred(function))
    return cast(_Function, _load(function))


def inner_kernel(function: _Function) -> _Function:
    """Make a function a kernel that only other kernels call, which is quicker to compile.

    Its callers hold its machine code, so a start that finds them in the cache does not load it.
    """
    return cast(_Function, _Inner(function))


def also_in_kernels(function: _Function) -> _Function:
    """Let kernels call a plain function, which is then compiled for whatever they pass it."""
    return cast(_Function, register_jitable(error_model="numpy")(function))


@contextmanager
def loading_on_demand() -> Iterator[None]:
    """Kernels imported within this block load at their first use. For a short command, which uses few."""
    token = _on_demand.set(True)
    try:
        yield
    finally:
        _on_demand.reset(token)


def read_only(array: NDArray[_Scalar]) -> NDArray[_Scalar]:
    """A contiguous, read-only view. For a field of a named tuple, where a kernel does not take a writable
    array for a read-only one."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def empty_arrays(kind: type[_Value]) -> _Value:
    """A named tuple of arrays, each of the type that its annotation gives, with nothing in them."""
    types = [_numba_type(annotation) for annotation in kind.__annotations__.values()]
    return kind(*(read_only(np.empty((0,) * each.ndim, str(each.dtype))) for each in types))


class Box(structref.StructRefProxy, Generic[_Value]):  # type: ignore[misc]
    """A value that a kernel made or wrapped, and that only kernels can read.

    Passing a model's dozens of arrays to a kernel takes 15 µs. Passing a box of them takes one pointer.
    """

    value: _Value


@structref.register
class _BoxType(numba.types.StructRef):  # type: ignore[misc]
    """What numba knows a Box as."""


structref.define_proxy(Box, _BoxType, ["value"])


class _Deferred:
    """Stands for a kernel until Python calls it, or numba compiles another that does."""

    def __init__(self, function: Callable[..., object], **options: bool) -> None:
        self.load = cache(lambda: _load(function, **options))

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.load()(*arguments, **named)


class _Inner(_Deferred):
    """Stands for a kernel that has no entry point for Python."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function, no_cpython_wrapper=True)
        self._name = function.__name__

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        raise TypeError(f"Only kernels can call {self._name}. To call it from Python, make it a @kernel.")


typeof_impl.register(_Deferred)(lambda deferred, context: typeof_impl(deferred.load(), context))


class _MayBeReadOnly:
    """Lets a kernel load from a folder that cannot be written, which numba's own locators pass over."""

    def ensure_cache_path(self) -> None:
        with suppress(OSError):
            super().ensure_cache_path()  # type: ignore[misc]


class _ChosenFolder(_MayBeReadOnly, caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """NUMBA_CACHE_DIR, writable or not."""


class _BesideSource(_MayBeReadOnly, caching.InTreeCacheLocator):  # type: ignore[misc]
    """The installation's `__pycache__`, writable or not."""


def _load(function: Any, **options: bool) -> Any:
    """A function's dispatcher, with the machine code for its annotations."""
    parameters = inspect.signature(function).parameters.values()
    signature = tuple(_numba_type(parameter.annotation) for parameter in parameters)
    # The cache watches only a kernel's own file, and would keep an old copy of a kernel called from it.
    function.__qualname__ = f"{function.__name__}_{_fingerprint(function.__module__):x}"

    dispatcher = _cached_dispatcher(function, options)
    try:
        with _collecting_no_garbage():
            _compile_or_load(dispatcher, signature)
    except OSError:
        _warn_once(
            "Compiling the numeric kernels at every start, for about a minute, since their cache "
            "cannot be written. Set NUMBA_CACHE_DIR to a writable folder."
        )
        if not dispatcher.signatures:  # otherwise it compiled, and only saving it failed
            dispatcher = numba.njit(signature, **_OPTIONS, **options)(function)
    dispatcher.disable_compile()
    return dispatcher


def _cached_dispatcher(function: Any, options: dict[str, bool]) -> Any:
    """The setting of where to cache is put back, since the program may have kernels of its own."""
    with _config_lock:
        usual = numba.config.CACHE_LOCATOR_CLASSES
        numba.config.CACHE_LOCATOR_CLASSES = _CACHE_FOLDERS
        try:
            return numba.njit(function, cache=True, **_OPTIONS, **options)
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = usual


@contextmanager
def _collecting_no_garbage() -> Iterator[None]:
    """The compiler makes millions of objects, and walking them repeatedly would take a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _compile_or_load(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    try:
        dispatcher.compile(signature)
    except (NumbaError, OSError):
        raise
    except Exception:  # A damaged file in the cache can fail to unpickle in any way.
        dispatcher.recompile()  # forgets what was cached
        dispatcher.compile(signature)
    if dispatcher.stats.cache_misses:
        _warn_once("Compiling the numeric kernels. This takes about a minute, once.")


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)


@cache
def _fingerprint(module: str) -> int:
    """A checksum of a module's source, and that of every module of its own package that it imports."""
    source = Path(inspect.getfile(sys.modules[module])).read_bytes()
    total = zlib.crc32(source)
    package = module.partition(".")[0]
    for parent, names in re.findall(rf"^from ({package}\b[\w.]*) import (.*)", source.decode(), re.MULTILINE):
        for imported in (parent, *(f"{parent}.{name.strip()}" for name in names.split(","))):
            if imported in sys.modules:
                total = zlib.crc32(b"%d" % _fingerprint(imported), total)
    return total


def _numba_type(annotation: Any) -> Any:
    if annotation in (bool, int, float, np.float32):
        return numba.from_dtype(np.dtype(np.int64 if annotation is int else annotation))
    if hasattr(annotation, "_fields"):
        fields = [_numba_type(field) for field in annotation.__annotations__.values()]
        return numba.types.BaseTuple.from_types(fields, annotation)
    arguments = get_args(annotation)
    if get_origin(annotation) is tuple:
        return numba.types.BaseTuple.from_types([_numba_type(argument) for argument in arguments])
    if get_origin(annotation) is Box:
        return _BoxType([("value", _numba_type(arguments[0]))])
    if isinstance(arguments[1], np.dtype):  # a writable vector of records
        return numba.types.Array(numba.from_dtype(arguments[1]), 1, "C")
    array, dimensions, access = arguments
    (scalar,) = get_args(get_args(array)[1])
    return numba.types.Array(numba.from_dtype(np.dtype(scalar)), dimensions, "C", readonly=access == "read")
