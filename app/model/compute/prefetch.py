"""Lets a kernel that hops between rows have the next ones fetched while it works on this one."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core.cgutils import get_or_insert_function, voidptr_t
from numba.extending import intrinsic
from numpy.typing import NDArray

LINE_BYTES = 64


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
