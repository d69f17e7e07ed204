"""Sixteen float32 values, one cache line, as a single SIMD value inside kernels.

numba keeps an array accumulator in memory. These operations keep it in registers, and LLVM lowers them
to whatever vector width the processor has.
"""

from collections.abc import Callable
from typing import Any, NewType, cast

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

LANES = 16
Lanes = NewType("Lanes", object)

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _VECTOR))


def aligned_panel(rows: int) -> NDArray[np.float32]:
    """Zeros of shape (rows, LANES) in which no row straddles two cache lines."""
    buffer = np.zeros((rows + 1) * LANES, np.float32)
    skip = -buffer.ctypes.data // buffer.itemsize % LANES
    return buffer[skip : skip + rows * LANES].reshape(rows, LANES)


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    panel = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(builder.bitcast(panel.data, _VECTOR.as_pointer()), [arguments[1]])


def _zeros(typing_context: Any) -> Any:
    return _lanes(), lambda *_: ir.Constant(_VECTOR, None)


def _load(typing_context: Any, panel: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, arguments), align=4)

    return _lanes(panel, types.intp), emit


def _store(typing_context: Any, panel: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row_pointer(context, builder, signature, arguments), align=4)

    return types.void(panel, types.intp, _lanes), emit


def _add_scaled(typing_context: Any, total: Any, factor: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, factor, lanes = arguments
        first = builder.insert_element(ir.Constant(_VECTOR, None), factor, ir.IntType(32)(0))
        spread = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))
        return builder.fadd(total, builder.fmul(spread, lanes, flags=["contract"]), flags=["contract"])

    return _lanes(_lanes, types.float32, _lanes), emit


zeros = cast(Callable[[], Lanes], intrinsic(_zeros))
load = cast(Callable[[NDArray[np.float32], int], Lanes], intrinsic(_load))
store = cast(Callable[[NDArray[np.float32], int, Lanes], None], intrinsic(_store))
add_scaled = cast(Callable[[Lanes, float, Lanes], Lanes], intrinsic(_add_scaled))
