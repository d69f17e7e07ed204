"""Compiles a function to machine code from its annotations."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, cast, get_args

import numba
import numpy as np

_Scalar = TypeVar("_Scalar", bound=np.generic)
_Function = TypeVar("_Function", bound=Callable[..., object])

# All are C-contiguous. Inputs are declared read-only, so one compilation also serves memory maps.
Vector = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 1, "read"]
Matrix = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 2, "read"]
OutVector = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 1, "write"]
OutMatrix = Annotated[np.ndarray[Any, np.dtype[_Scalar]], 2, "write"]


def kernel(function: _Function) -> _Function:
    """Compile now, or load from the cache, so that no call waits. Kernels release the GIL and do not
    check bounds; their sums may be reordered so that they vectorise."""
    signature = tuple(_numba_type(p.annotation) for p in inspect.signature(function).parameters.values())
    compile_ = numba.njit(
        [signature], nogil=True, cache=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"}
    )
    return cast(_Function, compile_(function))


def _numba_type(annotation: Any) -> Any:
    if annotation in (int, float):
        return numba.int64 if annotation is int else numba.float64
    array, dimensions, access = get_args(annotation)
    (scalar,) = get_args(get_args(array)[1])
    return numba.types.Array(numba.from_dtype(np.dtype(scalar)), dimensions, "C", readonly=access == "read")
