"""SIMD values and prefetching, for use inside kernels.

A SIMD value is sixteen float32 lanes, or one cache line. numba keeps an array accumulator in memory. These
operations keep it in registers, and LLVM lowers them to whatever vector width the processor has.
"""

from collections.abc import Callable
from typing import Any, NewType, cast

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.cgutils import get_or_insert_function, voidptr_t
from numba.extending import intrinsic, models, register_model
from numpy.typing import NDArray

from rankwise.linalg.jit import kernel

LANES = 16
Lanes = NewType("Lanes", object)

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
LINE_BYTES = 64


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_simd = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _VECTOR))


@kernel
def aligned(rows: int, size: int) -> NDArray[np.float32]:
    """Zeros of shape (rows, size), a multiple of LANES, in which no run of LANES straddles two cache
    lines."""
    buffer = np.zeros(rows * size + LANES, np.float32)
    skip = -np.int64(buffer.ctypes.data) // buffer.itemsize % LANES
    return buffer[skip : skip + rows * size].reshape(rows, size)


def _row_pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    panel = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(builder.bitcast(panel.data, _VECTOR.as_pointer()), [arguments[1]])


def _zeros(typing_context: Any) -> Any:
    return _simd(), lambda *_: ir.Constant(_VECTOR, None)


def _load(typing_context: Any, panel: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_pointer(context, builder, signature, arguments), align=4)

    return _simd(panel, types.intp), emit


def _store(typing_context: Any, panel: Any, row: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row_pointer(context, builder, signature, arguments), align=4)

    return types.void(panel, types.intp, _simd), emit


def _add_scaled(typing_context: Any, total: Any, factor: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total, factor, lanes = arguments
        first = builder.insert_element(ir.Constant(_VECTOR, None), factor, ir.IntType(32)(0))
        spread = builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))
        return builder.fadd(total, builder.fmul(spread, lanes, flags=["contract"]), flags=["contract"])

    return _simd(_simd, types.float32, _simd), emit


zeros = cast(Callable[[], Lanes], intrinsic(_zeros))
load = cast(Callable[[NDArray[np.float32], int], Lanes], intrinsic(_load))
store = cast(Callable[[NDArray[np.float32], int, Lanes], None], intrinsic(_store))
add_scaled = cast(Callable[[Lanes, float, Lanes], Lanes], intrinsic(_add_scaled))


def _prefetch(typing_context: Any, matrix: Any, row: Any, line: Any) -> Any:
    """One cache line of a row. It is only a hint, so no address is out of bounds."""
    whole = ir.IntType(32)
    hint_type = ir.FunctionType(ir.VoidType(), [voidptr_t, whole, whole, whole])

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, (_, row, line) = context.make_array(matrix)(context, builder, arguments[0]), arguments
        start = builder.mul(row, builder.extract_value(array.strides, 0))
        offset = builder.add(start, builder.mul(line, line.type(LINE_BYTES)))
        address = builder.gep(builder.bitcast(array.data, voidptr_t), [offset])
        hint = get_or_insert_function(builder.module, hint_type, "llvm.prefetch.p0")
        builder.call(hint, [address, whole(0), whole(3), whole(1)])  # to read, into every level, as data

    return types.void(matrix, types.intp, types.intp), emit


prefetch = cast(Callable[[NDArray[Any], int, int], None], intrinsic(_prefetch))
